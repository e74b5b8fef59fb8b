"""The line to the server. However it fails, that shows within seconds, as `Unavailable`."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from spamguard.db.connection import TooLong, Unavailable
from spamguard.errors import UserError

SILENT_SECONDS = 2.0  # After so long without a byte, we ask whether the server is there at all.

# The URL may say otherwise. A machine that has vanished is given up after five seconds.
_DEFAULTS: dict[str, str | int] = {
    "connect_timeout": 2,  # The least that libpq allows.
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
    "fallback_application_name": "spamguard",
}
# So that the locks of a node that has vanished are freed in seconds, not in the system's two hours.
KEEPALIVES_FROM_SERVER = (
    "SET tcp_keepalives_idle = 5",
    "SET tcp_keepalives_interval = 1",
    "SET tcp_keepalives_count = 5",
    "SET tcp_user_timeout = 10000",
)

# SQLSTATE (PostgreSQL's appendix A) where the statement is not at fault: the connection, a standby, an idle
# session, the login, a missing schema, a deadlock, privileges, resources, a lock, a shutdown, the disk.
_NOT_OUR_FAULT = ("08", "25006", "25P03", "28", "3F", "40", "42501", "53", "55P03", "57", "58", "XX")

_Result = TypeVar("_Result")


class Link(psycopg.Connection[tuple[Any, ...]]):
    _address: str

    @classmethod
    def to(cls, url: str, adapters: AdaptersMap) -> Self:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.ProgrammingError, UnicodeError):
            # libpq's own words would quote the password.
            raise UserError(
                "PostgreSQL cannot read [store] url: check the names after `?`, and write signs in a "
                "password as %XX"
            ) from None
        address = make_conninfo("", **{**_DEFAULTS, **given, "client_encoding": "UTF8"})
        link = cls.connect(address, autocommit=True, context=adapters, cursor_factory=psycopg.RawCursor)
        link.server_cursor_factory, link._address = psycopg.RawServerCursor, address
        return link

    def wait(self, gen: Generator[Any, Any, _Result], *args: Any, **options: Any) -> _Result:  # noqa: ANN401
        return super().wait(self._watched(gen), *args, **options)

    def _watched(self, exchange: Generator[Any, Any, _Result]) -> Generator[Any, Any, _Result]:
        """Keepalives miss a frozen server, whose kernel still answers, and a deadline would end long work.

        psycopg sends an exchange what the socket is ready for, and ten times a second that it is not.
        """
        try:
            wanted, heard_at = next(exchange), time.monotonic()
            while True:
                ready = yield wanted
                if not ready and time.monotonic() - heard_at < SILENT_SECONDS:
                    continue
                if not ready and not self._is_server_there():
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server has stopped answering")
                wanted, heard_at = exchange.send(ready), time.monotonic()
        except StopIteration as end:
            result: _Result = end.value
            return result

    def _is_server_there(self) -> bool:
        """This one, where the URL names several. A refusal is an answer too."""
        ours = self.info
        try:
            psycopg.connect(self._address, host=ours.host, hostaddr=ours.hostaddr, port=ours.port).close()
        except psycopg.OperationalError as error:
            return not isinstance(error, psycopg.errors.ConnectionTimeout)
        return True


@contextmanager
def explained(name: str) -> Iterator[None]:
    """A block in which the driver's words for a database that cannot be used become ours."""
    try:
        yield
    except psycopg.errors.ProgramLimitExceeded as error:
        raise TooLong(
            "PostgreSQL cannot index an entry or a name of more than about 2,700 bytes: shorten it"
        ) from error
    except psycopg.Error as error:
        state = error.sqlstate
        if not (state.startswith(_NOT_OUR_FAULT) if state else isinstance(error, psycopg.OperationalError)):
            raise
        cause = (error.diag.message_primary or str(error)).partition("\n")[0].rpartition("failed: ")[2]
        cause = "it is locked by another writer" if state == "55P03" else cause.removeprefix("FATAL:").strip()
        advice = "put that right" if state else "see that its server runs, check [store] url,"
        raise Unavailable(f"Cannot use the database {name} ({cause}): {advice} and try again") from error
