"""A connection to the database that a process keeps, and makes again once it is lost."""

from contextlib import ExitStack

from spamguard.home import Home
from spamguard.store.connection import Connection
from spamguard.store.database import BUSY_SECONDS, connect

# For another machine to finish writing. One that hangs must not keep the rest from reading the news.
SHARED_WAIT_SECONDS = 2.0


class Line:
    def __init__(self, home: Home) -> None:
        self._home, self._opened = home, ExitStack()
        self._connection: Connection | None = None

    def connected(self) -> Connection:
        if self._connection is None or self._connection.is_lost:
            self.close()
            wait = SHARED_WAIT_SECONDS if self._home.database_url else BUSY_SECONDS
            opening = connect(self._home, wait_seconds=wait, small_cache=True)
            self._connection = self._opened.enter_context(opening)
        return self._connection

    def close(self) -> None:
        self._connection = None
        self._opened.close()
