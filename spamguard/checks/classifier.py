"""The points that the models give for a message's text and making."""

from collections.abc import Sequence

from spamguard.checks.check import Check, Found, Judgement, OnFailure, Scan, Title
from spamguard.db.revisions import Snapshots
from spamguard.verdict import Finding, Tier

CLASSIFIER = "CLASSIFIER"

_REASONS = {False: "likeness to the spam and good mail learned here", True: "likeness to spam in general"}


class ClassifierCheck(Check):
    tier = Tier.CLASSIFIER
    on_failure = OnFailure.PASS_UNSCANNED
    titles = (Title("CLASSIFIER", "Likeness to known spam", "与已知垃圾邮件的相似度"),)

    def is_needed(self, stored: Snapshots) -> bool:
        return self.model is not None

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        assert self.model
        points = scan.batch.share(self.model.points_of, scan.message)
        return [(Finding(CLASSIFIER, points, _REASONS[self.model.is_starter]),)] * len(judgements)
