"""The allow and block lists: every owner's for the postmaster, and for a user their own."""

import time

from starlette.responses import Response

from spamguard.checks.lists import editing, store
from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.store import Entry, Listing
from spamguard.checks.reputation import LISTS as LISTS_TABLE
from spamguard.console.browsing import explained, leaf, owner_to_add_for, owner_to_remove_for
from spamguard.console.language import phrase
from spamguard.console.overruling import check_allowing, may_overrule
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.console.visit import Visit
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


def show(visit: Visit) -> Response:
    names = (
        list(LISTS)
        if visit.is_postmaster and LISTS_TABLE.of(visit.settings).automatic
        else ["block", "allow"]
    )
    chosen = asked if (asked := visit.query.get("list", "")) in names else "block"

    def find(wanted: Search) -> Slice[Listing]:
        if chosen != "automatic":
            return store.listings(visit.connection, chosen == "block", wanted)
        hosts = editing.automatic(visit.connection, visit.settings, SITE, blocks=True)
        return wanted.cut([item for item in hosts if wanted.text.lower() in item.entry.text])

    return visit.render(
        "lists.html",
        lists=[(name, visit.say(LISTS[name])) for name in names],
        chosen=chosen,
        senders_only=chosen == "allow" and not may_overrule(visit),
        leaf=leaf(visit, find),
        lifetimes=[(days, visit.say(name)) for days, name in LIFETIMES.items()],
        max_note=editing.MAX_NOTE_CHARACTERS,
    )


def add(visit: Visit) -> Response:
    owner, blocks, expires_at = owner_to_add_for(visit), _blocks(visit), _expiry(visit)
    with explained(visit, visit.say("That note is too long, or holds a character that cannot be shown.")):
        note = editing.parse_note(visit.form.get("note", ""))
    entries = _entries(visit)
    if not blocks:
        check_allowing(visit, entries)
    listings = [Listing(owner, entry, expires_at, note) for entry in entries]
    with writing(visit.connection):
        before = store.listed_by(visit.connection, owner)
        editing.add(visit.connection, listings, blocks)
        if visit.user and store.listed_by(visit.connection, owner) > max(before, MAX_OWN_ENTRIES):
            raise UserError(
                visit.say("Your lists hold up to {most:,} entries: remove some first.", most=MAX_OWN_ENTRIES)
            )
    done = phrase("Blocked: {entries}") if blocks else phrase("Allowed: {entries}")
    return visit.redirect(visit.back, visit.say(done, entries=", ".join(one.text for one in entries)))


def remove(visit: Visit) -> Response:
    owner, entries = owner_to_remove_for(visit), _entries(visit)
    with writing(visit.connection):
        if editing.remove(visit.connection, visit.settings, owner, entries, _blocks(visit)):
            raise UserError(visit.say("That is no longer on the list."))
    return visit.redirect(
        visit.back, visit.say("Removed: {what}", what=", ".join(one.text for one in entries))
    )


def _blocks(visit: Visit) -> bool:
    if (name := visit.path["list"]) not in ("block", "allow"):
        raise NotFound
    return name == "block"


def _entries(visit: Visit) -> list[Entry]:
    """Several may be pasted at once, with white space between them."""
    advice = visit.say("Write an entry like ann@example.com, example.com, 192.0.2.0/24 or link:example.com.")
    if not (words := visit.form.get("entry", "").split()):
        raise UserError(advice)
    if len(words) > MAX_ENTRIES_AT_ONCE:
        raise UserError(visit.say("Give up to {most} entries at a time.", most=MAX_ENTRIES_AT_ONCE))
    with explained(visit, advice):
        return list(dict.fromkeys(map(parse_entry, words)))


def _expiry(visit: Visit) -> int | None:
    if (days := visit.form.get("days", "")) not in LIFETIMES:
        raise UserError(visit.say("Choose when the entry expires."))
    return round(time.time()) + int(days) * DAY_SECONDS if days else None


ROUTES = [
    page("/lists", show, Who.LOGGED_IN, menu=phrase("Lists")),
    action("/lists/{list}/add", add, Who.LOGGED_IN),
    action("/lists/{list}/remove", remove, Who.LOGGED_IN),
]
