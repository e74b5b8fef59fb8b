"""The daemon's counters and signs of life, in memory that all its processes share.

Each process writes only the row of its slot, so there is no lock. A row outlives the process, whose
replacement counts on, so no total ever falls. Nothing here touches a file or the database.
"""

import mmap
import time
from bisect import bisect_left
from itertools import count

from spamguard.outcome import Outcome
from spamguard.verdict import NO_MODEL, Action

STALLED_SECONDS = 5.0  # Ten missed beats: longer than any one message keeps an event loop.

SERVERS = ("smtp", "milter", "spamd")
OUTCOMES = ("passed", "quarantined", "rejected", "refused", "deferred")  # All but the first as in the log.
SCORE_BOUNDS = (-20.0, -10.0, -5.0, 0.0, 2.5, 5.0, 7.5, 10.0, 15.0, 20.0, 30.0, float("inf"))

# The columns of a row.
_column = count().__next__
MESSAGES = {server: {outcome: _column() for outcome in OUTCOMES} for server in SERVERS}
BYTES = {server: _column() for server in SERVERS}
ACTIONS = {action: _column() for action in Action}
SCORES = [_column() for _ in SCORE_BOUNDS]
WITHOUT_MODEL, FAILED_SCANS, CPU_SECONDS = _column(), _column(), _column()
BEAT_AT, DATABASE_READ_AT = _column(), _column()  # By the monotonic clock, which all processes share.
PULSES = _column()  # Of the event loop, also while it starts and stops.
STARTED_AT, LOST_WORKERS, PROBLEMS = _column(), _column(), _column()  # The supervisor's.
_WIDTH = _column()
_CELL_BYTES = 8


class Counters:
    def __init__(self) -> None:
        """Each process has one, which stays blank outside a daemon."""
        self.open(workers=0, has_console=False)

    def open(self, workers: int, has_console: bool) -> None:
        """In the supervisor, before it forks. Slots go to the workers, then the console, then to itself."""
        self.workers = range(workers)
        self.console = range(workers, workers + has_console)
        self.is_counting = has_console  # Without one, nobody could read the counts.
        cells = memoryview(mmap.mmap(-1, (self.console.stop + 1) * _WIDTH * _CELL_BYTES)).cast("d")
        self._rows = [cells[start : start + _WIDTH] for start in range(0, len(cells), _WIDTH)]
        for row in self._rows:
            row[DATABASE_READ_AT] = time.monotonic()
        self.take(self.console.stop)
        self.own[STARTED_AT] = time.time()

    def take(self, slot: int) -> None:
        self.own = self._rows[slot]
        self._earlier_cpu_seconds = self.own[CPU_SECONDS]

    def vacate(self, slot: int) -> None:
        """In the supervisor, once the slot's process is dead."""
        self._rows[slot][BEAT_AT] = 0

    def count(self, outcome: Outcome) -> None:
        if not (self.is_counting and outcome.is_arrival):
            return
        row, columns, verdicts = self.own, MESSAGES[outcome.server], outcome.verdicts
        row[columns.get(outcome.result.partition(":")[0], columns["passed"])] += 1
        row[BYTES[outcome.server]] += outcome.size
        for verdict in verdicts:
            row[ACTIONS[verdict.action]] += 1
            row[SCORES[bisect_left(SCORE_BOUNDS, verdict.score)]] += 1
        if verdicts and (reason := verdicts[0].unscanned):
            row[WITHOUT_MODEL if reason == NO_MODEL else FAILED_SCANS] += 1

    def beat(self) -> None:
        """From the event loop, once the servers have started, so it shows that they are being served."""
        self.own[BEAT_AT] = time.monotonic()
        self.own[CPU_SECONDS] = self._earlier_cpu_seconds + time.process_time()

    def total(self, column: int, slots: range | None = None) -> float:
        return sum(self._rows[slot][column] for slot in (range(len(self._rows)) if slots is None else slots))

    def responsive(self, slots: range) -> int:
        return sum(1 for slot in slots if self._rows[slot][BEAT_AT] and not self.has_stalled(slot))

    def has_stalled(self, slot: int) -> bool:
        """One that is still starting has not."""
        return 0 < self._rows[slot][BEAT_AT] < time.monotonic() - STALLED_SECONDS

    def database_lag(self) -> float:
        """Seconds since the process that is furthest behind last looked at the database."""
        looks = [self._rows[slot][DATABASE_READ_AT] for slot in self.workers or self.console]
        return time.monotonic() - min(looks) if looks else 0


counters = Counters()
