"""`spamguard allow` and `block`: keep the lists.

As text, an entry is `ENTRY [user=...|group=...|domain=...] [expires=...] [# note]`.
"""

import functools
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

import click

from spamguard.checks.lists import editing
from spamguard.checks.lists import store as lists
from spamguard.checks.lists.editing import ListChange, parse_note
from spamguard.checks.lists.entries import LINK
from spamguard.checks.lists.store import EntryKind, ListEntry, OwnedEntry
from spamguard.checks.lists.typed import as_typed, read_entries
from spamguard.cli.site import owner_named, owner_options, site
from spamguard.cli.terminal import printable, read_list, write_list
from spamguard.cli.times import seconds_in
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.owners import KINDS, SITE, former_owners
from spamguard.site import connect

_BEFORE_NOTE = re.compile(r"\s#")
_FIRST_FIELD = re.compile(r"\s(?=[A-Za-z]+=[^\s<>@]*(?:@[^\s<>]*)?(?:\s|$))")
_BREAKS_A_FIELD = re.compile(r"[\s%]")
_ENTRY_COLUMNS = 32
_MAX_NAMED_CHANGES = 20  # Of an import.
_LATEST_YEAR = 9000  # A later time may not survive a change of time zone.
_LONGEST_SECONDS = 1000 * 365 * DAY_SECONDS

_COVERS = {
    EntryKind.SENDER: "mail from",
    EntryKind.NETWORK: "mail sent by hosts in",
    EntryKind.LINK: "links to",
}

_entries_argument = click.argument("typed", metavar="ENTRY...", nargs=-1, required=True)
_note_option = click.option("--note", metavar="TEXT", help="Why, for whoever reads the list.")
_expires_option = click.option("--expires", metavar="WHEN", help="Such as 12h, 30d, 2030-01-31 or never.")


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
    return "  ".join([as_typed(listing.entry).ljust(_ENTRY_COLUMNS), *fields]).rstrip()


class LineReader:
    """What a line leaves unsaid comes from the command's options."""

    def __init__(self, settings: Settings, owner: str | None, expires_at: int | None, note: str) -> None:
        self._settings, self._owner, self._expires_at, self._note = settings, owner, expires_at, note
        self._owners: dict[tuple[str | None, ...], str | None] = {}

    def __call__(self, line: str) -> list[OwnedEntry]:
        before_note, *written = _BEFORE_NOTE.split(line, 1)
        typed, *words = _FIRST_FIELD.split(before_note, 1)
        entries, fields = read_entries(typed), _fields("".join(words).split())
        expires_at = _parse_expiry(fields["expires"]) if "expires" in fields else self._expires_at
        owner, note = self._owner_in(fields), parse_note(written[0]) if written else self._note
        return [OwnedEntry(owner, entry, expires_at, note) for entry in entries]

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
            raise UserError(f"{word[:80]!r} is out of place: put the entries first, and # before a note")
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
def add(chosen: Chosen, typed: tuple[str, ...], note: str | None, expires: str | None) -> None:
    """Add entries, taking them off the owner's other list.

    One that is there keeps its note and its expiry, unless you give others.

    \b
    ann@example.com            a sender, also as "Ann <ann@example.com>"
    news-*@example.com         senders that match: * is any text, ? one character
    example.com                senders in a domain and its subdomains
    192.0.2.0/24               clients in a network
    link:example.com           links to a host and its subdomains
    https://example.com/page   links to a page and what lies under it
    """
    expires_at, owner, entries = _coming(expires), chosen.owner or SITE, _entries(typed)
    listings = [OwnedEntry(owner, entry, expires_at, parse_note(note or "")) for entry in entries]
    changes, warnings = _add(chosen, listings, note, expires)
    for line in [*(_described(change, chosen) for change in changes), *warnings]:
        click.echo(printable(line))


@click.command()
@_entries_argument
@_on_chosen_list
def remove(chosen: Chosen, typed: tuple[str, ...]) -> None:
    """Remove entries: all of them, or none if one is not there."""
    with connect(chosen.home) as connection, writing(connection):
        owner = _holder(connection, chosen, typed)
        entries = _listed_or_read(connection, owner, typed)
        if absent := editing.remove(connection, chosen.settings, owner, entries, chosen.blocks):
            raise UserError(
                f"{absent[0].text} is not on the {chosen.name} list of {printable(owner)}, so nothing was "
                f"removed: see `spamguard {chosen.name} list`"
            )
    for entry in entries:
        click.echo(f"Removed {entry.text} from the {chosen.name} list of {printable(owner)}.")


@click.command("list")
@click.argument("typed", metavar="[ENTRY]", required=False)
@_on_chosen_list
def show(chosen: Chosen, typed: str | None) -> None:
    """Show everybody's entries, or one owner's, or who has ENTRY."""
    wanted = {entry.text for entry in _entries([typed])} if typed else None
    with connect(chosen.home) as connection:
        listings = lists.in_force(connection, chosen.blocks, chosen.owner)
        for owner in former_owners(chosen.settings, chosen.owner, lists.owners_in(connection)):
            listings += lists.in_force(connection, chosen.blocks, owner)
        listings += editing.automatic(connection, chosen.settings, chosen.owner, chosen.blocks)
    lines = [
        format_line(item, with_owner=True) for item in listings if not wanted or item.entry.text in wanted
    ]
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
def import_(chosen: Chosen, path: str, note: str | None, expires: str | None) -> None:
    """Add the entries of a text file. "-" is standard input."""
    reader = LineReader(chosen.settings, chosen.owner, _coming(expires), parse_note(note or ""))
    read, now = read_list(path, reader), time.time()
    current = [item for item in read if item.expires_at is None or item.expires_at > now]
    changes, warnings = _add(chosen, current, note, expires)
    altered = [change for change in changes if change.before and not change.is_nothing]
    counts = {
        "Already there": sum(change.is_nothing for change in changes),
        "Changed": len(altered),
        "Expired, and left out": len(read) - len(current),
    }
    more = "".join(f" {what}: {count:,}." for what, count in counts.items() if count)
    click.echo(f"Entries imported to the {chosen.name} list: {len(changes):,}.{more}")
    for line in [*(_described(change, chosen) for change in altered[:_MAX_NAMED_CHANGES]), *warnings]:
        click.echo(printable(line))


def _entries(typed: Sequence[str]) -> list[ListEntry]:
    if not all(read := [read_entries(text) for text in typed]):
        raise UserError("An argument holds no entry: write it like ann@example.com or example.com")
    return list(dict.fromkeys(entry for entries in read for entry in entries))


def _holder(connection: Connection, chosen: Chosen, typed: tuple[str, ...]) -> str:
    """The chosen owner, unless the entries are still under a former name."""
    for owner in former_owners(chosen.settings, chosen.owner, lists.owners_in(connection)):
        if lists.find(connection, owner, [entry.text for entry in _listed_or_read(connection, owner, typed)]):
            return owner
    return chosen.owner or SITE


def _listed_or_read(connection: Connection, owner: str, typed: Sequence[str]) -> list[ListEntry]:
    """What is listed just as it was typed is not read again: a link may end in a comma."""
    listed = lists.find(connection, owner, typed)
    rest = _entries([text for text in typed if text not in listed])
    entries = [item.entry for item, _ in listed.values()] + rest
    return list({entry.text: entry for entry in entries}.values())


def _add(
    chosen: Chosen, listings: list[OwnedEntry], note: str | None, expires: str | None
) -> tuple[list[ListChange], list[str]]:
    """With a warning for each sender that its user cannot allow."""
    with connect(chosen.home) as connection:
        with writing(connection):
            changes = editing.add(
                connection, listings, chosen.blocks, keeps_expiry=expires is None, keeps_note=note is None
            )
        if chosen.blocks:
            return changes, []
        from spamguard.pipeline.policy import Policies

        overruled = editing.overruled(connection, Policies(chosen.settings).of, chosen.settings, listings)
    return changes, [
        f"{text} stays blocked: {block.entry} is on the block list of {block.owner}, which comes first. "
        "For an exception, allow it for a group that has only this user."
        for text, block in overruled.items()
    ]


def _described(change: ListChange, chosen: Chosen) -> str:
    before, now, was_on_other_list = change
    what = f"{_COVERS[now.entry.kind]} {now.entry.text.removeprefix(LINK)} for {now.owner}{_until(now)}"
    if change.is_nothing:
        return f"Already {chosen.name}ed {what}. Nothing changed."
    said = [f"{chosen.name.title()}ed {what}."]
    if before and was_on_other_list:
        other = "allow" if chosen.blocks else "block"
        said.append(f"It was on the other list{_until(before)}, and is no longer {other}ed.")
    elif before and before.expires_at != now.expires_at:
        said.append(f"It was listed{_until(before) or ' for good'}.")
    if before and before.note != now.note:
        said.append(f"Its note was {before.note!r}." if before.note else "It had no note.")
    if now.entry.kind is EntryKind.LINK and not before:
        said.append("This covers only links, not senders.")
    return " ".join(said)


def _until(item: OwnedEntry) -> str:
    return f" until {_format_expiry(item.expires_at)}" if item.expires_at else ""


def _coming(expires: str | None) -> int | None:
    expires_at = None if expires is None or expires.lower() == "never" else _parse_expiry(expires)
    if expires_at is not None and expires_at <= time.time():
        raise UserError(f"--expires {expires!r} has passed: give a later time")
    return expires_at


def _list_command(name: str, summary: str) -> click.Group:
    commands = [add, remove, show, import_, export]
    return click.Group(name, commands, help=summary, context_settings={"obj": name})


allow = _list_command("allow", "Trust networks, favour senders and exempt links.")
block = _list_command("block", "Treat mail as spam by its sender, network or links.")
