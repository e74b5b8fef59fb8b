"""From one recipient's findings to their verdict. All limits on points are applied here, and only here."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from spamguard.checks.check import Judgement
from spamguard.verdict import CLEARLY_UNDER, Action, Finding, Policy, Reach, Summary, Tier, Verdict


def decide(judgement: Judgement, summary: Summary, unscanned: str) -> Verdict:
    policy, findings, score = judgement.policy, judgement.findings, judgement.score
    action, decided_by = policy.action_for(score), Tier.CLASSIFIER
    if action is not Action.ACCEPT and any(finding.reach is not Reach.ANY for finding in findings):
        action, findings = _within_reach(policy, findings)
        score = sum(finding.points for finding in findings)
    demand, line = judgement.demand, None
    if demand and (judgement.is_settled or demand[0].strictness >= action.strictness):
        action, decided_by = demand
    elif unscanned and not findings:
        action = Action.ACCEPT  # Even where tag_at is zero or less.
    elif judgement.tiers.count(Tier.CLASSIFIER) < len(findings):
        decided_by = _tipped_by(policy, action, findings, judgement.tiers)
    # Exim and many delivery rules go by the numbers alone, so those must agree with the action.
    if action is Action.ACCEPT and demand:
        score = min(score, policy.tag_at - CLEARLY_UNDER)
    elif action not in (Action.ACCEPT, Action.DEFER):
        score = max(score, policy.tag_at)
        if action is not Action.TAG and policy.action_for(score) is action:
            line = policy.reject_at if action is Action.REJECT else policy.quarantine_at
    unscanned = "" if judgement.is_settled else unscanned
    return Verdict(action, score, policy.tag_at, tuple(findings), unscanned, decided_by, summary, line)


def _within_reach(policy: Policy, findings: Sequence[Finding]) -> tuple[Action, list[Finding]]:
    """The action that the points lead to, and the findings with only the points that count."""
    points = dict.fromkeys(Reach, 0.0)
    for finding in findings:
        points[finding.reach if finding.points > 0 else Reach.ANY] += finding.points
    score = points[Reach.ANY]
    action = policy.action_for(score)
    if action is Action.ACCEPT and score + points[Reach.TAG] >= policy.tag_at:
        action = Action.TAG
    ceiling = policy.line_above(action) - CLEARLY_UNDER
    if action is not Action.ACCEPT:
        ceiling = max(ceiling, policy.tag_at)  # Where two lines meet, a tag must still reach its own.
    counted = list(findings)
    for reach in (Reach.TAG, Reach.NOWHERE):
        for place, finding in enumerate(findings):
            if finding.reach is reach and finding.points > 0:
                granted = min(finding.points, max(0.0, ceiling - score))
                counted[place], score = replace(finding, points=granted), score + granted
    return action, counted


def _tipped_by(policy: Policy, action: Action, findings: Sequence[Finding], tiers: Sequence[Tier]) -> Tier:
    """The classifier if its points alone lead to this action; else the tier that moved them furthest."""
    points: dict[Tier, float] = defaultdict(float)
    for finding, tier in zip(findings, tiers, strict=True):
        points[tier] += finding.points
    if policy.action_for(points.pop(Tier.CLASSIFIER, 0.0)) is action:
        return Tier.CLASSIFIER
    moved = sum(points.values())
    return max(points, key=lambda tier: points[tier] * moved)
