"""Later news of a quarantined or spooled copy joins the entry of its arrival.

News is first written as a row of its own, because it may come before the arrival, which waits in some
worker's backlog. It stays one only if the arrival is not on record.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from spamguard.batches import in_batches
from spamguard.db.connection import Connection
from spamguard.history import spans
from spamguard.history.entries import HistoryEntry, State, unpack
from spamguard.history.rows import NEWS_WORD, StoredEntry, key, rewrite, users_in

RECORDED_WITHIN_SECONDS = 900  # Of a copy's being kept: the other recipients' copies are sent in between.
CLOCK_SKEW_SECONDS = 1.0  # Between the machines of a site.
MAX_UPGRADED_ROWS = 100_000  # Mail waits for a migration, and these take up to half a minute.

_SELECT = "SELECT id, recipients, entry FROM history"


def join(connection: Connection, added: Sequence[HistoryEntry]) -> None:
    """In the transaction that added these entries, each of which tells of a kept copy."""
    since = min(entry.at - CLOCK_SKEW_SECONDS if entry.is_arrival else entry.at for entry in added)
    changed: dict[int, StoredEntry] = {}
    for news in _rows(
        connection, "at >= ? AND instr(queue_ids, ?) > 0 ORDER BY at, id", since, key(NEWS_WORD)
    ):
        for arrival in _arrival_of(connection, news.entry):
            if _hand_over(news, changed.setdefault(arrival.id, arrival).entry):
                changed[news.id] = news
    if changed:
        rewrite(connection, list(changed.values()))


def upgrade(connection: Connection) -> None:
    """Give the latest rows their states, news and keys. Older ones get their states as they are read."""
    ids = spans.ids_in_use(connection)[-MAX_UPGRADED_ROWS:]
    rows = _rows(connection, "id >= ? ORDER BY at, id", ids.start)
    arrivals: dict[tuple[str, str], HistoryEntry] = {}
    for row in rows:
        entry = row.entry
        if entry.is_arrival:
            for to in entry.recipients:
                arrivals[to.copy_id or entry.queue_id, to.address] = entry
            continue
        to = entry.recipients[0]
        if arrival := arrivals.get((to.copy_id, to.address)) or arrivals.get((entry.queue_id, to.address)):
            _hand_over(row, arrival)
    for batch in in_batches(rows):
        rewrite(connection, batch)


def _rows(connection: Connection, which: str, *values: object) -> list[StoredEntry]:
    found = connection.execute(f"{_SELECT} WHERE {which}", values).fetchall()
    return [
        StoredEntry(row_id, entry := unpack(packed), users_in(keys, entry)) for row_id, keys, packed in found
    ]


def _arrival_of(connection: Connection, news: HistoryEntry) -> list[StoredEntry]:
    """It is among the first rows after the copy was kept, so the index of times leads straight to it."""
    to = news.recipients[0]
    kept_at, ids = to.events[0].at, (to.copy_id, news.queue_id or to.copy_id)
    return _rows(
        connection,
        "at >= ? AND at < ? AND (instr(queue_ids, ?) > 0 OR instr(queue_ids, ?) > 0) "
        "AND instr(queue_ids, ?) = 0 ORDER BY at LIMIT 1",
        kept_at,
        kept_at + RECORDED_WITHIN_SECONDS,
        *(key(f" {word} ") for word in ids),
        key(NEWS_WORD),
    )


def _hand_over(row: StoredEntry, arrival: HistoryEntry) -> bool:
    """Moves the news to the arrival, if that knows all its recipients."""
    news = row.entry
    told = {to.address: to for to in news.recipients}
    # An old entry may not say which copies were kept.
    own = [
        to for to in arrival.recipients if to.address in told and to.copy_id in (told[to.address].copy_id, "")
    ]
    if {to.address for to in own} != told.keys():
        return False
    for to in own:
        event = told[to.address].events[-1]
        if event.state is State.TAGGED and arrival.is_shadow:
            event = replace(event, state=State.DELIVERED)
        if not to.copy_id:
            to.state = State.HELD if news.server == "quarantine" else State.WAITING
        to.events = (*arrival.timeline(to), event)
        to.state, to.copy_id = event.state, told[to.address].copy_id
    news.recipients = []
    return True
