"""The allow and block lists: every owner's for the postmaster, and for a user their own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import filterfalse

from msgspec.structs import replace
from starlette.responses import Response

from spamguard.checks.lists import editing, store
from spamguard.checks.lists.editing import ListChange
from spamguard.checks.lists.entries import names_a_domain
from spamguard.checks.lists.store import EntryKind, ListEntry, OwnedEntry
from spamguard.checks.lists.typed import as_typed, read_entries, readable
from spamguard.checks.reputation import LISTS as LISTS_TABLE
from spamguard.console.browsing import (
    keeping_input,
    owner_named,
    owner_to_add_for,
    paged,
    removed,
    stored_owner,
)
from spamguard.console.language import phrase
from spamguard.console.overruling import may_overrule
from spamguard.console.request import PageRequest
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.db.database import writing
from spamguard.db.paging import Search, Slice
from spamguard.durations import DAY_SECONDS, when
from spamguard.errors import UserError
from spamguard.settings.owners import SITE

MAX_OWN_ENTRIES = 1000  # That a user may add. Every worker holds everybody's in memory.
MAX_ENTRIES_AT_ONCE = 500  # Mail for the quarantine waits while they are written.

LISTS = {"block": phrase("Blocked"), "allow": phrase("Allowed"), "automatic": phrase("Automatic")}
AS_IT_IS = "kept"  # The lifetime of a row that is being edited.
LIFETIMES = {
    "": phrase("Never"),
    "1": phrase("In a day"),
    "7": phrase("In a week"),
    "30": phrase("In 30 days"),
    "365": phrase("In a year"),
}


def show(request: PageRequest) -> Response:
    has_automatic = request.is_postmaster and LISTS_TABLE.of(request.settings).automatic
    names = list(LISTS) if has_automatic else ["block", "allow"]
    chosen = asked if (asked := request.query.get("list", "")) in names else "block"
    chosen = request.path.get("list", chosen)  # Of a form that was refused.

    def find(wanted: Search) -> Slice[OwnedEntry]:
        if chosen == "automatic":
            listed = editing.automatic(request.connection, request.settings, SITE, blocks=True)
        elif wanted.text:
            listed = store.in_force(request.connection, chosen == "block", wanted.owner)
        else:
            return store.listings(request.connection, chosen == "block", wanted)
        return wanted.cut(editing.search(listed, wanted.text))

    text, owner = request.query.get("edit", ""), stored_owner(request, request.query.get("of", ""))
    edited = _listed(request, owner, text, chosen == "block")
    lifetimes = [(days, request.say(name)) for days, name in LIFETIMES.items()]
    if edited and edited.expires_at:
        lifetimes.insert(0, (AS_IT_IS, when(edited.expires_at)))
    return request.render(
        "lists.html",
        lists=[(name, request.say(LISTS[name])) for name in names],
        chosen=chosen,
        senders_only=chosen == "allow" and not may_overrule(request),
        paged=paged(request, find),
        edited=edited,
        typed=request.form if "entry" in request.form else _fields_of(edited),
        lifetimes=lifetimes,
        max_note=editing.MAX_NOTE_CHARACTERS,
        readable=readable,
    )


def add(request: PageRequest) -> list[str]:
    blocks, listings = _blocks(request), _listings(request)
    with _within_bound(request, listings[0].owner):
        changes = editing.add(request.connection, listings, blocks)
    return _described(request, changes, blocks)


def edit(request: PageRequest) -> list[str]:
    """The form replaces a row, also its entry and its owner."""
    blocks, listings = _blocks(request), _listings(request)
    owner, texts = listings[0].owner, [item.entry.text for item in listings]
    with _within_bound(request, owner):
        was_for = stored_owner(request, request.form.get("of", ""))
        old = _listed(request, was_for, request.form.get("edit", ""), blocks)
        if not (old or _listed(request, owner, texts[0], blocks)):  # Else it was saved twice.
            raise UserError(request.say("That is no longer on the list."))
        if old and request.form.get("days") == AS_IT_IS:
            listings = [replace(item, expires_at=old.expires_at) for item in listings]
        changes = editing.add(request.connection, listings, blocks, keeps_expiry=not old, keeps_note=not old)
        said = _described(request, changes, blocks)
        if old and (old.owner != owner or old.entry.text not in texts):
            store.remove(request.connection, old.owner, old.entry, blocks)
            said.insert(0, removed(request, readable(old.entry.text), old.owner))
    return said


def remove(request: PageRequest) -> Response:
    owner, blocks = stored_owner(request, request.form.get("owner", "")), _blocks(request)
    text = request.form.get("entry", "")
    with writing(request.connection):
        automatic = editing.automatic(request.connection, request.settings, owner, blocks)
        listed = [_listed(request, owner, text, blocks), *automatic]
        entries = {item.entry for item in listed if item and item.entry.text == text}
        editing.remove(request.connection, request.settings, owner, entries, blocks)
    if not entries:
        return request.redirect(request.back, request.say("That is no longer on the list."))
    return request.redirect(request.back, removed(request, readable(text), owner))


def _blocks(request: PageRequest) -> bool:
    if (name := request.path["list"]) not in ("block", "allow"):
        raise NotFound
    return name == "block"


def _listed(request: PageRequest, owner: str, text: str, blocks: bool) -> OwnedEntry | None:
    item, is_block = store.find(request.connection, owner, [text]).get(text, (None, blocks))
    return item if is_block == blocks else None


def _fields_of(item: OwnedEntry | None) -> dict[str, str]:
    if not item:
        return {}
    entry, days = as_typed(item.entry), AS_IT_IS if item.expires_at else ""
    with suppress(UserError):
        if read_entries(readable(entry)) == [item.entry]:
            entry = readable(entry)
    return {
        "entry": entry,
        "owner": "" if item.owner == SITE else item.owner,
        "note": item.note,
        "days": days,
    }


def _listings(request: PageRequest) -> list[OwnedEntry]:
    owner, expires_at, entries = owner_to_add_for(request), _expiry(request), _entries(request)
    note = editing.parse_note(request.form.get("note", ""))
    if not (_blocks(request) or may_overrule(request)):
        for entry in filterfalse(names_a_domain, entries):
            refusal = phrase("You can allow an address or a domain. Ask the postmaster for {entry}.")
            raise UserError(request.say(refusal, entry=entry.text))
    return [OwnedEntry(owner, entry, expires_at, note) for entry in entries]


def _entries(request: PageRequest) -> list[ListEntry]:
    entries = read_entries(request.form.get("entry", ""))
    if not entries:
        raise UserError(
            request.say("Write an entry like ann@example.com, example.com, 192.0.2.0/24 or link:example.com.")
        )
    if len(entries) > MAX_ENTRIES_AT_ONCE:
        raise UserError(request.say("Give up to {most} entries at a time.", most=MAX_ENTRIES_AT_ONCE))
    return entries


def _expiry(request: PageRequest) -> int | None:
    if (days := request.form.get("days", "")) not in (*LIFETIMES, AS_IT_IS):
        raise UserError(request.say("Choose when the entry expires."))
    return round(time.time()) + int(days) * DAY_SECONDS if days.isdecimal() else None


@contextmanager
def _within_bound(request: PageRequest, owner: str) -> Iterator[None]:
    """A transaction, which is undone if it takes a user's lists past their bound."""
    with writing(request.connection):
        before = store.listed_by(request.connection, owner)
        yield
        if request.user and store.listed_by(request.connection, owner) > max(before, MAX_OWN_ENTRIES):
            refusal = phrase("Your lists hold up to {most:,} entries: remove some first.")
            raise UserError(request.say(refusal, most=MAX_OWN_ENTRIES))


def _described(request: PageRequest, changes: list[ListChange], blocks: bool) -> list[str]:
    """The changes are for one owner."""
    say, owner = request.say, owner_named(request, changes[0].now.owner)
    said = []
    if new := [one.now for one in changes if not one.before or one.was_on_other_list]:
        done = (
            phrase("Blocked for {owner}: {entries}.") if blocks else phrase("Allowed for {owner}: {entries}.")
        )
        said.append(say(done, owner=owner, entries=_spelled(request, new)))
        if any(item.entry.kind is EntryKind.LINK for item in new):
            said.append(say("A link entry covers only links in mail, not senders."))
    if same := [one.now for one in changes if one.is_nothing]:
        done = phrase("Already on this list for {owner}, and left unchanged: {entries}.")
        said.append(say(done, owner=owner, entries=_spelled(request, same)))
    for change in changes:
        said += _differences(request, change, blocks)
    return said if blocks else said + _overruled(request, [change.now for change in changes])


def _spelled(request: PageRequest, items: list[OwnedEntry]) -> str:
    return ", ".join(
        request.say("{entry} (until {when})", entry=readable(item.entry.text), when=when(item.expires_at))
        if item.expires_at
        else readable(item.entry.text)
        for item in items
    )


def _differences(request: PageRequest, change: ListChange, blocks: bool) -> Iterator[str]:
    before, now, was_on_other_list = change
    if not before:
        return
    say = partial(request.say, entry=readable(now.entry.text), owner=owner_named(request, now.owner))
    if was_on_other_list:
        moved = phrase("No longer allowed: {old}.") if blocks else phrase("No longer blocked: {old}.")
        yield say(moved, old=_spelled(request, [before]))
    elif before.expires_at != now.expires_at:
        old, new = (when(one.expires_at) if one.expires_at else say("Never") for one in (before, now))
        yield say("The expiry of {entry} for {owner} changed from “{old}” to “{new}”.", old=old, new=new)
    if before.note != now.note:
        yield say(
            "The note on {entry} for {owner} changed from “{old}” to “{new}”.", old=before.note, new=now.note
        )


def _overruled(request: PageRequest, allowed: list[OwnedEntry]) -> list[str]:
    return [
        request.say("The postmaster blocks mail from {entry}, and that comes first.", entry=readable(text))
        for text in editing.overruled(
            request.connection, request.pipeline.policies.of, request.settings, allowed
        )
    ]


ROUTES = [
    page("/lists", show, Who.LOGGED_IN, menu=phrase("Lists")),
    action("/lists/{list}/add", keeping_input(show, add), Who.LOGGED_IN),
    action("/lists/{list}/edit", keeping_input(show, edit), Who.LOGGED_IN),
    action("/lists/{list}/remove", remove, Who.LOGGED_IN),
]
