"""The logins that are stopped. One stays so until the postmaster resumes it."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from msgspec import Struct
from msgspec.structs import asdict, astuple

from spamguard.checks import hourly
from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.store import Record, Store

MAX_BUSIEST = 10  # Logins that are shown beside the stopped ones.

_REVISION = "stopped logins"
_TOLD = float(2**40)  # As the time of the next notice: never.


class Stop(Struct, frozen=True):
    """A row of the table."""

    login: str
    stopped_at: float
    client: str  # From which its last message came.
    recipients: int  # Outside ones, in the hour before.
    spam_recipients: int
    notice_at: float = 0.0  # When to try to tell the postmaster.
    notice_problem: str = ""

    @property
    def reason(self) -> str:
        spam = f", {self.spam_recipients:,} of them with spam" if self.spam_recipients else ""
        return f"it wrote to {self.recipients:,} outside recipients in an hour{spam}"


_COLUMNS = ", ".join(Stop.__struct_fields__)


@dataclass(frozen=True, eq=False)
class Stops(revisions.Snapshot):
    revision: int = 0
    by_login: Mapping[str, Stop] = field(default_factory=dict)

    def refreshed(self, connection: Connection) -> Self:
        if (revision := revisions.current(connection, _REVISION)) == self.revision:
            return self
        return type(self)(revision, {one.login: one for one in stops(connection)})


def stops(connection: Connection) -> list[Stop]:
    rows = connection.execute(f"SELECT {_COLUMNS} FROM stopped_logins ORDER BY stopped_at")
    return [Stop(*row) for row in rows]


def find(connection: Connection, login: str) -> Stop | None:
    rows = connection.execute(f"SELECT {_COLUMNS} FROM stopped_logins WHERE login = ?", (login,)).fetchall()
    return Stop(*rows[0]) if rows else None


def busiest(connection: Connection) -> dict[str, hourly.Count]:
    return hourly.highest(connection, hourly.LOGIN, MAX_BUSIEST)


# These run in a transaction.


def add(connection: Connection, stop: Stop) -> None:
    connection.insert("stopped_logins", Stop.__struct_fields__, [astuple(stop)])
    revisions.advance(connection, _REVISION)


def resume(connection: Connection, login: str) -> bool:
    """False if it was not stopped. Its counts start again, or its next message would stop it."""
    if not connection.execute("DELETE FROM stopped_logins WHERE login = ?", (login,)).rowcount:
        return False
    hourly.reset(connection, hourly.LOGIN, login)
    revisions.advance(connection, _REVISION)
    return True


def claim_notices(connection: Connection, seconds: float) -> list[Stop]:
    """Those that are due. Nobody else gets them for so long. Call it in a transaction."""
    now = time.time()
    due = f"SELECT {_COLUMNS} FROM stopped_logins WHERE notice_at <= ?"
    if rows := connection.execute(due, (now,)).fetchall():
        connection.execute(
            "UPDATE stopped_logins SET notice_at = ? WHERE notice_at <= ?", (now + seconds, now)
        )
        revisions.advance(connection, _REVISION)
    return [Stop(*row) for row in rows]


def note_notice(connection: Connection, stop: Stop, problem: str) -> None:
    """Without a problem, it has been sent."""
    connection.execute(
        "UPDATE stopped_logins SET notice_at = ?, notice_problem = ? WHERE login = ? AND stopped_at = ?",
        (stop.notice_at if problem else _TOLD, problem, stop.login, stop.stopped_at),
    )
    revisions.advance(connection, _REVISION)


def _export(connection: Connection, user: str) -> Iterator[Record]:
    if stop := find(connection, user):
        yield "stopped login", asdict(stop)


STORE = Store(
    migrations={
        4: [
            """CREATE TABLE stopped_logins (
                login TEXT PRIMARY KEY, stopped_at REAL NOT NULL, client TEXT NOT NULL,
                recipients INTEGER NOT NULL, spam_recipients INTEGER NOT NULL,
                notice_at REAL NOT NULL, notice_problem TEXT NOT NULL
            )"""
        ]
    },
    export=_export,
    erase=lambda connection, user: {"stopped logins": int(resume(connection, user))},
)
