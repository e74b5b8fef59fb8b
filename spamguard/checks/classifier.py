"""The last tier: the site's model."""

from collections.abc import Sequence
from dataclasses import dataclass

from spamguard.checks.check import Case
from spamguard.classifier.model import Model
from spamguard.policy.resolve import Policy
from spamguard.verdict import Finding, Tier

CLASSIFIER = "CLASSIFIER"
_REASON = "likeness to the spam and good mail learned here"


@dataclass(frozen=True)
class ClassifierCheck:
    model: Model
    tier = Tier.CLASSIFIER
    is_idle = False

    def run(self, case: Case, policies: Sequence[Policy]) -> Sequence[Sequence[Finding]]:
        points = case.company.share(self.model.points_of, case.message)
        return [(Finding(CLASSIFIER, points, _REASON),)] * len(policies)
