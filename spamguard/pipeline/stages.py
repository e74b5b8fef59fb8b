"""Putting mail to the checks, stage by stage, until each recipient's verdict is settled."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from spamguard.batches import keep_in_step
from spamguard.checks.check import Check, Context, Judgement, OnFailure, Scan, Stage, Title
from spamguard.smtp.replies import OUR_FAULT
from spamguard.verdict import Action, Finding, Verdict

FAILED = "scanning failed"  # As the reason why a message went unscanned.
CHECK_FAILED = "CHECK_FAILED"
TITLES = (Title(CHECK_FAILED, "A check failed", "某项检查失败"),)

log = logging.getLogger("spamguard")


class Stages:
    def __init__(self, checks: Sequence[Check]) -> None:
        def joining(stage: str) -> list[Check]:
            return [check for check in checks if getattr(type(check), stage) is not getattr(Check, stage)]

        self._early = {stage: joined for stage in Stage if (joined := joining(stage))}
        self._preparing, self._judging = joining("prepare"), joining("message")
        self._admitting = joining("admit")
        self.early = frozenset(self._early)
        # Those that no message may pass without, even one that we could not read.
        self.indispensable = [check for check in checks if check.on_failure is OnFailure.DEFER]

    async def run_early(self, stage: Stage, context: Context, judgements: Sequence[Judgement]) -> None:
        """The first objection counts, for all of these recipients."""
        for check in self._early.get(stage, ()):
            try:
                finding = getattr(check, stage)(context)
                if not isinstance(finding, Finding | None):
                    finding = await finding
            except Exception:
                finding = _failure(check)
            if finding and finding.action:
                for judgement in judgements:
                    judgement.add([finding], check.tier)
                return

    async def run(self, scan: Scan, judgements: Sequence[Judgement], done: frozenset[Stage]) -> str:
        """All stages but those that are `done`. Returns why the message counts as unscanned, if it does."""
        undecided, unscanned = judgements, ""
        if self._early:
            await self._catch_up(scan, judgements, done)
            undecided = [one for one in judgements if not one.is_settled]
        for check in self._preparing:
            try:
                if waiting := check.prepare(scan):
                    await waiting
            except Exception:
                failure = _failure(check)
                for judgement in undecided:
                    judgement.add([failure], check.tier)
        for check in self._judging:
            asked = undecided
            if (most := check.borderline_points) is not None:
                asked = [one for one in asked if one.score < one.policy.tag_at <= one.score + most]
            if not asked:
                continue
            if scan.batch.has_several:
                await keep_in_step()
            try:
                if not (pending := check.message(scan, asked)):
                    continue
                found = pending if isinstance(pending, Sequence) else await pending
            except Exception:
                found = [(_failure(check),)] * len(asked)
                if check.on_failure is OnFailure.PASS_UNSCANNED:
                    unscanned = FAILED
                    continue
            has_settled = False
            for judgement, findings in zip(asked, found, strict=bool(found)):
                judgement.add(findings, check.tier)
                has_settled |= judgement.is_settled
            if has_settled:
                undecided = [one for one in undecided if not one.is_settled]
        return unscanned

    async def admit(self, context: Context, verdicts: Sequence[Verdict]) -> Finding | None:
        """The first objection."""
        for check in self._admitting:
            try:
                finding = check.admit(context, verdicts)
                if finding is not None and not isinstance(finding, Finding):
                    finding = await finding
            except Exception:
                finding = _failure(check)
            if finding and finding.action:
                return finding
        return None

    async def _catch_up(self, scan: Scan, judgements: Sequence[Judgement], done: frozenset[Stage]) -> None:
        """Where a server could not ask before the message, or could not have refused it."""
        for stage in (stage for stage in self._early if stage not in done):
            if stage is not Stage.RCPT:
                await self.run_early(stage, scan, [one for one in judgements if not one.is_settled])
                continue
            for recipient, judgement in zip(scan.envelope.recipients, judgements, strict=False):
                if not judgement.is_settled:
                    alone = replace(scan, envelope=replace(scan.envelope, recipients=(recipient,)))
                    await self.run_early(stage, alone, [judgement])


def _failure(check: Check) -> Finding:
    name = type(check).__name__
    if check.on_failure is OnFailure.DEFER:
        log.exception("%s failed, so the message is deferred", name)
        return Finding(CHECK_FAILED, 0.0, f"{name} failed", Action.DEFER, reply=OUR_FAULT.text)
    log.exception("%s failed, and is left out of this verdict", name)
    return Finding(CHECK_FAILED, 0.0, f"{name} failed and was left out")
