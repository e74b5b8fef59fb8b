"""The allow and block lists: every owner's for the postmaster, and for a user their own."""

import time

from starlette.responses import Response

from spamguard.checks.lists import editing, store
from spamguard.checks.lists.entries import names_a_domain, parse_entry
from spamguard.checks.lists.store import ListEntry, OwnedEntry
from spamguard.checks.reputation import LISTS as LISTS_TABLE
from spamguard.console.browsing import explained, owner_to_add_for, owner_to_remove_for, paged
from spamguard.console.language import phrase
from spamguard.console.overruling import may_overrule
from spamguard.console.request import PageRequest
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.db.database import Search, Slice, writing
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.settings.owners import SITE

MAX_OWN_ENTRIES = 1000  # That a user may add. Every worker holds everybody's in memory.
MAX_ENTRIES_AT_ONCE = 500  # Mail for the quarantine waits while they are written.

LISTS = {"block": phrase("Blocked"), "allow": phrase("Allowed"), "automatic": phrase("Automatic")}
LIFETIMES = {
    "": phrase("Never"),
    "1": phrase("In a day"),
    "7": phrase("In a week"),
    "30": phrase("In 30 days"),
    "365": phrase("In a year"),
}


def show(request: PageRequest) -> Response:
    names = (
        list(LISTS)
        if request.is_postmaster and LISTS_TABLE.of(request.settings).automatic
        else ["block", "allow"]
    )
    chosen = asked if (asked := request.query.get("list", "")) in names else "block"

    def find(wanted: Search) -> Slice[OwnedEntry]:
        if chosen != "automatic":
            return store.listings(request.connection, chosen == "block", wanted)
        hosts = editing.automatic(request.connection, request.settings, SITE, blocks=True)
        return wanted.cut([item for item in hosts if wanted.text.lower() in item.entry.text])

    return request.render(
        "lists.html",
        lists=[(name, request.say(LISTS[name])) for name in names],
        chosen=chosen,
        senders_only=chosen == "allow" and not may_overrule(request),
        paged=paged(request, find),
        lifetimes=[(days, request.say(name)) for days, name in LIFETIMES.items()],
        max_note=editing.MAX_NOTE_CHARACTERS,
    )


def add(request: PageRequest) -> Response:
    owner, blocks, expires_at = owner_to_add_for(request), _blocks(request), _expiry(request)
    with explained(request, request.say("That note is too long, or holds a character that cannot be shown.")):
        note = editing.parse_note(request.form.get("note", ""))
    entries = _entries(request)
    if not (blocks or may_overrule(request) or all(map(names_a_domain, entries))):
        raise UserError(request.say("You can allow an address or a domain. Ask the postmaster for more."))
    listings = [OwnedEntry(owner, entry, expires_at, note) for entry in entries]
    with writing(request.connection):
        before = store.listed_by(request.connection, owner)
        editing.add(request.connection, listings, blocks)
        if request.user and store.listed_by(request.connection, owner) > max(before, MAX_OWN_ENTRIES):
            raise UserError(
                request.say(
                    "Your lists hold up to {most:,} entries: remove some first.", most=MAX_OWN_ENTRIES
                )
            )
    done = phrase("Blocked: {entries}") if blocks else phrase("Allowed: {entries}")
    return request.redirect(request.back, request.say(done, entries=", ".join(one.text for one in entries)))


def remove(request: PageRequest) -> Response:
    owner, entries = owner_to_remove_for(request), _entries(request)
    with writing(request.connection):
        if editing.remove(request.connection, request.settings, owner, entries, _blocks(request)):
            raise UserError(request.say("That is no longer on the list."))
    return request.redirect(
        request.back, request.say("Removed: {what}", what=", ".join(one.text for one in entries))
    )


def _blocks(request: PageRequest) -> bool:
    if (name := request.path["list"]) not in ("block", "allow"):
        raise NotFound
    return name == "block"


def _entries(request: PageRequest) -> list[ListEntry]:
    """Several may be pasted at once, with white space between them."""
    advice = request.say(
        "Write an entry like ann@example.com, example.com, 192.0.2.0/24 or link:example.com."
    )
    if not (words := request.form.get("entry", "").split()):
        raise UserError(advice)
    if len(words) > MAX_ENTRIES_AT_ONCE:
        raise UserError(request.say("Give up to {most} entries at a time.", most=MAX_ENTRIES_AT_ONCE))
    with explained(request, advice):
        return list(dict.fromkeys(map(parse_entry, words)))


def _expiry(request: PageRequest) -> int | None:
    if (days := request.form.get("days", "")) not in LIFETIMES:
        raise UserError(request.say("Choose when the entry expires."))
    return round(time.time()) + int(days) * DAY_SECONDS if days else None


ROUTES = [
    page("/lists", show, Who.LOGGED_IN, menu=phrase("Lists")),
    action("/lists/{list}/add", add, Who.LOGGED_IN),
    action("/lists/{list}/remove", remove, Who.LOGGED_IN),
]
