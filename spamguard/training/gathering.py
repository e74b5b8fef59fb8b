"""Turning stored mail into examples: parsed, dated, and each message once."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz

from spamguard.classifier.examples import Example
from spamguard.mailboxes import StoredMail
from spamguard.message.parse import read_example
from spamguard.message.record import Message, digest
from spamguard.settings import Settings


@dataclass
class Gathered:
    examples: dict[bytes, Example] = field(default_factory=dict)
    duplicates: int = 0
    disputed: int = 0  # Given both as good mail and as spam.

    def merge_into(self, known: dict[bytes, Example]) -> dict[bytes, Example]:
        """Add the new examples and relabel those that have been moved. Returns both."""
        changes = {}
        for key, example in self.examples.items():
            if key not in known or known[key].is_spam != example.is_spam:
                example.received_at = known.get(key, example).received_at
                known[key] = changes[key] = example
        return changes


def gather(labelled: Iterable[tuple[StoredMail, bool]], settings: Settings) -> Gathered:
    """A message that is given both labels counts as good: that mistake costs less."""
    gathered = Gathered()
    now = received_at = time.time()
    for mail, is_spam in labelled:
        message = read_example(mail.raw, settings)
        key = digest(message)
        # A message that tells no time stays next to the one before it.
        received_at = min(_time_in_header(message) or mail.received_at or received_at, now)
        earlier = gathered.examples.get(key)
        if earlier is None:
            gathered.examples[key] = Example.of(message, is_spam, mail.source, received_at)
        elif earlier.is_spam == is_spam:
            gathered.duplicates += 1
        else:
            gathered.disputed += 1
            earlier.is_spam = False
    return gathered


def _time_in_header(message: Message) -> float | None:
    """The site's own Received line survives copying between mailboxes, and a spammer cannot forge it."""
    stamps = [line.rpartition(";")[2] for line in message.headers.get("received", "").split("\n", 2)[:2]]
    for stamp in (*stamps, message.headers.get("date", "")):
        try:
            if parts := parsedate_tz(stamp):
                return float(mktime_tz(parts))
        except (ValueError, OverflowError):
            continue
    return None
