"""`spamguard allow` and `block`: keep the lists.

As text, an entry is `ENTRY [user=...|group=...|domain=...] [expires=...] [# note]`.
"""

import functools
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

import click

from spamguard.checks.lists import editing
from spamguard.checks.lists import store as lists
from spamguard.checks.lists.editing import parse_note
from spamguard.checks.lists.entries import LINK, parse_entry
from spamguard.checks.lists.store import EntryKind, OwnedEntry
from spamguard.cli.site import owner_named, owner_options, site
from spamguard.cli.terminal import printable, read_list, seconds_in, write_list
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.owners import KINDS, SITE
from spamguard.site import connect

_BEFORE_NOTE = re.compile(r"\s#")
_BREAKS_A_FIELD = re.compile(r"[\s%]")
_ENTRY_COLUMNS = 32
_LATEST_YEAR = 9000  # A later time may not survive a change of time zone.
_LONGEST_SECONDS = 1000 * 365 * DAY_SECONDS

_COVERS = {
    EntryKind.SENDER: "mail from",
    EntryKind.NETWORK: "mail sent by hosts in",
    EntryKind.LINK: "links to",
}

_entries_argument = click.argument("typed", metavar="ENTRY...", nargs=-1, required=True)
_note_option = click.option("--note", default="", metavar="TEXT", help="Why, for whoever reads the list.")
_expires_option = click.option("--expires", metavar="WHEN", help="Such as 12h, 30d or 2030-01-31.")


def _parse_expiry(text: str) -> int:
    if (seconds := seconds_in(text)) is not None and seconds < _LONGEST_SECONDS:
        return round(time.time() + seconds)
    try:
        if 1970 < (moment := datetime.fromisoformat(text.upper())).year < _LATEST_YEAR:
            return int(moment.timestamp())
    except ValueError:
        pass
    raise UserError(f"{text!r} is not an expiry; write it like 12h, 30d, 2030-01-31 or 2030-01-31T18:00")


def _format_expiry(expires_at: int) -> str:
    return datetime.fromtimestamp(expires_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_line(listing: OwnedEntry, with_owner: bool) -> str:
    fields = []
    if with_owner and listing.owner != SITE:
        key, _, name = listing.owner.partition(":")
        fields.append(f"{key}={_BREAKS_A_FIELD.sub(lambda match: quote(match[0]), name)}")
    if listing.expires_at is not None:
        fields.append(f"expires={_format_expiry(listing.expires_at)}")
    if listing.note:
        fields.append(f"# {listing.note}")
    return "  ".join([listing.entry.text.ljust(_ENTRY_COLUMNS), *fields]).rstrip()


class LineReader:
    """What a line leaves unsaid comes from the command's options."""

    def __init__(self, settings: Settings, owner: str | None, expires_at: int | None, note: str) -> None:
        self._settings, self._owner, self._expires_at, self._note = settings, owner, expires_at, note
        self._owners: dict[tuple[str | None, ...], str | None] = {}

    def __call__(self, line: str) -> OwnedEntry:
        before_note, *note = _BEFORE_NOTE.split(line, 1)
        typed, *words = before_note.split()
        entry, fields = parse_entry(typed), _fields(words)
        return OwnedEntry(
            self._owner_in(fields),
            entry,
            _parse_expiry(fields["expires"]) if "expires" in fields else self._expires_at,
            parse_note(note[0]) if note else self._note,
        )

    def _owner_in(self, fields: dict[str, str]) -> str:
        names = tuple(map(fields.get, KINDS))
        if names not in self._owners:
            self._owners[names] = owner_named(self._settings, *names)
        owner = self._owners[names]
        if owner and self._owner and owner != self._owner:
            raise UserError(f"This entry is for {owner}, not {self._owner}: import without naming an owner")
        return owner or self._owner or SITE


def _fields(words: list[str]) -> dict[str, str]:
    fields = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or key.lower() not in (*KINDS, "expires") or key.lower() in fields:
            raise UserError(f"{word[:80]!r} is out of place: write one entry to a line, and # before a note")
        fields[key.lower()] = unquote(value)
    return fields


@dataclass(frozen=True)
class Chosen:
    """The list that the command line names."""

    name: str
    owner: str | None
    home: Home
    settings: Settings

    @property
    def blocks(self) -> bool:
        return self.name == "block"


def _on_chosen_list(command: Callable[..., None]) -> Callable[..., None]:
    @owner_options
    @functools.wraps(command)
    def run(user: str | None, domain: str | None, group: str | None, **options: Any) -> None:  # noqa: ANN401
        home, settings = site()
        name = click.get_current_context().obj
        command(Chosen(name, owner_named(settings, user, domain, group), home, settings), **options)

    return run


@click.command()
@_entries_argument
@_note_option
@_expires_option
@_on_chosen_list
def add(chosen: Chosen, typed: tuple[str, ...], note: str, expires: str | None) -> None:
    """Add entries, taking them off the owner's other list.

    \b
    ann@example.com            a sender
    news-*@example.com         senders that match: * is any text, ? one character
    example.com                senders in a domain and its subdomains
    192.0.2.0/24               clients in a network
    link:example.com           links to a host and its subdomains
    https://example.com/page   links to a page and what lies under it
    """
    expires_at, owner = _coming(expires), chosen.owner or SITE
    listings = [OwnedEntry(owner, parse_entry(text), expires_at, parse_note(note)) for text in typed]
    with connect(chosen.home) as connection, writing(connection):
        moved = editing.add(connection, listings, chosen.blocks)
    until = f" until {_format_expiry(expires_at)}" if expires_at else ""
    for item in listings:
        what = f"{_COVERS[item.entry.kind]} {item.entry.text.removeprefix(LINK)}"
        before = " It was on the other list." if item in moved else ""
        click.echo(f"{chosen.name.title()}ed {what} for {printable(owner)}{until}.{before}")


@click.command()
@_entries_argument
@_on_chosen_list
def remove(chosen: Chosen, typed: tuple[str, ...]) -> None:
    """Remove entries: all of them, or none if one is not there."""
    entries, owner = list(dict.fromkeys(map(parse_entry, typed))), chosen.owner or SITE
    with connect(chosen.home) as connection, writing(connection):
        if absent := editing.remove(connection, chosen.settings, owner, entries, chosen.blocks):
            raise UserError(
                f"{absent[0].text} is not on the {chosen.name} list of {printable(owner)}: "
                f"see `spamguard {chosen.name} list`"
            )
    for entry in entries:
        click.echo(f"Removed {entry.text} from the {chosen.name} list of {printable(owner)}.")


@click.command("list")
@click.argument("typed", metavar="[ENTRY]", required=False)
@_on_chosen_list
def show(chosen: Chosen, typed: str | None) -> None:
    """Show everybody's entries, or one owner's, or who has ENTRY."""
    wanted = parse_entry(typed) if typed else None
    with connect(chosen.home) as connection:
        listings = lists.in_force(connection, chosen.blocks, chosen.owner)
        listings += editing.automatic(connection, chosen.settings, chosen.owner, chosen.blocks)
    lines = [format_line(item, with_owner=True) for item in listings if wanted in (None, item.entry)]
    click.echo("\n".join(map(printable, lines)) or "No entries.", err=not lines)


@click.command()
@click.argument("path", metavar="[FILE]", default="-")
@_on_chosen_list
def export(chosen: Chosen, path: str) -> None:
    """Write the list as text that `import` reads."""
    with connect(chosen.home) as connection:
        listings = lists.in_force(connection, chosen.blocks, chosen.owner)
    write_list(path, (format_line(item, with_owner=not chosen.owner) for item in listings))


@click.command("import")
@click.argument("path", metavar="FILE")
@_note_option
@_expires_option
@_on_chosen_list
def import_(chosen: Chosen, path: str, note: str, expires: str | None) -> None:
    """Add the entries of a text file, one to a line. "-" is standard input."""
    read = read_list(path, LineReader(chosen.settings, chosen.owner, _coming(expires), parse_note(note)))
    now = time.time()
    current = [item for item in read if item.expires_at is None or item.expires_at > now]
    distinct = {(item.owner, item.entry.text): item for item in current}
    with connect(chosen.home) as connection, writing(connection):
        lists.put(connection, distinct.values(), chosen.blocks)
    expired = f" Expired, and left out: {len(read) - len(current):,}." if len(current) < len(read) else ""
    click.echo(f"Entries imported to the {chosen.name} list: {len(distinct):,}.{expired}")


def _coming(expires: str | None) -> int | None:
    expires_at = None if expires is None else _parse_expiry(expires)
    if expires_at is not None and expires_at <= time.time():
        raise UserError(f"--expires {expires!r} has passed: give a later time")
    return expires_at


def _list_command(name: str, summary: str) -> click.Group:
    commands = [add, remove, show, import_, export]
    return click.Group(name, commands, help=summary, context_settings={"obj": name})


allow = _list_command("allow", "Trust networks, favour senders and exempt links.")


block = _list_command("block", "Treat mail as spam by its sender, network or links.")
