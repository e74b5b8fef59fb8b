"""`spamguard held`: look at, retry or remove the spool's copies, which the next hop has not taken."""

import contextlib
import sys
import time
from collections.abc import Iterator

import click
from msgspec.structs import replace

from spamguard.cli.site import opened
from spamguard.cli.terminal import printable, printable_message
from spamguard.durations import when
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.history import HistoryWriter
from spamguard.home import Home
from spamguard.outcome import Outcome
from spamguard.smtp.paths import parse_recipient, parse_sender
from spamguard.spool.store import Spool, SpooledCopy


@click.group()
def held() -> None:
    """Manage mail that was accepted and could not be passed on."""


@held.command("list")
def list_copies() -> None:
    """List the held copies, oldest first."""
    home = Home.find()
    copies = Spool(home).list()
    for name, copy in copies.items():
        if copy is None:
            click.echo(f"{name}  cannot be read: look at {home.spool / name}")
            continue
        since = when(copy.held_at)
        click.echo(
            f"{name}  {since}  id {copy.queue_id}  tries {copy.attempts}  from {printable(copy.sender)}"
        )
        for recipient in copy.recipients:
            state = "refused" if recipient.refused else "waiting"
            click.echo(f"    {state}  {printable(recipient.path)}  {recipient.reply}")
    if not copies:
        click.echo("No mail is held.")


@held.command()
@click.argument("name")
def show(name: str) -> None:
    """Write a held message to standard output: byte for byte, unless that is a terminal."""
    with _claimed(Spool(Home.find()), name) as (_, text):
        pass  # A pager must not keep the daemon from the copy.
    click.echo(printable_message(text) if sys.stdout.isatty() else text, nl=False)


@held.command()
@click.argument("names", nargs=-1, required=True)
def retry(names: tuple[str, ...]) -> None:
    """Have the daemon try these copies now, even refused ones."""
    spool = Spool(Home.find())
    for name in names:
        with _claimed(spool, name) as (copy, text):
            recipients = tuple(replace(recipient, refused=False) for recipient in copy.recipients)
            spool.write(name, replace(copy, recipients=recipients, retry_at=0.0), text)
        click.echo(f"{name} will be tried within seconds, if the daemon is running.")


@held.command()
@click.argument("names", nargs=-1, required=True)
def remove(names: tuple[str, ...]) -> None:
    """Delete these copies for good. Their senders are not told."""
    spool = Spool(Home.find())
    for name in names:
        with _claimed(spool, name) as (copy, text):
            spool.remove(name)
        click.echo(f"{name} is removed.")
        try:
            _record_removal(name, copy, len(text))
        except (UserError, OSError) as error:  # The spool needs neither the settings nor the database.
            click.echo(f"The history does not show that. {error}", err=True)


def _record_removal(name: str, copy: SpooledCopy, size: int) -> None:
    envelope = Envelope(
        parse_sender(f"FROM:{copy.sender}").readable,
        tuple(parse_recipient(f"TO:{recipient.path}").readable for recipient in copy.recipients),
        copy.origin.get("ADDR", ""),
        queue_id=copy.queue_id,
    )
    verdicts = [copy.verdict] * len(copy.recipients) if copy.verdict else []
    removal = Outcome("held", envelope, size, verdicts, f"{name} removed", time.time(), kept_at=copy.held_at)
    with opened() as (settings, connection):
        HistoryWriter()(connection, settings, [removal])


@contextlib.contextmanager
def _claimed(spool: Spool, name: str) -> Iterator[tuple[SpooledCopy, bytes]]:
    if not spool.list().get(name):
        raise UserError(f"No readable held copy is called {name!r}: see `spamguard held list`.")
    with spool.claim(name) as claimed:
        if not claimed:
            raise UserError(f"The daemon is sending {name} just now: look again in a minute.")
        yield claimed
