"""Telling the history how a quarantined copy ended."""

import time
from collections.abc import Iterable

from spamguard.envelope import Envelope
from spamguard.settings import Settings
from spamguard.store.connection import Connection
from spamguard.store.history import Finished, HistoryWriter
from spamguard.store.quarantine import Copy


def record(connection: Connection, settings: Settings, copies: Iterable[Copy], outcome: str) -> None:
    """Under the queue id that the message came with, so that one search shows both rows."""
    rows = []
    for copy in copies:
        arrival, said = copy.arrival, f"{copy.id} {outcome}"
        client = arrival.origin.get("ADDR", "")
        envelope = Envelope(arrival.sender, (copy.to.recipient,), client, queue_id=arrival.queue_id)
        rows.append(Finished(time.time(), "quarantine", envelope, copy.size, [copy.to.verdict], said))
    HistoryWriter()(connection, settings, rows)
