"""A worker's routine dealings with the database, on a thread of their own so that no mail waits for them."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from spamguard.home import Home
from spamguard.store.connection import Connection
from spamguard.store.database import connect

ROUND_SECONDS = 0.25
CACHE_KIBIBYTES = 256  # It appends, or reads once, so more would only be held.
MAX_STOP_SECONDS = 5.0  # For the last round, if the database is locked.

log = logging.getLogger("spamguard")

Chore = Callable[[Connection], None]


class Keeper:
    """Does each chore in turn, again and again. One that fails is logged once, and tried again."""

    def __init__(self, home: Home, chores: Sequence[Chore]) -> None:
        self._home, self._chores = home, chores
        self._opened = ExitStack()
        self._connection: Connection | None = None
        self._inode = 0
        self._problems: set[str] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="keeper", daemon=True)

    def start(self) -> None:
        """Returns after the first round, so that the first message meets the lists."""
        self._round()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(MAX_STOP_SECONDS)

    def _work(self) -> None:
        with self._opened:
            while not self._stopping.wait(ROUND_SECONDS):
                self._round()
            self._round()

    def _round(self) -> None:
        problems = set()
        for chore in self._chores:
            try:
                chore(self._connected())
            except Exception as error:
                problems.add(str(error) or repr(error))
        for problem in problems - self._problems:
            log.error("mail flows with what is in memory, as the database failed: %s", problem)
        self._problems = problems

    def _connected(self) -> Connection:
        """To the file that now has the database's name, which a restore may have replaced."""
        path = self._home.database
        if self._connection is None or not path.exists() or path.stat().st_ino != self._inode:
            self._connection = None
            self._opened.close()
            self._connection = self._opened.enter_context(connect(self._home))
            self._connection.execute(f"PRAGMA cache_size = -{CACHE_KIBIBYTES}")
            self._inode = path.stat().st_ino
        return self._connection
