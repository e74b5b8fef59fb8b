"""Taking a user's allow back where the postmaster's own points are enough to flag the message."""

from collections.abc import Sequence

from spamguard.checks.attachments import ATTACHMENT_POINTS
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.lists import SETTLING_POINTS, is_allowed_by_user
from spamguard.checks.lists.store import Lists
from spamguard.checks.rules import RULE_POINTS
from spamguard.db.revisions import Snapshots
from spamguard.verdict import Finding


class AllowLimitCheck(Check):
    titles = (Title("ALLOW_OVERRULED", "The postmaster's rules come first", "管理员的规则优先于白名单"),)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(stored[Lists].kinds)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        found = [_taken_back(one) if is_allowed_by_user(one.findings) else () for one in judgements]
        return found if any(found) else ()


def _taken_back(judgement: Judgement) -> Sequence[Finding]:
    points = sum(one.points for one in judgement.findings if one.name in (RULE_POINTS, ATTACHMENT_POINTS))
    if points <= 0 or points < judgement.policy.tag_at:
        return ()
    reason = f"a user's allow list cannot lift {points:g} points from rules and attachment policies"
    return (Finding("ALLOW_OVERRULED", SETTLING_POINTS, reason),)
