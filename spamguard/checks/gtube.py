"""GTUBE, the string that every spam filter takes for spam, so that a site can test its chain."""

from collections.abc import Sequence

from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.envelope import Direction
from spamguard.message.record import is_gtube
from spamguard.verdict import GTUBE, Action, Finding, Tier

POINTS = 1000.0  # As in SpamAssassin.


class GtubeCheck(Check):
    tier = Tier.RULES
    titles = (Title(GTUBE, "The test message for spam filters", "垃圾邮件过滤器的测试邮件"),)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        if not is_gtube(scan.whole, scan.message):
            return ()
        # Outgoing mail that a finding forbids is refused even by a bounce. A test is not worth one.
        is_incoming = scan.envelope.direction is Direction.INCOMING
        actions = [one.policy.strictest if is_incoming else Action.TAG for one in judgements]
        return [[Finding(GTUBE, POINTS, "it holds the GTUBE test string", action)] for action in actions]
