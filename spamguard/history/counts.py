"""Counting the verdicts in a span of the history: from its rows, or from what `index` stored."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamguard.db.connection import Connection
from spamguard.history.entries import unpack
from spamguard.verdict import FINAL_ACTIONS, Action

KINDS = ("quarters", "scores", "findings", "senders", "users")
QUARTER_SECONDS = 900  # Every time zone's hours and days are made of these.
MAX_POINTS = 30  # Scores further from zero count as this far.
MAX_SENDERS = 1024  # For each span. Spam can have as many senders as messages.

Matrix = NDArray[np.integer[Any]]  # A row for each name, and a column for each action.

_STORED = np.dtype("<u4")
_COLUMNS = {action.value: column for column, action in enumerate(Action)}


class Ledger:
    """Numbers of verdicts by name and action. In arrays, as a month's report adds up 200,000 rows."""

    def __init__(self, names: Iterable[Any] = (), counts: Matrix | None = None) -> None:
        self._places: dict[Any, int] = defaultdict(itertools.count().__next__)
        self._rows: list[NDArray[np.intp]] = []
        self._counts: list[Matrix] = []
        self.add(names, np.zeros((0, len(Action)), _STORED) if counts is None else counts)

    def add(self, names: Iterable[Any], counts: Matrix) -> None:
        """A name may come any number of times."""
        self._rows.append(np.fromiter(map(self._places.__getitem__, names), np.intp))
        self._counts.append(counts)

    def summed(self) -> tuple[list[Any], Matrix]:
        rows, counts = np.concatenate(self._rows), np.concatenate(self._counts)
        sums = np.column_stack([np.bincount(rows, column) for column in counts.T])
        return list(self._places), sums.astype(np.int64)

    def commonest(self, limit: int | None = None) -> tuple[list[Any], Matrix]:
        names, counts = self.summed()
        order = np.argsort(-counts.sum(axis=1), kind="stable")[:limit]
        return [names[place] for place in order.tolist()], counts[order]


class Tally:
    """A ledger for each of these kinds of name."""

    def __init__(self, connection: Connection, kinds: Sequence[str] = KINDS) -> None:
        self._connection = connection
        self.ledgers = {kind: Ledger() for kind in kinds}

    def add_rows(self, span: range, since: float = -math.inf, until: float = math.inf) -> None:
        rows = self._connection.execute(
            # The plus keeps the planner from the index of times.
            "SELECT senders, recipients, entry FROM history "
            "WHERE id >= ? AND id < ? AND +at >= ? AND +at < ?",
            (span.start, span.stop, since, until),
        )
        marks = _marks(rows.fetchall())
        for kind, ledger in self.ledgers.items():
            ones = np.eye(len(Action), dtype=_STORED)[[_COLUMNS[action] for _, action in marks[kind]]]
            ledger.add([name for name, _ in marks[kind]], ones)

    def add_stored(self, span: range) -> bool:
        """Says whether there was a tally to add."""
        rows = self._connection.execute(
            f"SELECT {', '.join(self.ledgers)} FROM history_tallies WHERE start_id = ? AND stop_id = ?",
            (span.start, span.stop),
        ).fetchall()
        for row in rows:
            for ledger, packed in zip(self.ledgers.values(), row, strict=True):
                names, counts = msgspec.msgpack.decode(packed)
                if names:
                    stored = np.frombuffer(counts, _STORED).reshape(len(names), -1)
                    # A tally from before mail could be deferred has no column for that.
                    ledger.add(names, np.pad(stored, ((0, 0), (0, len(Action) - stored.shape[1]))))
        return bool(rows)

    def packed(self) -> dict[str, bytes]:
        columns = {}
        for kind, ledger in self.ledgers.items():
            names, counts = ledger.commonest(MAX_SENDERS) if kind == "senders" else ledger.summed()
            columns[kind] = msgspec.msgpack.encode((names, counts.astype(_STORED).tobytes()))
        return columns


def _marks(rows: Iterable[tuple[bytes, bytes, bytes]]) -> dict[str, list[tuple[Any, str]]]:
    """For each kind, a name and an action for each time that it counts."""
    marks: dict[str, list[tuple[Any, str]]] = {kind: [] for kind in KINDS}
    quarters, scores, findings, senders, users = marks.values()
    for sender_keys, recipient_keys, packed in rows:
        entry = unpack(packed)
        if not entry.is_arrival:
            continue
        *_, envelope_sender, author, _ = sender_keys.decode().split("\n")
        for to in entry.recipients:
            if to.action:
                quarters.append((int(entry.at // QUARTER_SECONDS), to.action))
            # Deferred mail comes again, so it counts only in the totals and the timeline.
            if to.action in FINAL_ACTIONS and to.score is not None:
                scores.append((math.floor(max(-MAX_POINTS, min(MAX_POINTS, to.score))), to.action))
                senders.append((author or envelope_sender, to.action))
                findings += {(finding.name, to.action) for finding in to.findings}
        for line in recipient_keys.decode().split("\n"):
            user, _, action = line.rpartition("\t")
            if action in FINAL_ACTIONS:
                users.append((user, action))
    return marks
