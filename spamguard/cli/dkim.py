"""`spamguard dkim`: make the keys that sign outgoing mail, compare them with DNS, and rotate them."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import BinaryIO

import click

from spamguard.checks.authentication.keys import read_key
from spamguard.checks.authentication.results import domain_name
from spamguard.checks.authentication.settings import AUTHENTICATION
from spamguard.cli.site import opened, site
from spamguard.cli.terminal import aligned
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.dns import TemporaryError, is_offline
from spamguard.dns.resolver import Resolver
from spamguard.durations import when
from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.signing import fields, keys
from spamguard.signing.keys import ED25519, RSA, Key
from spamguard.site import connect

MAX_KEY_FILE_BYTES = 2**16
MAX_STRING_BYTES = 255  # Of one string in a TXT record (RFC 1035 section 3.3).


@click.group()
def dkim() -> None:
    """Manage the keys that sign outgoing mail."""


@dkim.command()
@click.argument("domain")
@click.option("--ed25519", is_flag=True, help="Make an Ed25519 key, which signs beside the RSA key.")
@click.option("--selector", metavar="NAME", help="The key's name in DNS. By default it is made of the date.")
@click.option("--key", "file", type=click.File("rb"), help="Take over this private key. Needs --selector.")
def create(domain: str, ed25519: bool, selector: str | None, file: BinaryIO | None) -> None:
    """Make a key and print its DNS record.

    A domain's first key signs at once. A later one waits for `dkim rotate`.
    """
    domain = _domain(domain)
    if file and (ed25519 or selector is None):
        raise UserError("With --key, give the --selector that it has in DNS, and no --ed25519")
    if selector is not None and not (selector.isascii() and domain_name(f"{selector}._domainkey.{domain}")):
        raise UserError(f"{selector!r} cannot be a selector: use letters, digits and hyphens")
    if file:
        algorithm, private = fields.from_file(file.read(MAX_KEY_FILE_BYTES))
    else:
        algorithm = ED25519 if ed25519 else RSA
        private = fields.generate(algorithm)
    with _changing() as (_, connection), writing(connection):
        made = [_add(connection, domain, selector and selector.lower(), algorithm, private)]
        # Many receivers know only RSA.
        if not file and all(key.algorithm != RSA for key in keys.every(connection, domain)):
            made.append(_add(connection, domain, None, RSA, fields.generate(RSA)))
    for key in made:
        click.echo(_zone_entry(key))
        then = "signs from now on" if key.used_since else f"will sign after `spamguard dkim rotate {domain}`"
        click.echo(f"The key {key.selector} {then}.", err=True)
    click.echo("Publish the above in DNS, and then run `spamguard dkim check`.", err=True)


@dkim.command("list")
@click.argument("domain", required=False)
@click.option("--records", is_flag=True, help="Print their DNS records instead.")
def list_keys(domain: str | None, records: bool) -> None:
    """Show the keys, and which of them sign."""
    with opened() as (_, connection):
        found = _keys_of(connection, domain)
    rows = [
        (key.domain, key.selector, key.algorithm, _state(key, found), when(key.created_at)) for key in found
    ]
    table = aligned([("Domain", "Selector", "Algorithm", "State", "Created"), *rows])
    click.echo("\n".join(map(_zone_entry, found) if records else table))


@dkim.command()
@click.argument("domain", required=False)
def check(domain: str | None) -> None:
    """Compare the keys with DNS. Exits with 1 if one that signs is not published as it should be."""
    with opened() as (settings, connection):
        found = _keys_of(connection, domain)
    problems = _problems(settings, found)
    rows = [(key.name, _state(key, found), problems.get(key, "published")) for key in found]
    click.echo("\n".join(aligned(rows)))
    if not problems.keys().isdisjoint(keys.in_use(found)):
        raise UserError(
            "Receivers cannot verify your mail: `spamguard dkim list --records` shows what to publish"
        )
    sealer = domain_name(AUTHENTICATION.of(settings).seal_as)
    if sealer and not domain and (sealer, RSA) not in {(key.domain, key.algorithm) for key in found}:
        raise UserError(
            f"Nothing is sealed, as {sealer} has no RSA key: run `spamguard dkim create {sealer}`"
        )


@dkim.command()
@click.argument("domain")
@click.option("--force", is_flag=True, help="Do not ask DNS first.")
def rotate(domain: str, force: bool) -> None:
    """Sign with the keys that are waiting, once DNS has them."""
    with _changing() as (settings, connection):
        found = _keys_of(connection, domain)
        newest = {key.algorithm: key for key in found}.values()
        if not (waiting := [key for key in newest if not key.used_since]):
            raise UserError(f"No new key is waiting: run `spamguard dkim create {found[0].domain}` first")
        if not force and (problems := _problems(settings, waiting)):
            key, problem = next(iter(problems.items()))
            raise UserError(f"Nothing was changed. {key.name}: {problem}")
        with writing(connection):
            for key in waiting:
                keys.use(connection, key)
    for key in waiting:
        click.echo(f"The key {key.selector} signs from now on.")
    click.echo("Leave the retired keys' records in DNS for a week, for mail that is still on its way.")


@dkim.command()
@click.argument("domain")
@click.argument("selectors", nargs=-1, required=True)
def remove(domain: str, selectors: tuple[str, ...]) -> None:
    """Delete keys. A domain with none left is no longer signed for."""
    unwanted = set(map(str.lower, selectors))
    with _changing() as (_, connection), writing(connection):
        found = _keys_of(connection, domain)
        if unknown := unwanted.difference(key.selector for key in found):
            raise UserError(f"{found[0].domain} has no key {min(unknown)!r}: see `spamguard dkim list`")
        left = [key for key in found if key.selector not in unwanted]
        if revived := [key for key in keys.in_use(left) if key not in keys.in_use(found)]:
            raise UserError(
                f"The retired key {revived[0].selector} would sign again: remove it too, or rotate first"
            )
        for key in set(found).difference(left):
            keys.remove(connection, key)
    click.echo(f"Keys removed: {len(unwanted)}. Take their records out of DNS.")


@contextmanager
def _changing() -> Iterator[tuple[Settings, Connection]]:
    """Renews this machine's copy of the keys afterwards."""
    from spamguard.pipeline import local_copies

    home, settings = site()
    with connect(home) as connection:
        yield settings, connection
    local_copies.renew(home)


def _domain(typed: str) -> str:
    if "." not in (domain := domain_name(typed)):
        raise UserError(f"{typed!r} is not a domain; write it like example.com")
    return domain


def _keys_of(connection: Connection, typed: str | None) -> list[Key]:
    domain = None if typed is None else _domain(typed)
    if not (found := keys.every(connection, domain)):
        raise UserError(f"There is no key yet: run `spamguard dkim create {domain or 'DOMAIN'}`")
    return found


def _add(connection: Connection, domain: str, selector: str | None, algorithm: str, private: bytes) -> Key:
    others = keys.every(connection, domain)
    taken = {key.selector for key in others}
    if selector in taken:
        raise UserError(f"{domain} already has a key {selector!r}: choose another selector")
    today = f"{algorithm}-{time.strftime('%Y%m%d')}"
    dated = (today if number == 1 else f"{today}-{number}" for number in count(1))
    selector = selector or next(name for name in dated if name not in taken)
    keys.add(connection, key := keys.new(domain, selector, algorithm, private, others))
    return key


def _state(key: Key, among: Sequence[Key]) -> str:
    return "signing" if key in keys.in_use(among) else "retired" if key.used_since else "waiting"


def _zone_entry(key: Key) -> str:
    text = fields.record(key)
    strings = (
        f'"{text[start : start + MAX_STRING_BYTES]}"' for start in range(0, len(text), MAX_STRING_BYTES)
    )
    return f"{key.name}. IN TXT {' '.join(strings)}"


def _problems(settings: Settings, wanted: Sequence[Key]) -> dict[Key, str]:
    if is_offline():
        raise UserError("DNS cannot be asked while SPAMGUARD_OFFLINE is set")

    async def ask() -> dict[Key, str]:
        resolver = Resolver(settings.dns)
        return {key: problem for key in wanted if (problem := await _problem(resolver, key))}

    return asyncio.run(ask())


async def _problem(resolver: Resolver, key: Key) -> str:
    try:
        records = await resolver.for_message().query(key.name, "TXT")
    except TemporaryError as error:
        return f"DNS did not answer ({error})"
    if len(records) != 1:
        return "there are several records, and must be one" if records else "there is no record"
    published, ours = read_key(records[0]), read_key(fields.record(key))
    if not (published and ours):
        return "the record is malformed, cut short or revoked"
    if published.algorithm != ours.algorithm or published.public != ours.public:
        return "the record holds another key"
    return "the record has t=y, so receivers take the mail for unsigned" if published.is_testing else ""
