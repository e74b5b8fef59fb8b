"""The history in figures, over any stretch of time: `since` is in it, `until` is not.

What is counted is verdicts, one for each recipient. The later entries of quarantined and held mail
are not counted again.
"""

from bisect import bisect_right
from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec import Struct

from spamguard.db.connection import Connection
from spamguard.durations import HOUR_SECONDS
from spamguard.history import spans
from spamguard.history.counts import QUARTER_SECONDS, Ledger, Matrix, Tally

MAX_BLOCKS_READ = 12  # Row by row. With the index up to date, only those at the ends are.

Step = Literal["hour", "day"]


class Counts(Struct, frozen=True, gc=False):
    accept: int = 0
    tag: int = 0
    quarantine: int = 0
    reject: int = 0
    defer: int = 0  # Not in the total, since such mail is counted when it comes again.

    @property
    def total(self) -> int:
        return self.accept + self.tag + self.quarantine + self.reject


class Overview(Struct, frozen=True):
    totals: Counts
    timeline: dict[float, Counts]  # By the start of each local hour or day, in order, empty ones included.
    scores: dict[int, Counts]  # By whole points, rounded down, in order; those that occurred.
    senders: dict[str, Counts]  # The address in From, or else the envelope's. The busiest first.
    findings: dict[str, Counts]  # By name, the commonest first.
    is_complete: bool  # If not, the index is catching up, and older mail is missing from the figures.


class Report(Struct, frozen=True):
    users: dict[str, Counts]  # The busiest first. "" has the mail that named no recipient.
    domains: dict[str, Counts]  # Likewise. "" has the logins without a domain.
    is_complete: bool


def overview(connection: Connection, since: float, until: float, step: Step, top: int = 10) -> Overview:
    tally = Tally(connection, ("quarters", "scores", "findings", "senders"))
    is_complete = _fill(connection, tally, since, until)
    quarters, counts = tally.ledgers["quarters"].summed()
    starts = _starts(since, until, step)
    periods = [starts[bisect_right(starts, quarter * QUARTER_SECONDS) - 1] for quarter in quarters]
    return Overview(
        Counts(*counts.sum(axis=0).tolist()),
        dict.fromkeys(starts, Counts()) | _by_name(*Ledger(periods, counts).summed()),
        dict(sorted(_by_name(*tally.ledgers["scores"].summed()).items())),
        _by_name(*tally.ledgers["senders"].commonest(top)),
        _by_name(*tally.ledgers["findings"].commonest(top)),
        is_complete,
    )


def report(connection: Connection, since: float, until: float) -> Report:
    tally = Tally(connection, ("users",))
    is_complete = _fill(connection, tally, since, until)
    users, counts = tally.ledgers["users"].commonest()
    domains = Ledger((user.rpartition("@")[2] if "@" in user else "" for user in users), counts)
    return Report(_by_name(users, counts), _by_name(*domains.commonest()), is_complete)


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


def _by_name(names: list[Any], counts: Matrix) -> dict[Any, Counts]:
    return dict(zip(names, map(Counts, *counts.T.tolist()), strict=True))
