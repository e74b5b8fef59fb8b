"""Finished messages wait here, in bounded memory, until the keeper writes them in batches.

The event loop adds and the keeper's thread takes. Each counter has one writer, so neither needs a lock.
"""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from spamguard.doors import errands
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.store.connection import Connection, Unavailable
from spamguard.store.database import connect, has_database, writing
from spamguard.store.history import Finished, HistoryWriter, expire_some
from spamguard.verdict import Verdict

MAX_WAITING_BYTES = 2**26  # Some 40,000 ordinary messages.
MAX_BATCH_MESSAGES = 2000  # Other writers wait for a batch, so a backlog goes in pieces.
MAX_PIPE_WAIT_SECONDS = 0.025  # Enough for another writer's batch to end.
_RECIPIENT_BYTES = 1000  # Estimates of the objects around the text: a verdict with its findings,
_LINK_BYTES = 60  # and a string.

log = logging.getLogger("spamguard")

# Called in the batch's transaction. If that fails, it is called with the same messages again.
Writer = Callable[[Connection, Settings, Sequence[Finished]], object]


class Backlog:
    """What a process has finished and not yet written. When it is full, the newest are lost."""

    def __init__(self) -> None:
        self._waiting: list[Finished] = []
        self._weights: list[int] = []
        self._bytes_added = self._bytes_taken = 0
        self._lost = self._lost_and_logged = 0

    def add(
        self, door: str, envelope: Envelope, size: int, verdicts: Sequence[Verdict], outcome: str
    ) -> None:
        if self._bytes_added - self._bytes_taken > MAX_WAITING_BYTES:
            self._lost += 1
            return
        weight = _RECIPIENT_BYTES * (len(envelope.recipients) or 1) + len(envelope.sender) + len(outcome)
        if verdicts:
            summary = verdicts[0].summary
            weight += len(summary.author) + len(summary.subject) + len(summary.message_id)
            if links := summary.links:
                weight += sum(map(len, links)) + _LINK_BYTES * len(links)
        self._bytes_added += weight
        self._weights.append(weight)
        self._waiting.append(Finished(time.time(), door, envelope, size, verdicts, outcome))

    def write(self, connection: Connection, settings: Settings, writers: Sequence[Writer]) -> None:
        """If the database fails, this raises and the messages stay."""
        left = len(self._waiting)  # Not those that come meanwhile, or a busy worker would never be done.
        while left:
            batch = self._waiting[: min(left, MAX_BATCH_MESSAGES)]
            try:
                with writing(connection):
                    for writer in writers:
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


backlog = Backlog()


class Recorder:
    """The keeper's chores. `settings` gives those in force."""

    def __init__(self, settings: Callable[[], Settings], other_writers: Sequence[Writer] = ()) -> None:
        self._settings = settings
        self._writers: list[Writer] = [HistoryWriter(), *other_writers]
        self._is_first_round = True

    def write(self, connection: Connection) -> None:
        backlog.write(connection, self._settings(), self._writers)

    def expire(self, connection: Connection) -> None:
        if not self._is_first_round:  # The doors open after that one, so it must not wait for a lock.
            expire_some(connection, self._settings())
        self._is_first_round = False


def record_at_once(home: Home, settings: Settings) -> None:
    """For a process that carries one message and has no keeper. It makes no database, and never raises."""
    try:
        if home.database_url:
            errands.run(home, partial(_record, settings))
        elif has_database(home):
            with connect(home, wait_seconds=MAX_PIPE_WAIT_SECONDS, durable=False) as connection:
                _record(settings, connection)
    except (UserError, OSError) as error:
        log.warning("The history was not brought up to date. %s", error)


def _record(settings: Settings, connection: Connection) -> None:
    if settings.history.keep_days:
        backlog.write(connection, settings, [HistoryWriter()])
    expire_some(connection, settings)
