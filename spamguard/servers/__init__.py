"""The ways in which mail reaches the pipeline. A server translates a protocol, and chooses nothing.

The servers are smtp, milter, spamd and pipe. Here is what they share: the pipeline, and the connections and
memory for messages, of which no stranger gets all.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Protocol

from spamguard.home import Home
from spamguard.outcome import Outcome, Subscriber
from spamguard.pipeline import Pipeline

SMALL_MESSAGE_BYTES = 2**20  # There is always room for one, so large uploads cannot hold up most mail.
# Room for all messages together, and for those of one stranger, in multiples of max_message_bytes.
ROOM_FOR_ALL, ROOM_FOR_A_STRANGER = 4, 2
# With all connections taken, a client that keeps us waiting for longer gives way to a new one.
STALLED_SECONDS = 0.5


@dataclass(slots=True)
class Service:
    """What the servers of one process share: the pipeline in force, and those who hear of each outcome."""

    home: Home
    pipeline: Pipeline  # A reload replaces it whole. Read it once per message, to see one version throughout.
    subscribers: Sequence[Subscriber] = ()
    record: Subscriber = lambda _: None  # In the history alone, for what is no message.
    refused_reports: Counter[str] = field(default_factory=Counter)  # By reason, until the supervisor is told.

    def publish(self, outcome: Outcome, result: str = "") -> None:
        """Once it has been carried out. `result` says in a few words what became of the message."""
        outcome.result, outcome.at = result or outcome.result, time.time()
        for subscriber in self.subscribers:
            subscriber(outcome)


class Occupant(Protocol):
    @property
    def awaited_since(self) -> float:
        """By the event loop's clock. Infinite while it is the one that waits, and once it is leaving."""

    def give_way(self) -> None: ...


def makes_room(occupants: Iterable[Occupant], now: float) -> bool:
    """Whether one could be sent away, so that slow and idle clients cannot shut others out."""
    slowest = min(occupants, key=attrgetter("awaited_since"))
    if is_stalled := slowest.awaited_since < now - STALLED_SECONDS:
        slowest.give_way()
    return is_stalled


@dataclass(eq=False, slots=True)
class Share:
    """What one connection takes."""

    stranger: bytes = b""  # Its network or its account, if it is not trusted.
    message_bytes: int = 0


class Capacity:
    def __init__(self) -> None:
        self.shares: set[Share] = set()

    def admits_stranger(self, share: Share, stranger: bytes, max_connections: int) -> bool:
        share.stranger = stranger
        self.shares.add(share)
        return len(self._of(stranger)) <= max_connections

    def grants(self, share: Share, message_bytes: int, max_message_bytes: int) -> bool:
        """Whether the connection may keep so much. If not, it must let go of it."""
        share.message_bytes = message_bytes
        if message_bytes <= SMALL_MESSAGE_BYTES:
            return True
        self.shares.add(share)
        own = self._of(share.stranger) if share.stranger else []
        for shares, room in ((self.shares, ROOM_FOR_ALL), (own, ROOM_FOR_A_STRANGER)):
            if sum(other.message_bytes for other in shares) > room * max_message_bytes:
                share.message_bytes = 0
                return False
        return True

    def _of(self, stranger: bytes) -> list[Share]:
        return [share for share in self.shares if share.stranger == stranger]
