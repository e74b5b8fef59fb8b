"""The last word on a user's allow: it holds, unless the postmaster's rules or attachment policies object."""

from collections.abc import Sequence

from msgspec.structs import replace

from spamguard.checks.attachments import ATTACHMENT_POINTS
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.lists.store import Lists
from spamguard.checks.rules import RULE_POINTS
from spamguard.db.revisions import Snapshots
from spamguard.verdict import SETTLING_POINTS, Action, Finding, Tier, full_allow

ALLOW_OVERRULED = "ALLOW_OVERRULED"


class AllowLimitCheck(Check):
    tier = Tier.LISTS
    titles = (Title(ALLOW_OVERRULED, "The postmaster's rules come first", "管理员的规则优先于白名单"),)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(stored[Lists].kinds)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        found = list(map(_last_word, judgements))
        return found if any(found) else ()


def _last_word(judgement: Judgement) -> Sequence[Finding]:
    if not (allow := full_allow(judgement.findings)):
        return ()
    points = sum(one.points for one in judgement.findings if one.name in (RULE_POINTS, ATTACHMENT_POINTS))
    if points > 0 and points >= judgement.policy.tag_at:
        reason = f"a user's allow list cannot lift {points:g} points from rules and attachment policies"
        return (Finding(ALLOW_OVERRULED, SETTLING_POINTS, reason),)
    is_outweighed = judgement.score >= min(0.0, judgement.policy.tag_at)  # The classifier has no bound.
    return (replace(allow, points=0.0, action=Action.ACCEPT),) if is_outweighed else ()
