"""Putting entries on the allow and block lists, and taking them off. Changes are made inside `writing`."""

import time
from collections.abc import Collection

from spamguard.checks.lists import store
from spamguard.checks.lists.entries import LINK
from spamguard.checks.lists.store import EntryKind, ListEntry, OwnedEntry
from spamguard.checks.reputation import LISTS
from spamguard.checks.reputation.learning import trust_sites
from spamguard.checks.reputation.store import listed_hosts
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.message.sites import site_of
from spamguard.settings import Settings
from spamguard.settings.owners import SITE

MAX_NOTE_CHARACTERS = 500


def parse_note(text: str) -> str:
    note = " ".join(text.split())
    if len(note) > MAX_NOTE_CHARACTERS or not note.isprintable():
        raise UserError(f"A note is at most {MAX_NOTE_CHARACTERS} printable characters: rewrite it")
    return note


def add(connection: Connection, listings: Collection[OwnedEntry], blocks: bool) -> list[OwnedEntry]:
    """Returns those that were on their owner's other list."""
    moved = [item for item in listings if store.remove(connection, item.owner, item.entry, not blocks)]
    store.put(connection, listings, blocks)
    return moved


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
