"""The daemon's counters and signs of life, in memory that all its processes share.

Each process writes only the row of its seat, so there is no lock. A row outlives the process, whose
replacement counts on, so no total ever falls. Nothing here touches a file or the database.
"""

import mmap
import time
from bisect import bisect_left
from collections.abc import Sequence
from itertools import count

from spamguard.verdict import NO_MODEL, Action, Verdict

STALLED_SECONDS = 5.0  # Ten missed beats: longer than any one message keeps an event loop.

DOORS = ("smtp", "milter", "spamd")
OUTCOMES = ("passed", "quarantined", "rejected", "refused", "deferred")  # All but the first as in the log.
SCORE_BOUNDS = (-20.0, -10.0, -5.0, 0.0, 2.5, 5.0, 7.5, 10.0, 15.0, 20.0, 30.0, float("inf"))

# The columns of a row.
_column = count().__next__
MESSAGES = {door: {outcome: _column() for outcome in OUTCOMES} for door in DOORS}
BYTES = {door: _column() for door in DOORS}
ACTIONS = {action: _column() for action in Action}
SCORES = [_column() for _ in SCORE_BOUNDS]
WITHOUT_MODEL, FAILED_SCANS, CPU_SECONDS = _column(), _column(), _column()
BEAT_AT, DATABASE_READ_AT = _column(), _column()  # By the monotonic clock, which all processes share.
STARTED_AT, LOST_WORKERS, PROBLEMS = _column(), _column(), _column()  # The supervisor's.
_WIDTH = _column()
_CELL_BYTES = 8


class Board:
    def __init__(self) -> None:
        """Each process has one, which stays blank outside a daemon."""
        self.open(workers=0, has_console=False)

    def open(self, workers: int, has_console: bool) -> None:
        """In the supervisor, before it forks. Seats go to the workers, then the console, then to itself."""
        self.workers = range(workers)
        self.console = range(workers, workers + has_console)
        self.is_counting = has_console  # Without one, nobody could read the counts.
        cells = memoryview(mmap.mmap(-1, (self.console.stop + 1) * _WIDTH * _CELL_BYTES)).cast("d")
        self._rows = [cells[start : start + _WIDTH] for start in range(0, len(cells), _WIDTH)]
        for row in self._rows:
            row[DATABASE_READ_AT] = time.monotonic()
        self.take(self.console.stop)
        self.own[STARTED_AT] = time.time()

    def take(self, seat: int) -> None:
        self.own = self._rows[seat]
        self._earlier_cpu_seconds = self.own[CPU_SECONDS]

    def vacate(self, seat: int) -> None:
        """In the supervisor, once the seat's process is dead."""
        self._rows[seat][BEAT_AT] = 0

    def count(self, door: str, size: int, verdicts: Sequence[Verdict], outcome: str) -> None:
        row, columns = self.own, MESSAGES[door]
        row[columns.get(outcome.partition(":")[0], columns["passed"])] += 1
        row[BYTES[door]] += size
        for verdict in verdicts:
            row[ACTIONS[verdict.action]] += 1
            row[SCORES[bisect_left(SCORE_BOUNDS, verdict.score)]] += 1
        if verdicts and (reason := verdicts[0].unscanned):
            row[WITHOUT_MODEL if reason == NO_MODEL else FAILED_SCANS] += 1

    def beat(self) -> None:
        """From the event loop, once the doors are open, so it shows that they are being served."""
        self.own[BEAT_AT] = time.monotonic()
        self.own[CPU_SECONDS] = self._earlier_cpu_seconds + time.process_time()

    def total(self, column: int, seats: range | None = None) -> float:
        return sum(self._rows[seat][column] for seat in (range(len(self._rows)) if seats is None else seats))

    def responsive(self, seats: range) -> int:
        return sum(1 for seat in seats if self._rows[seat][BEAT_AT] and not self.has_stalled(seat))

    def has_stalled(self, seat: int) -> bool:
        """One that is still starting has not."""
        return 0 < self._rows[seat][BEAT_AT] < time.monotonic() - STALLED_SECONDS

    def database_lag(self) -> float:
        """Seconds since the process that is furthest behind last looked at the database."""
        looks = [self._rows[seat][DATABASE_READ_AT] for seat in self.workers or self.console]
        return time.monotonic() - min(looks) if looks else 0


board = Board()
