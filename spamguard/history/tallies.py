"""The history in figures, over any stretch of time: `since` is in it, `until` is not.

Each recipient counts once, by what has become of their copy. For whole days, the figures include the `totals`
of what has expired.
"""

import itertools
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, time, timedelta
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamguard.db.connection import Connection
from spamguard.db.database import reading
from spamguard.durations import HOUR_SECONDS
from spamguard.history import spans, totals
from spamguard.history.entries import State, unpack
from spamguard.history.rows import users_in
from spamguard.history.totals import FIGURES, FIGURES_OF_ONE

KINDS = ("quarters", "scores", "findings", "senders", "users")
QUARTER_SECONDS = 900  # Every time zone's hours and days are made of these.
MAX_POINTS = 30  # Scores further from zero count as this far.
MAX_SENDERS = 1024  # For each span. Spam can have as many senders as messages.
MAX_LISTED_NAMES = 10  # Of senders and of findings, in an overview.
MAX_BLOCKS_READ = 12  # Row by row. With the index up to date, only those at the ends are.

_Matrix = NDArray[np.integer[Any]]  # A row for each name, and a column for each of the figures.

_STORED = np.dtype("<u4")
_ONES = np.array(list(FIGURES_OF_ONE.values()), _STORED)
_PLACES = {counted: place for place, counted in enumerate(FIGURES_OF_ONE)}  # In `_ONES`.

Step = Literal["hour", "day"]


class FigureTable:
    """The figures for each name. In arrays, as a month's report adds up 200,000 rows."""

    def __init__(self, names: Iterable[Any] = (), counts: _Matrix | None = None) -> None:
        self._places: dict[Any, int] = defaultdict(itertools.count().__next__)
        self._rows: list[NDArray[np.intp]] = []
        self._counts: list[_Matrix] = []
        self.add(names, np.zeros((0, len(FIGURES)), _STORED) if counts is None else counts)

    def add(self, names: Iterable[Any], counts: _Matrix) -> None:
        """A name may come any number of times."""
        self._rows.append(np.fromiter(map(self._places.__getitem__, names), np.intp))
        self._counts.append(counts)

    def update(self, figures: Mapping[Any, Sequence[int]]) -> None:
        self.add(figures, np.array(list(figures.values()), np.int64).reshape(-1, len(FIGURES)))

    def summed(self) -> tuple[list[Any], _Matrix]:
        rows, counts = np.concatenate(self._rows), np.concatenate(self._counts)
        sums = np.column_stack([np.bincount(rows, column) for column in counts.T])
        return list(self._places), sums.astype(np.int64)

    def commonest(self, limit: int | None = None) -> tuple[list[Any], _Matrix]:
        names, counts = self.summed()
        order = np.argsort(-counts[:, :-1].sum(axis=1), kind="stable")[:limit]
        return [names[place] for place in order.tolist()], counts[order]


class Tally:
    """A table for each of these kinds of name."""

    def __init__(self, connection: Connection, kinds: Sequence[str] = KINDS) -> None:
        self._connection = connection
        self.tables = {kind: FigureTable() for kind in kinds}

    def add_rows(self, span: range, since: float = -math.inf, until: float = math.inf) -> None:
        rows = self._connection.execute(
            # The plus keeps the planner from the index of times.
            "SELECT senders, recipients, entry FROM history "
            "WHERE id >= ? AND id < ? AND +at >= ? AND +at < ?",
            (span.start, span.stop, since, until),
        )
        occurrences = _occurrences(rows.fetchall())
        for kind, table in self.tables.items():
            table.add(
                [name for name, _ in occurrences[kind]], _ONES[[place for _, place in occurrences[kind]]]
            )

    def add_stored(self, span: range) -> bool:
        """Says whether there was a tally to add."""
        rows = self._connection.execute(
            f"SELECT {', '.join(self.tables)} FROM history_tallies WHERE start_id = ? AND stop_id = ?",
            (span.start, span.stop),
        ).fetchall()
        for row in rows:
            for table, packed in zip(self.tables.values(), row, strict=True):
                names, counts = msgspec.msgpack.decode(packed)
                table.add(names, np.frombuffer(counts, _STORED).reshape(-1, len(FIGURES)))
        return bool(rows)

    def packed(self) -> dict[str, bytes]:
        columns = {}
        for kind, table in self.tables.items():
            names, counts = table.commonest(MAX_SENDERS) if kind == "senders" else table.summed()
            columns[kind] = msgspec.msgpack.encode((names, counts.astype(_STORED).tobytes()))
        return columns


def _occurrences(rows: Iterable[tuple[bytes, bytes, bytes]]) -> dict[str, list[tuple[Any, int]]]:
    """For each kind, a name and a place in `_ONES` for each time that it counts."""
    occurrences: dict[str, list[tuple[Any, int]]] = {kind: [] for kind in KINDS}
    quarters, scores, findings, senders, users = occurrences.values()
    for sender_keys, recipient_keys, packed in rows:
        entry = unpack(packed)
        if not entry.is_counted:
            continue
        *_, envelope_sender, author, _ = sender_keys.decode().split("\n")
        for user, to in zip(users_in(recipient_keys, entry), entry.recipients, strict=True):
            place = _PLACES[to.state, to.is_spam]
            quarters.append((int(entry.at // QUARTER_SECONDS), place))
            # Deferred mail comes again, so it counts only in the totals and the timeline.
            if to.state is not State.DEFERRED and to.score is not None:
                scores.append((math.floor(max(-MAX_POINTS, min(MAX_POINTS, to.score))), place))
                senders.append((author or envelope_sender, place))
                findings += {(finding.name, place) for finding in to.findings}
                users.append((user, place))
    return occurrences


class Counts(Struct, frozen=True, gc=False):
    """As `totals.FIGURES`."""

    accept: int = 0
    tag: int = 0
    quarantine: int = 0  # However it has ended.
    reject: int = 0
    defer: int = 0  # Not in the total, since such mail is counted when it comes again.
    undelivered: int = 0  # The next hop has not taken it.
    spam: int = 0  # Of the total, those with the verdict tag, quarantine or reject, in shadow mode too.

    @property
    def total(self) -> int:
        return self.accept + self.tag + self.quarantine + self.reject + self.undelivered

    @property
    def parts(self) -> dict[str, int]:
        """Those that do not overlap, for a chart."""
        return {name: getattr(self, name) for name in FIGURES[:-1]}


class Overview(Struct, frozen=True):
    totals: Counts
    timeline: dict[float, Counts]  # By the start of each local hour or day, in order, empty ones included.
    scores: dict[int, Counts]  # By whole points, rounded down, in order; those that occurred.
    senders: dict[str, Counts]  # The address in From, or else the envelope's. The busiest first.
    findings: dict[str, Counts]  # By name, the commonest first.
    is_complete: bool  # If not, the index is catching up, and older mail is missing from the figures.


class Breakdown(Struct, frozen=True):
    users: dict[str, Counts]  # The busiest first. "" has the mail that named no recipient.
    domains: dict[str, Counts]  # Likewise. "" has the logins without a domain.
    is_complete: bool


def overview(connection: Connection, since: float, until: float, step: Step) -> Overview:
    tally = Tally(connection, ("quarters", "scores", "findings", "senders"))
    with reading(connection):  # Or what expires meanwhile would count twice.
        is_complete = _fill(connection, tally, since, until)
        expired = totals.by_day(connection, since, until) if step == "day" else {}
    tally.tables["quarters"].update(
        {
            int(datetime.combine(day, time()).timestamp() // QUARTER_SECONDS): sums
            for day, sums in expired.items()
        }
    )
    quarters, counts = tally.tables["quarters"].summed()
    starts = _starts(since, until, step)
    periods = [starts[bisect_right(starts, quarter * QUARTER_SECONDS) - 1] for quarter in quarters]
    return Overview(
        Counts(*counts.sum(axis=0).tolist()),
        dict.fromkeys(starts, Counts()) | _by_name(*FigureTable(periods, counts).summed()),
        dict(sorted(_by_name(*tally.tables["scores"].summed()).items())),
        _by_name(*tally.tables["senders"].commonest(MAX_LISTED_NAMES)),
        _by_name(*tally.tables["findings"].commonest(MAX_LISTED_NAMES)),
        is_complete,
    )


def report(connection: Connection, since: float, until: float) -> Breakdown:
    """For whole days."""
    tally = Tally(connection, ("users",))
    with reading(connection):
        is_complete = _fill(connection, tally, since, until)
        tally.tables["users"].update(totals.by_user(connection, since, until))
    users, counts = tally.tables["users"].commonest()
    domains = FigureTable((user.rpartition("@")[2] if "@" in user else "" for user in users), counts)
    return Breakdown(_by_name(users, counts), _by_name(*domains.commonest()), is_complete)


def _fill(connection: Connection, tally: Tally, since: float, until: float) -> bool:
    """From whole volumes where it can, else from whole blocks, else from rows. Says whether that was all."""
    rows = connection.execute("SELECT start_id, stop_id, earliest, latest FROM history_tallies")
    times = {range(start, stop): (earliest, latest) for start, stop, earliest, latest in rows}

    def settle(span: range) -> bool:
        if span not in times:
            return False
        earliest, latest = times[span]
        if latest < since or until <= earliest:
            return True
        return since <= earliest and latest < until and tally.add_stored(span)

    ids = spans.ids_in_use(connection)
    unsettled = [
        block
        for volume in spans.covering(ids, spans.VOLUME_ROWS)
        if not settle(volume)
        for block in spans.covering(spans.overlap(volume, ids), spans.BLOCK_ROWS)
        if not settle(block)
    ]
    for block in unsettled[:MAX_BLOCKS_READ]:
        tally.add_rows(block, since, until)
    return len(unsettled) <= MAX_BLOCKS_READ


def _starts(since: float, until: float, step: Step) -> list[float]:
    """Of the local hours or days that the stretch touches. Not every day has 24 hours."""
    first = datetime.fromtimestamp(since).replace(minute=0, second=0, microsecond=0)
    starts: list[float] = []
    while True:
        if step == "hour":
            start = first.timestamp() + len(starts) * HOUR_SECONDS
        else:
            start = (first.replace(hour=0) + timedelta(days=len(starts))).timestamp()
        if start >= until:
            return starts
        starts.append(start)


def _by_name(names: list[Any], counts: _Matrix) -> dict[Any, Counts]:
    return dict(zip(names, map(Counts, *counts.T.tolist()), strict=True))
