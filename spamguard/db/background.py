"""Using the database from threads of their own, so that a slow or silent one cannot hold up mail.

A `Poller` does a process's routine work. `run` and `query` are for the queries that a message has to
wait for. A server may stop answering at any moment, so with PostgreSQL one thread runs all of those, and a
message waits for that thread only so long. From then on they fail at once, until the server answers again.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from spamguard.db.connection import Connection, Unavailable
from spamguard.db.database import BUSY_SECONDS, Database, check_writable

if TYPE_CHECKING:
    import asyncio

# For another machine to finish writing. One that hangs must not keep the rest from reading the news.
SHARED_WAIT_SECONDS = 2.0

ROUND_SECONDS = 0.25
MAX_STOP_SECONDS = 5.0  # For the last round, if the database is locked or silent.
PATIENCE_SECONDS = 3.0  # A large message, or a turn behind other writers, takes a fraction of this.
MAX_QUEUED = 6  # By `query`. The rest wait outside, or a flood of mail would pass for a silent server.
PROBE_SECONDS = 0.5  # Between looks at the server while there is nothing to do.

log = logging.getLogger("spamguard")

Task = Callable[[Connection], None]
T = TypeVar("T")
Work = Callable[[Connection], T]

_runners_lock = threading.Lock()
_runners: dict[Database, "_Runner"] = {}
_turn = threading.Lock()  # Left to SQLite, threads that meet would sleep, and could starve.


class KeptConnection:
    """Made again once it is lost."""

    def __init__(self, database: Database, durable: bool = True) -> None:
        self._database, self._durable, self._opened = database, durable, ExitStack()
        self._connection: Connection | None = None

    def connected(self, sqlite_wait_seconds: float = BUSY_SECONDS) -> Connection:
        if self._connection is None or self._connection.is_lost:
            self.close()
            wait = SHARED_WAIT_SECONDS if self._database.home.database_url else sqlite_wait_seconds
            opening = self._database.connect(wait_seconds=wait, durable=self._durable, small_cache=True)
            self._connection = self._opened.enter_context(opening)
        return self._connection

    def close(self) -> None:
        self._connection = None
        self._opened.close()


class Poller:
    """Does each task in turn, again and again. One that fails is logged once, and tried again."""

    def __init__(
        self, database: Database, tasks: Sequence[Task], all_done: Callable[[], None] = lambda: None
    ) -> None:
        """`all_done` hears of each round in which nothing failed."""
        self._kept, self._tasks, self._all_done = KeptConnection(database), tasks, all_done
        self._problems: set[str] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="poller", daemon=True)

    def start(self) -> None:
        """Returns after the first round, so that the first message meets the lists."""
        self._round()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(MAX_STOP_SECONDS)

    def _work(self) -> None:
        with closing(self._kept):
            while not self._stopping.wait(ROUND_SECONDS):
                self._round()
            self._round()

    def _round(self) -> None:
        problems = self._do_tasks()
        for problem in problems - self._problems:
            log.error("mail flows with what is in memory, as the database failed: %s", problem)
        if self._problems and not problems:
            log.info("the database is in use again")
        if not problems:
            self._all_done()
        self._problems = problems

    def _do_tasks(self) -> set[str]:
        """Returns what went wrong. It connects at most once, since a silent server makes that slow."""
        try:
            connection = self._kept.connected()
        except Exception as error:
            return {str(error) or repr(error)}
        problems = set()
        for task in self._tasks:
            try:
                task(connection)
            except Exception as error:
                problems.add(str(error) or repr(error))
                if connection.is_lost:
                    break
        return problems


def run(
    database: Database,
    work: Work[T],
    undo: Callable[[Connection, T], object] | None = None,
    sqlite_wait_seconds: float = BUSY_SECONDS,
) -> T:
    """Raises `Unavailable`. If the work succeeds only after that, `undo` gets its result."""
    if not database.home.database_url:
        with database.connect(wait_seconds=sqlite_wait_seconds) as connection:
            return work(connection)
    return _runner_for(database).run(work, undo)


async def query(database: Database, work: Work[T], sqlite_wait_seconds: float) -> T:
    """For a daemon's small queries, which may come with every message. Raises `Unavailable`."""
    import asyncio  # Not above, since commands have no event loop and must start quickly.

    loop = asyncio.get_running_loop()
    if database.home.database_url:
        async with _places_in_queue(loop):
            return await _runner_for(database).query(work)
    return await loop.run_in_executor(
        None, run_briefly, database, work, time.monotonic() + sqlite_wait_seconds
    )


def run_briefly(database: Database, work: Work[T], deadline: float) -> T:
    """With SQLite. The deadline is by `time.monotonic`.

    Such queries share a connection and do not wait for the disk, so a power cut may undo the latest.
    """
    with _turn:
        seconds = max(deadline - time.monotonic(), 0)
        connection = _kept_for(database).connected(seconds)
        connection.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
        return work(connection)


@lru_cache(maxsize=1)
def _kept_for(database: Database) -> KeptConnection:
    return KeptConnection(database, durable=False)


@lru_cache(maxsize=1)
def _places_in_queue(_: "asyncio.AbstractEventLoop") -> "asyncio.Semaphore":
    import asyncio

    return asyncio.Semaphore(MAX_QUEUED)


def _runner_for(database: Database) -> "_Runner":
    with _runners_lock:
        return _runners.get(database) or _runners.setdefault(database, _Runner(database))


class _Runner:
    def __init__(self, database: Database) -> None:
        self._kept = KeptConnection(database)
        self._waiting: queue.SimpleQueue[tuple[Work[Any], Future[Any]]] = queue.SimpleQueue()
        self._problem = ""  # Why work is refused for now.
        threading.Thread(target=self._work, name="queries", daemon=True).start()

    def run(self, work: Work[T], undo: Callable[[Connection, T], object] | None) -> T:
        outcome = self._begun(work)
        try:
            return outcome.result(PATIENCE_SECONDS)
        except TimeoutError:
            silence = self._given_up()
        if not outcome.cancel() and undo:  # It is under way, so the thread has its result before this starts.
            self._queued(lambda connection: undo(connection, outcome.result()))
        raise silence

    async def query(self, work: Work[T]) -> T:
        import asyncio

        outcome = self._begun(work)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await asyncio.wrap_future(outcome)
        except TimeoutError:
            if not outcome.cancel() and outcome.done():  # The event loop was late, and not the server.
                return outcome.result()
        raise self._given_up()

    def _begun(self, work: Work[T]) -> Future[T]:
        if problem := self._problem:
            raise Unavailable(problem)
        return self._queued(work)

    def _given_up(self) -> Unavailable:
        self._problem = problem = f"The database gave no answer within {PATIENCE_SECONDS:g} seconds"
        return Unavailable(problem)

    def _queued(self, work: Work[T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._waiting.put((work, outcome))
        return outcome

    def _work(self) -> None:
        while True:
            try:
                work, outcome = self._waiting.get(timeout=PROBE_SECONDS)
            except queue.Empty:
                work, outcome = self._probe, Future()
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work(self._kept.connected()))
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
