"""What another threshold would have done to mail that has been judged already."""

from spamguard.policy.judgement import Judgement
from spamguard.policy.resolve import Policy
from spamguard.store.history import Recipient
from spamguard.verdict import Action, Summary, Tier


def action_under(policy: Policy, judged: Recipient) -> Action:
    """From the recorded findings, so a block, a rule or a rating demands what it did then."""
    judgement = Judgement(policy)
    for finding in judged.findings:
        if not judgement.is_settled:
            judgement.add([finding], Tier.CLASSIFIER)
    return judgement.verdict(Summary(), judged.unscanned).action
