"""Uses of the database that a message has to wait for, and a bound on that wait.

A server may stop answering at any moment. So with PostgreSQL one thread of the process runs all errands,
on one connection, and a message waits for that thread only so long. From then on errands fail at once,
until the server answers again.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from spamguard.doors.line import Line
from spamguard.home import Home
from spamguard.store.connection import Connection, Unavailable
from spamguard.store.database import BUSY_SECONDS, check_writable, connect

PATIENCE_SECONDS = 3.0  # A large message, or a turn behind other writers, takes a fraction of this.
PROBE_SECONDS = 0.5  # Between looks at the server while there is nothing to do.

T = TypeVar("T")
Errand = Callable[[Connection], T]


def run(
    home: Home,
    errand: Errand[T],
    undo: Callable[[Connection, T], object] | None = None,
    sqlite_wait_seconds: float = BUSY_SECONDS,
) -> T:
    """Raises `Unavailable`. If the errand succeeds only after that, `undo` gets its result."""
    if not home.database_url:
        with connect(home, wait_seconds=sqlite_wait_seconds) as connection:
            return errand(connection)
    with _making:
        runner = _runners.get(home) or _runners.setdefault(home, _Runner(home))
    return runner.run(errand, undo)


class _Runner:
    def __init__(self, home: Home) -> None:
        self._line = Line(home)
        self._waiting: queue.SimpleQueue[tuple[Errand[Any], Future[Any]]] = queue.SimpleQueue()
        self._problem = ""  # Why errands are refused for now.
        threading.Thread(target=self._work, name="errands", daemon=True).start()

    def run(self, errand: Errand[T], undo: Callable[[Connection, T], object] | None) -> T:
        if problem := self._problem:
            raise Unavailable(problem)
        outcome = self._queued(errand)
        try:
            return outcome.result(PATIENCE_SECONDS)
        except TimeoutError:
            self._problem = problem = f"The database gave no answer within {PATIENCE_SECONDS:g} seconds"
        if not outcome.cancel() and undo:  # It is under way, so the thread has its result before this starts.
            self._queued(lambda connection: undo(connection, outcome.result()))
        raise Unavailable(problem)

    def _queued(self, errand: Errand[T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._waiting.put((errand, outcome))
        return outcome

    def _work(self) -> None:
        while True:
            try:
                errand, outcome = self._waiting.get(timeout=PROBE_SECONDS)
            except queue.Empty:
                errand, outcome = self._probe, Future()
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(errand(self._line.connected()))
                except Exception as error:
                    if isinstance(error, Unavailable):
                        self._problem = str(error)
                    outcome.set_exception(error)

    def _probe(self, connection: Connection) -> None:
        if self._problem:
            check_writable(connection)
            self._problem = ""
        else:
            connection.execute("SELECT 1")  # Finds out about a restart before a message does.


_runners: dict[Home, _Runner] = {}
_making = threading.Lock()
