"""The points that the site's model gives."""

from collections.abc import Sequence

from spamguard.checks.check import Check, Found, Judgement, OnFailure, Scan, Title
from spamguard.db.revisions import Snapshots
from spamguard.verdict import Finding, Tier

CLASSIFIER = "CLASSIFIER"

_REASON = "likeness to the spam and good mail learned here"


class ClassifierCheck(Check):
    tier = Tier.CLASSIFIER
    on_failure = OnFailure.PASS_UNSCANNED
    titles = (Title("CLASSIFIER", "Likeness to the mail learned here", "与本站已学习邮件的相似度"),)

    def is_needed(self, stored: Snapshots) -> bool:
        return self.model is not None

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        assert self.model
        points = scan.batch.share(self.model.points_of, scan.message)
        return [(Finding(CLASSIFIER, points, _REASON),)] * len(judgements)
