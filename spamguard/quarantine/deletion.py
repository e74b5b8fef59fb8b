"""Deleting quarantined mail, at somebody's word or once its time is up, and recording how a copy ended."""

import time
from collections.abc import Iterable

from spamguard.batches import in_batches
from spamguard.db.connection import Connection
from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter
from spamguard.outcome import Outcome
from spamguard.quarantine.store import Copy, Quarantine
from spamguard.settings import Settings

DELETING_SECONDS = 60


def record(connection: Connection, settings: Settings, copies: Iterable[Copy], outcome: str) -> None:
    """Under the queue id that the message came with, so that one search shows both rows."""
    rows = []
    for copy in copies:
        arrival, said = copy.arrival, f"{copy.id} {outcome}"
        client = arrival.origin.get("ADDR", "")
        envelope = Envelope(arrival.sender, (copy.to.recipient,), client, queue_id=arrival.queue_id)
        rows.append(Outcome("quarantine", envelope, copy.size, [copy.to.verdict], said, time.time()))
    HistoryWriter()(connection, settings, rows)


def delete(settings: Settings, connection: Connection, copies: Iterable[Copy]) -> list[Copy]:
    """Returns those that were deleted: a copy that is being released is left alone."""
    quarantine = Quarantine(connection)
    quarantine.remove(claimed := quarantine.claim(copies, DELETING_SECONDS))
    record(connection, settings, claimed, "deleted")
    return claimed


def expire(settings: Settings, connection: Connection) -> int:
    """Returns how many copies were past their time."""
    quarantine = Quarantine(connection)
    due = quarantine.past_their_time(settings.quarantine.keep_days)
    for batch in in_batches(due):
        for copy in batch:
            quarantine.remove([copy])  # One at a time, so that arriving mail never waits long.
        record(connection, settings, batch, "expired")
    return len(due)
