"""What the servers of one process share: the pipeline in force, and those who hear of each outcome."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from spamguard.home import Home
from spamguard.outcome import Outcome, Subscriber
from spamguard.pipeline import Pipeline


@dataclass(slots=True)
class Service:
    home: Home
    pipeline: Pipeline  # A reload replaces it whole. Read it once per message, to see one version throughout.
    subscribers: Sequence[Subscriber] = ()

    def publish(self, outcome: Outcome, result: str = "") -> None:
        """Once it has been carried out. `result` says in a few words what became of the message."""
        outcome.result, outcome.at = result or outcome.result, time.time()
        for subscriber in self.subscribers:
            subscriber(outcome)
