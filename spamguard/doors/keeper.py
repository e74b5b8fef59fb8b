"""A worker's routine dealings with the database, on a thread of their own so that no mail waits for them."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import closing

from spamguard.doors.line import Line
from spamguard.home import Home
from spamguard.store.connection import Connection

ROUND_SECONDS = 0.25
MAX_STOP_SECONDS = 5.0  # For the last round, if the database is locked or silent.

log = logging.getLogger("spamguard")

Chore = Callable[[Connection], None]


class Keeper:
    """Does each chore in turn, again and again. One that fails is logged once, and tried again."""

    def __init__(
        self, home: Home, chores: Sequence[Chore], all_done: Callable[[], None] = lambda: None
    ) -> None:
        """`all_done` hears of each round in which nothing failed."""
        self._line, self._chores, self._all_done = Line(home), chores, all_done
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
        with closing(self._line):
            while not self._stopping.wait(ROUND_SECONDS):
                self._round()
            self._round()

    def _round(self) -> None:
        problems = self._do_chores()
        for problem in problems - self._problems:
            log.error("mail flows with what is in memory, as the database failed: %s", problem)
        if self._problems and not problems:
            log.info("the database is in use again")
        if not problems:
            self._all_done()
        self._problems = problems

    def _do_chores(self) -> set[str]:
        """Returns what went wrong. It connects at most once, since a silent server makes that slow."""
        try:
            connection = self._line.connected()
        except Exception as error:
            return {str(error) or repr(error)}
        problems = set()
        for chore in self._chores:
            try:
                chore(connection)
            except Exception as error:
                problems.add(str(error) or repr(error))
                if connection.is_lost:
                    break
        return problems
