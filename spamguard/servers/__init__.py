"""The ways in which mail reaches the pipeline. A server translates a protocol, and chooses nothing.

The servers are smtp, milter, spamd and pipe. The milter and spamd share listener and client, and all that
listen share capacity.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from spamguard.home import Home
from spamguard.outcome import Outcome, Subscriber
from spamguard.pipeline import Pipeline


@dataclass(slots=True)
class Service:
    """What the servers of one process share: the pipeline in force, and those who hear of each outcome."""

    home: Home
    pipeline: Pipeline  # A reload replaces it whole. Read it once per message, to see one version throughout.
    subscribers: Sequence[Subscriber] = ()

    def publish(self, outcome: Outcome, result: str = "") -> None:
        """Once it has been carried out. `result` says in a few words what became of the message."""
        outcome.result, outcome.at = result or outcome.result, time.time()
        for subscriber in self.subscribers:
            subscriber(outcome)
