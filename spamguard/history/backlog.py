"""Outcomes wait here, in bounded memory, until they are written to the database in batches.

The event loop adds and the poller's thread takes. Each counter has one writer, so neither needs a lock.
"""

import logging
from collections.abc import Callable, Sequence

from spamguard.db import background
from spamguard.db.connection import Connection, Unavailable
from spamguard.db.database import Database, has_database, writing
from spamguard.errors import UserError
from spamguard.history import HistoryWriter, expire_some
from spamguard.outcome import Outcome
from spamguard.settings import Settings

MAX_WAITING_BYTES = 2**26  # Some 30,000 ordinary messages.
MAX_BATCH_MESSAGES = 2000  # Other writers wait for a batch, so a backlog goes in pieces.
MAX_PIPE_WAIT_SECONDS = 0.025  # Enough for another writer's batch to end.
_RECIPIENT_BYTES = 1500  # Estimates of the objects around the text: a verdict with its findings and edits,
_LINK_BYTES = 60  # and a string.

log = logging.getLogger("spamguard")

# Called in the batch's transaction. If that fails, it is called with the same messages again.
Writer = Callable[[Connection, Settings, Sequence[Outcome]], object]


class Backlog:
    """What a process has finished and not yet written. When it is full, the newest are lost."""

    def __init__(self, writers: Sequence[Writer]) -> None:
        self._writers = writers
        self._waiting: list[Outcome] = []
        self._weights: list[int] = []
        self._bytes_added = self._bytes_taken = 0
        self._lost = self._lost_and_logged = 0

    def add(self, outcome: Outcome) -> None:
        if self._bytes_added - self._bytes_taken > MAX_WAITING_BYTES:
            self._lost += 1
            return
        envelope = outcome.envelope
        weight = (
            _RECIPIENT_BYTES * (len(envelope.recipients) or 1) + len(envelope.sender) + len(outcome.result)
        )
        if outcome.verdicts:
            summary = outcome.verdicts[0].summary
            weight += len(summary.author) + len(summary.subject) + len(summary.message_id)
            if links := summary.links:
                weight += sum(map(len, links)) + _LINK_BYTES * len(links)
        self._bytes_added += weight
        self._weights.append(weight)
        self._waiting.append(outcome)

    def write(self, connection: Connection, settings: Settings) -> None:
        """If the database fails, this raises and the messages stay."""
        left = len(self._waiting)  # Not those that come meanwhile, or a busy worker would never be done.
        while left:
            batch = self._waiting[: min(left, MAX_BATCH_MESSAGES)]
            try:
                with writing(connection):
                    for writer in self._writers:
                        writer(connection, settings, batch)
            except Unavailable:
                raise
            except Exception:
                # It would fail again, and keep all later messages out.
                log.exception("the history lacks %d messages, after a fault of ours", len(batch))
            self._bytes_taken += sum(self._weights[: len(batch)])
            del self._waiting[: len(batch)], self._weights[: len(batch)]
            left -= len(batch)
        self._log_loss(0)

    def close(self) -> None:
        """When there will be no other chance to write."""
        self._log_loss(len(self._waiting))

    def _log_loss(self, unwritten: int) -> None:
        lost = self._lost
        if count := lost - self._lost_and_logged + unwritten:
            log.error("the history lacks %d messages, as the database could not be written", count)
        self._lost_and_logged = lost


def record_at_once(database: Database, settings: Settings, outcome: Outcome) -> None:
    """For a process that carries one message. It makes no database, and never raises."""

    def record(connection: Connection) -> None:
        HistoryWriter()(connection, settings, [outcome])
        expire_some(connection, settings)

    try:
        if database.home.database_url:
            background.run(database, record)
        elif has_database(database.home):
            with database.connect(wait_seconds=MAX_PIPE_WAIT_SECONDS, durable=False) as connection:
                record(connection)
    except (UserError, OSError) as error:
        log.warning("The history was not brought up to date. %s", error)
    except Exception:
        log.exception("The history lacks a message, after a fault of ours")
