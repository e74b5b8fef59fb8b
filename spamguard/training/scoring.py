"""The score of a stored example, by those of a scan's checks that need only its parsed record."""

import math
from collections.abc import Iterable, Iterator

from spamguard.batches import in_batches
from spamguard.checks.check import Batch, Judgement, Scan
from spamguard.checks.classifier import ClassifierCheck
from spamguard.checks.phishing import PhishingCheck, SenderCheck
from spamguard.classifier.model import LINE_POINTS, Model
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Envelope
from spamguard.message.record import Message
from spamguard.pipeline.decision import decide
from spamguard.settings import Settings
from spamguard.verdict import Policy, Summary

_DEFAULTS = Settings()
_ONLY_TAGGING = Policy(LINE_POINTS, math.inf, math.inf, owners=())


def scored(
    model: Model, messages: Iterable[Message], settings: Settings = _DEFAULTS, policy: Policy = _ONLY_TAGGING
) -> Iterator[tuple[Message, float]]:
    """Each with its score. A record lacks the markup, so some signs of phishing cannot be seen in it."""
    checks = (ClassifierCheck(settings, model), SenderCheck(settings, model), PhishingCheck(settings, model))
    needed = [check for check in checks if check.is_needed(Snapshots())]
    envelope = Envelope(recipients=(policy.user,) if policy.user else ())
    for batch in in_batches(messages):
        together = Batch(batch)
        for message in batch:
            scan, judgement = Scan(envelope=envelope, message=message, batch=together), Judgement(policy)
            for check in needed:
                for findings in check.message(scan, [judgement]):
                    judgement.add(findings, check.tier)
            yield message, decide(judgement, Summary(), "").score
