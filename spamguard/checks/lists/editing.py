"""Putting entries on the allow and block lists, and taking them off. Changes are made inside `writing`."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from spamguard.checks.lists import Hit, hits, of_postmaster, store
from spamguard.checks.lists.entries import LINK, covering_sender
from spamguard.checks.lists.store import EntryKind, ListEntry, Lists, OwnedEntry
from spamguard.checks.lists.typed import read_entries, readable
from spamguard.checks.reputation import LISTS
from spamguard.checks.reputation.learning import trust_sites
from spamguard.checks.reputation.store import listed_hosts
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.message.sites import site_of
from spamguard.settings import Settings
from spamguard.settings.owners import SITE
from spamguard.verdict import Policy

MAX_NOTE_CHARACTERS = 500
SAME_EXPIRY_SECONDS = 30  # "In a week", asked for twice in a row, is one moment.


class ListChange(NamedTuple):
    before: OwnedEntry | None
    now: OwnedEntry
    was_on_other_list: bool

    @property
    def is_nothing(self) -> bool:
        return self.before == self.now and not self.was_on_other_list


def parse_note(text: str) -> str:
    note = " ".join(text.split())
    if len(note) > MAX_NOTE_CHARACTERS or not note.isprintable():
        raise UserError(f"A note is at most {MAX_NOTE_CHARACTERS} printable characters: rewrite it")
    return note


def add(
    connection: Connection,
    listings: Iterable[OwnedEntry],
    blocks: bool,
    *,
    keeps_expiry: bool = True,
    keeps_note: bool = True,
) -> list[ListChange]:
    """An entry that is there keeps its expiry and its note, unless it is given others.

    One that comes from the owner's other list keeps only its note.
    """
    by_owner: dict[str, dict[str, OwnedEntry]] = defaultdict(dict)
    for item in listings:
        by_owner[item.owner][item.entry.text] = item
    changes = []
    for owner, wanted in by_owner.items():
        listed = store.find(connection, owner, list(wanted))
        for text, item in wanted.items():
            before, blocked = listed.get(text, (None, blocks))
            if before and keeps_note and not item.note:
                item = replace(item, note=before.note)
            if before and blocked == blocks and _leaves_expiry(before, item, keeps_expiry):
                item = replace(item, expires_at=before.expires_at)
            changes.append(ListChange(before, item, blocked != blocks))
    if written := [change.now for change in changes if not change.is_nothing]:
        store.put(connection, written, blocks)
    return changes


def _leaves_expiry(before: OwnedEntry, wanted: OwnedEntry, keeps_expiry: bool) -> bool:
    if wanted.expires_at is None or before.expires_at is None:
        return keeps_expiry and wanted.expires_at is None
    return abs(wanted.expires_at - before.expires_at) < SAME_EXPIRY_SECONDS


def overruled(
    connection: Connection,
    policy_of: Callable[[str], Policy],
    settings: Settings,
    allowed: Iterable[OwnedEntry],
) -> dict[str, Hit]:
    """Of senders that users allow, those that a block of the postmaster's comes before, with that block."""
    own = [item for item in allowed if item.owner.startswith("user:") and item.entry.kind is EntryKind.SENDER]
    if not own or settings.console.users_overrule:
        return {}
    lists, found = Lists().refreshed(connection), {}
    for item in own:
        text, policy = item.entry.text, policy_of(item.owner.removeprefix("user:"))
        covering = covering_sender(text if "@" in text else f"@{text}", lists.wildcards)
        if (ranking := hits(lists, covering, of_postmaster(policy))) and ranking[0].blocks:
            found[text] = ranking[0]
    return found


def search(listings: Iterable[OwnedEntry], sought: str) -> list[OwnedEntry]:
    """By any part of an entry or its note, or by the entry in any form in which it can be added."""
    parts = {sought.casefold()}
    with suppress(UserError):
        parts |= {entry.text for entry in read_entries(sought)}

    def is_sought(item: OwnedEntry) -> bool:
        text = f"{item.entry.text}\n{readable(item.entry.text)}\n{item.note}".casefold()
        return any(part in text for part in parts)

    return list(filter(is_sought, listings))


def automatic(
    connection: Connection, settings: Settings, owner: str | None, blocks: bool
) -> list[OwnedEntry]:
    """The link hosts that only spam has had. They count as part of the site's block list."""
    if owner not in (None, SITE) or not (blocks and LISTS.of(settings).automatic):
        return []
    return [
        OwnedEntry(
            SITE, ListEntry(LINK + host, EntryKind.LINK, LINK + host), until, "automatic: only adds points"
        )
        for host, until in sorted(listed_hosts(connection).items())
        if until > time.time()
    ]


def remove(
    connection: Connection, settings: Settings, owner: str, entries: Collection[ListEntry], blocks: bool
) -> list[ListEntry]:
    """Returns those that were not there. A host that was listed automatically stays off for good."""
    listed = {item.entry for item in automatic(connection, settings, owner, blocks)}
    absent = [entry for entry in entries if not store.remove(connection, owner, entry, blocks)]
    pardoned = {site_of(entry.text.removeprefix(LINK)) for entry in listed.intersection(entries)}
    trust_sites(connection, pardoned)
    return [entry for entry in absent if entry not in listed]
