"""The subcommands that `spamguard allow` and `spamguard block` have in common."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from spamguard.checks.lists import editing
from spamguard.checks.lists import store as lists
from spamguard.checks.lists.editing import parse_note
from spamguard.checks.lists.entries import LINK, parse_entry
from spamguard.checks.lists.store import Kind, Listing
from spamguard.cli.listfile import LineReader, format_expiry, format_line, parse_expiry
from spamguard.cli.options import config_option
from spamguard.cli.owners import owner_named, owner_options
from spamguard.cli.site import site
from spamguard.cli.terminal import printable
from spamguard.cli.textfile import read_list, write_list
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.owners import SITE
from spamguard.site import connect

_COVERS = {Kind.SENDER: "mail from", Kind.NETWORK: "mail sent by hosts in", Kind.LINK: "links to"}

_entries_argument = click.argument("typed", metavar="ENTRY...", nargs=-1, required=True)
_note_option = click.option("--note", default="", metavar="TEXT", help="Why, for whoever reads the list.")
_expires_option = click.option("--expires", metavar="WHEN", help="Such as 12h, 30d or 2030-01-31.")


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
    @config_option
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
    example.com                senders in a domain and its subdomains
    192.0.2.0/24               clients in a network
    link:example.com           links to a host and its subdomains
    https://example.com/page   links to a page and what lies under it
    """
    expires_at, owner = _coming(expires), chosen.owner or SITE
    listings = [Listing(owner, parse_entry(text), expires_at, parse_note(note)) for text in typed]
    with connect(chosen.home) as connection, writing(connection):
        moved = editing.add(connection, listings, chosen.blocks)
    until = f" until {format_expiry(expires_at)}" if expires_at else ""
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
    expires_at = None if expires is None else parse_expiry(expires)
    if expires_at is not None and expires_at <= time.time():
        raise UserError(f"--expires {expires!r} has passed: give a later time")
    return expires_at


def list_command(name: str, summary: str) -> click.Group:
    commands = [add, remove, show, import_, export]
    return config_option(click.Group(name, commands, help=summary, context_settings={"obj": name}))
