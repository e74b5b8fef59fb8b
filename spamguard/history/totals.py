"""Daily totals, which outlive the history: an entry is added to its users' totals as it expires.

So each is counted exactly once, either here or in `tallies`. Days are local, and written as 2027-01-31.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.store import Record
from spamguard.history.entries import HistoryEntry, State
from spamguard.history.rows import key

KEEP_MONTHS = 13  # Besides the present one, so last month can be compared with that of a year before.
MAX_NAME_CHARACTERS = 256  # The longest address (RFC 5321 section 4.5.3.1.3).

# A recipient counts in one of the first six by their state, and in the last by their verdict.
FIGURES = ("accept", "tag", "quarantine", "reject", "defer", "undelivered", "spam")
_STATES = {
    "accept": (State.DELIVERED, State.ADVISED_GOOD),
    "tag": (State.TAGGED, State.ADVISED_SPAM),
    "quarantine": (State.HELD, State.RELEASED, State.DELETED, State.EXPIRED),
    "reject": (State.REJECTED,),
    "defer": (State.DEFERRED,),
    "undelivered": (State.REFUSED, State.WAITING, State.UNDELIVERABLE, State.GIVEN_UP),
}
COUNTED_AS = {state: figure for figure, states in _STATES.items() for state in states}
# What one recipient adds, by state and whether it is spam. Deferred spam is counted when it comes again.
FIGURES_OF_ONE = {
    (state, is_spam): (*(int(figure == own) for figure in FIGURES[:-1]), int(is_spam and own != "defer"))
    for state, own in COUNTED_AS.items()
    for is_spam in (False, True)
}

_ADD = (
    f"INSERT INTO daily_totals (day, user_name, {', '.join(FIGURES)}) VALUES (?, ?{', ?' * len(FIGURES)}) "
    "ON CONFLICT (day, user_name) DO UPDATE SET "
    + ", ".join(f"{figure} = daily_totals.{figure} + excluded.{figure}" for figure in FIGURES)
)
_SUMS = ", ".join(f"sum({figure})" for figure in FIGURES)


def add(connection: Connection, entries: Iterable[tuple[HistoryEntry, Iterable[str]]]) -> None:
    """Each entry with its recipients' users. In a transaction."""
    ones = defaultdict(list)
    for entry, users in entries:
        day = date.fromtimestamp(entry.at).isoformat()
        for user, to in zip(users, entry.recipients if entry.is_counted else (), strict=False):
            # Greylisting defers mail for any made-up name, and each would take a row.
            ones[day, "" if to.state is State.DEFERRED else user].append(FIGURES_OF_ONE[to.state, to.is_spam])
    rows = [(day, _stored(user), *map(sum, zip(*own, strict=True))) for (day, user), own in ones.items()]
    connection.executemany(_ADD, rows)


def by_user(connection: Connection, since: float, until: float) -> dict[str, list[int]]:
    return {bytes(user).decode(): sums for user, *sums in _summed(connection, "user_name", since, until)}


def by_day(connection: Connection, since: float, until: float) -> dict[date, list[int]]:
    return {date.fromisoformat(day): sums for day, *sums in _summed(connection, "day", since, until)}


def first_day(connection: Connection) -> date | None:
    """Of which anything is known, here or in the history."""
    day, at = connection.execute(
        "SELECT (SELECT min(day) FROM daily_totals), min(at) FROM history"
    ).fetchone()
    return date.fromisoformat(day) if day else date.fromtimestamp(at) if at else None


def expire(connection: Connection) -> None:
    first = date.fromtimestamp(expiry_time(connection)).replace(day=1)
    for _ in range(KEEP_MONTHS):
        first = (first - timedelta(1)).replace(day=1)
    connection.execute("DELETE FROM daily_totals WHERE day < ?", (first.isoformat(),))


def clear(connection: Connection) -> None:
    connection.execute("DELETE FROM daily_totals")


def export(connection: Connection, user: str) -> Iterator[Record]:
    query = f"SELECT day, {', '.join(FIGURES)} FROM daily_totals WHERE user_name = ? ORDER BY day"
    for row in connection.execute(query, (_stored(user),)).fetchall():
        yield "daily total", dict(zip(("day", *FIGURES), row, strict=True))


def erase(connection: Connection, user: str) -> Mapping[str, int]:
    removed = connection.execute("DELETE FROM daily_totals WHERE user_name = ?", (_stored(user),))
    return {"daily totals": removed.rowcount}


def _stored(user: str) -> bytearray:
    return key(user[-MAX_NAME_CHARACTERS:])


def _summed(connection: Connection, column: str, since: float, until: float) -> list[Any]:
    """Over the days that the stretch touches."""
    days = date.fromtimestamp(since).isoformat(), date.fromtimestamp(until - 0.001).isoformat()
    query = f"SELECT {column}, {_SUMS} FROM daily_totals WHERE day BETWEEN ? AND ? GROUP BY {column}"
    return connection.execute(query, days).fetchall()
