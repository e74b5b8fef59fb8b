"""Putting one message to the checks in turn, until each recipient's verdict is settled."""

import logging
from collections.abc import Sequence

from spamguard.checks.check import Case, Check
from spamguard.checks.classifier import ClassifierCheck
from spamguard.verdict import Finding

log = logging.getLogger("spamguard")


async def run_checks(checks: Sequence[Check], case: Case) -> bool:
    """Adds their findings to the case's judgements. False if the classifier failed, which ends the run."""
    undecided = case.judgements
    policies = [judgement.policy for judgement in undecided]
    for check in checks:
        try:
            if not (outcome := check.run(case, policies)):
                continue
            found = outcome if isinstance(outcome, Sequence) else await outcome
        except Exception:
            name = type(check).__name__
            log.exception("%s failed, and is left out of this verdict", name)
            if isinstance(check, ClassifierCheck):
                return False
            found = [(Finding("CHECK_FAILED", 0.0, f"{name} failed and was left out"),)] * len(policies)
        if not found:
            continue
        has_settled = False
        for judgement, findings in zip(undecided, found, strict=True):
            judgement.add(findings, check.tier)
            has_settled |= judgement.is_settled
        if has_settled:
            if not (undecided := [judgement for judgement in undecided if not judgement.is_settled]):
                break
            policies = [judgement.policy for judgement in undecided]
    return True
