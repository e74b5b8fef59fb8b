"""One policy's findings, gathered check by check until they make a verdict."""

from collections.abc import Sequence

from spamguard.policy.resolve import Policy
from spamguard.verdict import CLEARLY_UNDER, Action, Finding, Summary, Tier, Verdict


class Judgement:
    __slots__ = ("_demand", "_demanded_by", "_others", "findings", "is_settled", "policy", "score")

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.is_settled = False  # No later check could change the action.
        self.score = 0.0
        self.findings: list[Finding] = []
        self._demand: Action | None = None
        self._demanded_by = Tier.CLASSIFIER
        self._others: dict[Tier, float] = {}  # The points of each tier but the classifier.

    def add(self, findings: Sequence[Finding], tier: Tier) -> None:
        self.findings += findings
        for finding in findings:
            self.score += finding.points
            if tier is not Tier.CLASSIFIER:
                self._others[tier] = self._others.get(tier, 0.0) + finding.points
            action, earlier = finding.action, self._demand
            if action and (not earlier or action.strictness > earlier.strictness):
                self._demand, self._demanded_by = action, tier
                # Mail that is to be tagged may yet turn out bad enough to reject.
                most = max(self.policy.strictest.strictness, self.policy.most_demanded.strictness)
                self.is_settled = action is Action.ACCEPT or action.strictness >= most

    def verdict(self, summary: Summary, unscanned: str) -> Verdict:
        policy, demand = self.policy, self._demand
        score = self.score
        action, decided_by = policy.action_for(score), Tier.CLASSIFIER
        if demand and (self.is_settled or demand.strictness >= action.strictness):
            action, decided_by = demand, self._demanded_by
            # Exim and many delivery rules go by the numbers alone, so those must agree with the action.
            is_spam = action is not Action.ACCEPT
            score = max(score, policy.tag_at) if is_spam else min(score, policy.tag_at - CLEARLY_UNDER)
        elif unscanned and not self.findings:
            action = Action.ACCEPT  # Even where tag_at is zero or less.
        elif self._others:
            decided_by = self._tipped_by(score)
        unscanned = "" if self.is_settled else unscanned
        return Verdict(action, score, policy.tag_at, tuple(self.findings), unscanned, decided_by, summary)

    def _tipped_by(self, score: float) -> Tier:
        """The classifier if its points alone lead to this action; else the tier that moved them furthest."""
        others, action_for = self._others, self.policy.action_for
        moved = sum(others.values())
        if action_for(score - moved) is action_for(score):
            return Tier.CLASSIFIER
        return max(others, key=lambda tier: others[tier] * moved)
