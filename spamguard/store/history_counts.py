"""Counting the verdicts in a span of the history: from its rows, or from what `history_index` stored."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from spamguard.store.connection import Connection
from spamguard.store.history import unpack
from spamguard.verdict import Action

KINDS = ("quarters", "scores", "findings", "senders", "users")
QUARTER_SECONDS = 900  # Every time zone's hours and days are made of these.
MAX_POINTS = 30  # Scores further from zero count as this far.
MAX_SENDERS = 1024  # For each span. Spam can have as many senders as messages.


class Tally:
    """For each kind of name and each action, the number of verdicts under each name."""

    def __init__(self, connection: Connection, kinds: Sequence[str] = KINDS) -> None:
        self._connection = connection
        self._kinds = kinds
        self.counts: dict[str, dict[str, Counter[Any]]] = {
            kind: {action: Counter() for action in Action} for kind in KINDS
        }

    def add_rows(self, span: range, since: float = -math.inf, until: float = math.inf) -> None:
        quarters, scores, findings, senders, users = self.counts.values()
        rows = self._connection.execute(
            # The plus keeps the planner from the index of times.
            "SELECT senders, recipients, entry FROM history "
            "WHERE id >= ? AND id < ? AND +at >= ? AND +at < ?",
            (span.start, span.stop, since, until),
        )
        for sender_keys, recipient_keys, packed in rows.fetchall():
            entry = unpack(packed)
            if not entry.is_arrival:
                continue
            *_, envelope_sender, author, _ = sender_keys.decode().split("\n")
            for to in entry.recipients:
                if to.action and to.score is not None:
                    quarters[to.action][int(entry.at // QUARTER_SECONDS)] += 1
                    scores[to.action][math.floor(max(-MAX_POINTS, min(MAX_POINTS, to.score)))] += 1
                    senders[to.action][author or envelope_sender] += 1
                    for name in {finding.name for finding in to.findings}:
                        findings[to.action][name] += 1
            for line in recipient_keys.decode().split("\n"):
                user, _, action = line.rpartition("\t")
                if action in users:
                    users[action][user] += 1

    def add_stored(self, span: range) -> bool:
        """Says whether there was a tally to add."""
        rows = self._connection.execute(
            f"SELECT {', '.join(self._kinds)} FROM history_tallies WHERE start_id = ? AND stop_id = ?",
            (span.start, span.stop),
        ).fetchall()
        for row in rows:
            for kind, packed in zip(self._kinds, row, strict=True):
                for action, counts in msgspec.msgpack.decode(packed).items():
                    self.counts[kind][action].update(counts)
        return bool(rows)

    def commonest(self, kind: str, limit: int) -> list[Any]:
        totals: Counter[Any] = Counter()
        for counts in self.counts[kind].values():
            totals.update(counts)
        return [name for name, _ in totals.most_common(limit)]

    def packed(self) -> list[bytes]:
        """A column for each of KINDS."""
        busiest = self.commonest("senders", MAX_SENDERS)
        senders = {
            action: {name: counts[name] for name in busiest if name in counts}
            for action, counts in self.counts["senders"].items()
        }
        return [msgspec.msgpack.encode(senders if kind == "senders" else self.counts[kind]) for kind in KINDS]
