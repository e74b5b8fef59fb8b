"""What users have said of messages: one report for each user and message. Write through `feedback` only."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, structs

from spamguard.db.connection import Connection
from spamguard.db.store import Record, Store
from spamguard.errors import UserError
from spamguard.message.record import Message, unpacked
from spamguard.settings import owners

SITE = ""  # The user name of the postmaster, speaking for the whole site.
SPAM, NEUTRAL, HAM = 1, 3, 5  # The ends and the middle of the ratings.

_COLUMNS = "user_name, digest, rating, reported_at, record"


class Report(Struct, frozen=True):
    user: str
    digest: bytes
    rating: int
    reported_at: float
    record: bytes

    @property
    def is_spam(self) -> bool:
        return self.rating < NEUTRAL

    @property
    def is_good(self) -> bool:
        """A neutral report is neither this nor spam."""
        return self.rating > NEUTRAL

    @property
    def owner(self) -> str:
        return owners.SITE if self.user == SITE else owners.of_user(self.user)

    def message(self) -> Message:
        if (message := unpacked(self.record)) is None:
            raise UserError(f"A report by {self.user or 'the site'} is damaged: restore the database")
        return message


class Reported(NamedTuple):
    spam: int
    good: int


def find(connection: Connection, user: str, digest: bytes) -> Report | None:
    return next(_select(connection, "WHERE user_name = ? AND digest = ?", user, digest), None)


def of_user(connection: Connection, user: str) -> Iterator[Report]:
    """Newest first."""
    return _select(connection, "WHERE user_name = ? ORDER BY reported_at DESC", user)


def page_of_user(connection: Connection, user: str, limit: int, skipped: int) -> list[Report]:
    """Newest first."""
    clauses = "WHERE user_name = ? ORDER BY reported_at DESC, digest LIMIT ? OFFSET ?"
    return list(_select(connection, clauses, user, limit, skipped))


def everyone(connection: Connection) -> Iterator[Report]:
    """Oldest first, read as they are asked for."""
    return (Report(*row) for row in connection.stream(f"SELECT {_COLUMNS} FROM reports ORDER BY reported_at"))


def count(connection: Connection, user: str) -> int:
    return int(connection.execute("SELECT count(*) FROM reports WHERE user_name = ?", (user,)).fetchone()[0])


def counts_since(connection: Connection, start: float) -> Reported:
    """How much mail people have lately reported, which shows how often the filter is wrong."""
    row = connection.execute(
        "SELECT count(CASE WHEN rating < ? THEN 1 END), count(CASE WHEN rating > ? THEN 1 END) "
        "FROM reports WHERE reported_at >= ?",
        (NEUTRAL, NEUTRAL, start),
    ).fetchone()
    return Reported(*row)


def counts_by_user(connection: Connection) -> dict[str, Reported]:
    rows = connection.execute(
        "SELECT user_name, count(CASE WHEN rating < ? THEN 1 END), count(CASE WHEN rating > ? THEN 1 END) "
        "FROM reports GROUP BY user_name",
        (NEUTRAL, NEUTRAL),
    )
    return {user: Reported(spam, good) for user, spam, good in rows}


def users(connection: Connection) -> list[str]:
    return [user for (user,) in connection.execute("SELECT DISTINCT user_name FROM reports")]


def users_with_older(connection: Connection, time: float) -> list[str]:
    rows = connection.execute("SELECT DISTINCT user_name FROM reports WHERE reported_at < ?", (time,))
    return [user for (user,) in rows]


def older(connection: Connection, user: str, time: float) -> list[Report]:
    return list(_select(connection, "WHERE user_name = ? AND reported_at < ?", user, time))


def beyond(connection: Connection, user: str, newest: int) -> list[Report]:
    """Those that are not among this user's `newest`."""
    surplus = max(count(connection, user) - newest, 0)
    return list(_select(connection, "WHERE user_name = ? ORDER BY reported_at LIMIT ?", user, surplus))


def add(connection: Connection, report: Report) -> None:
    connection.execute(f"INSERT INTO reports ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)", structs.astuple(report))


def remove(connection: Connection, report: Report) -> None:
    connection.execute("DELETE FROM reports WHERE user_name = ? AND digest = ?", (report.user, report.digest))


def _select(connection: Connection, clauses: str, *values: object) -> Iterator[Report]:
    return (Report(*row) for row in connection.execute(f"SELECT {_COLUMNS} FROM reports {clauses}", values))


def _export(connection: Connection, user: str) -> Iterator[Record]:
    for report in of_user(connection, user):
        yield "report", {"rating": report.rating, "at": report.reported_at, "message": report.message()}


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE reports (
                user_name TEXT NOT NULL, digest BLOB NOT NULL, rating INTEGER NOT NULL,
                reported_at REAL NOT NULL, record BLOB NOT NULL, PRIMARY KEY (user_name, digest)
            )""",
            "CREATE INDEX idx_reports_reported_at ON reports (reported_at)",
            "CREATE INDEX idx_reports_user_name_reported_at ON reports (user_name, reported_at)",
        ],
    },
    export=_export,
)
