"""The time by which stored data expires: the system's, less any jump ahead that is not yet believed.

The database remembers when the clock was last read. A long gap since then may be a machine that was off, or a
clock that is wrong. Nothing tells the two apart, and only keeping too much can be undone. So the gap does not
count until the clock has stood by it for a while, or the postmaster has.
"""

import time
from typing import NamedTuple

from spamguard.db.connection import Connection
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS

MAX_GAP_SECONDS = 8 * DAY_SECONDS  # Leaves room for a site whose upkeep runs only weekly.
MAX_DOUBT_SECONDS = 30 * DAY_SECONDS  # A shorter jump is doubted for its own length.
_NOTE_SECONDS = HOUR_SECONDS  # Workers read the clock all the time, and need not write as often.


class ClockReading(NamedTuple):
    read_at: float
    doubted_seconds: float = 0.0
    doubted_until: float = 0.0

    @property
    def believed(self) -> float:
        return self.read_at - self.doubted_seconds

    @property
    def doubt(self) -> str:
        """For the postmaster. Empty if there is none."""
        if not self.doubted_seconds:
            return ""
        days = self.doubted_seconds / DAY_SECONDS
        until = time.strftime("%Y-%m-%d", time.localtime(self.doubted_until))
        return (
            f"it has jumped {days:,.0f} days ahead, or nothing ran for so long, and expiry leaves them out "
            f"until {until}; correct the clock, or if it is right run `spamguard maintain --trust-clock`"
        )

    def followed_by(self, now: float) -> "ClockReading":
        step, doubted, until = now - self.read_at, self.doubted_seconds, self.doubted_until
        if step > MAX_GAP_SECONDS:
            doubted += step
            until = now + min(doubted, MAX_DOUBT_SECONDS)
        elif step < 0:  # It is being put right, perhaps only in part.
            doubted, until = doubted + step, until + step
        is_in_doubt = doubted > MAX_GAP_SECONDS and now < until
        return ClockReading(now, doubted, until) if is_in_doubt else ClockReading(now)


def expiry_time(connection: Connection) -> float:
    """What stands for `time.time()` wherever something is deleted for its age."""
    last = _last(connection)
    reading = last.followed_by(time.time())
    if abs(reading.read_at - last.read_at) > _NOTE_SECONDS:
        _note(connection, reading)
    return reading.believed


def read(connection: Connection) -> ClockReading:
    """Changes nothing."""
    return _last(connection).followed_by(time.time())


def trust(connection: Connection) -> None:
    """The system's clock is right."""
    _note(connection, ClockReading(time.time()))


def _last(connection: Connection) -> ClockReading:
    rows = connection.execute("SELECT read_at, doubted_seconds, doubted_until FROM clock").fetchall()
    return ClockReading(*rows[0])


def _note(connection: Connection, reading: ClockReading) -> None:
    connection.execute("UPDATE clock SET read_at = ?, doubted_seconds = ?, doubted_until = ?", reading)


STORE = Store(
    migrations={
        7: [
            """CREATE TABLE clock (
                id INTEGER PRIMARY KEY, read_at REAL NOT NULL, doubted_seconds REAL NOT NULL,
                doubted_until REAL NOT NULL
            )""",
            "INSERT INTO clock (id, read_at, doubted_seconds, doubted_until) VALUES (1, 0, 0, 0)",
            trust,
        ]
    },
    transient=["clock"],
)
