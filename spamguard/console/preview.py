"""A user's recent mail, judged again under thresholds that they might choose."""

from typing import NamedTuple

from spamguard.checks.check import Judgement
from spamguard.history.entries import Recipient
from spamguard.history.search import Match
from spamguard.pipeline.decision import decide
from spamguard.pipeline.delivery import SHARED_COPY, TAGGED_INSTEAD
from spamguard.verdict import Action, Policy, Summary, Tier


class Rejudged(NamedTuple):
    found: Match
    action: Action


class Preview(NamedTuple):
    usual: Policy  # From the settings alone.
    recent: list[Match]

    def flagged(self, tag_at: float) -> int:
        """How many would not have been accepted."""
        return sum(action is not Action.ACCEPT for _, action in self._judged(tag_at))

    def changes(self, tag_at: float) -> list[Rejudged]:
        judged = ((one, one.found.entry.recipients[0]) for one in self._judged(tag_at))
        return [one for one, to in judged if one.action is not to.action and not _was_overruled(to)]

    def _judged(self, tag_at: float) -> list[Rejudged]:
        policy = self.usual.choosing(tag_at)
        return [Rejudged(found, action_under(policy, found.entry.recipients[0])) for found in self.recent]


def action_under(policy: Policy, judged: Recipient) -> Action:
    """From the recorded findings, so a block, a rule or a rating demands what it did then."""
    judgement = Judgement(policy)
    for finding in judged.findings:
        if not judgement.is_settled:
            judgement.add([finding], Tier.CLASSIFIER)
    return decide(judgement, Summary(), judged.unscanned).action


def _was_overruled(judged: Recipient) -> bool:
    """By the limits of the milter, which no threshold changes."""
    return any(finding.name in (SHARED_COPY, TAGGED_INSTEAD) for finding in judged.findings)
