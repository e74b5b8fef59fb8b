"""The last check: what the model and the keywords would have made of the text that images show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from spamguard.checks.check import Case, Found, Pending
from spamguard.checks.image_work import Lane, has_images
from spamguard.checks.keywords import KeywordCheck
from spamguard.checks.tipping import tipping_points
from spamguard.classifier.model import Model
from spamguard.images.reading import text_in
from spamguard.message.record import Message
from spamguard.policy.resolve import Policy
from spamguard.settings.images import ImageSettings
from spamguard.verdict import Finding, Tier

IMAGE_TEXT = "IMAGE_TEXT"

_lane = Lane(1, "read")  # A reading can take seconds, so no message waits for another's.


@dataclass(frozen=True)
class ImageTextCheck:
    settings: ImageSettings
    model: Model | None
    keywords: KeywordCheck
    tier = Tier.CLASSIFIER

    @property
    def is_idle(self) -> bool:
        return not self.model and self.keywords.is_idle

    def run(self, case: Case, policies: Sequence[Policy]) -> Pending:
        if not has_images(case.message):
            return ()
        limits = [
            0.0 if _has_action(earlier) else tipping_points(score, policy, self.settings.max_points)
            for policy, score, earlier in zip(
                policies, case.scores(policies), case.findings(policies), strict=True
            )
        ]
        read = partial(text_in, case.raw, self.settings)
        return _lane.findings(case, read, partial(self._judge, case, policies, limits), limits)

    def _judge(self, case: Case, policies: Sequence[Policy], limits: Sequence[float], text: str) -> Found:
        if not text:
            return ()
        spelled_out = replace(case, message=replace(case.message, text=f"{text}\n{case.message.text}"))
        by_model = self._model_gain(case.message, spelled_out.message)
        before, after = self._keyword_points(case, policies), self._keyword_points(spelled_out, policies)
        return [
            _findings(by_model, new - old, limit)
            for old, new, limit in zip(before, after, limits, strict=True)
        ]

    def _model_gain(self, before: Message, after: Message) -> float:
        return self.model.points(after) - self.model.points(before) if self.model else 0.0

    def _keyword_points(self, case: Case, policies: Sequence[Policy]) -> list[float]:
        found = self.keywords.run(case, policies) or [()] * len(policies)
        return [sum(finding.points for finding in findings) for findings in found]


def _has_action(findings: Sequence[Finding]) -> bool:
    return any(finding.action for finding in findings)


def _findings(by_model: float, by_keywords: float, limit: float) -> Sequence[Finding]:
    """Never takes points off, or a picture of harmless text would be a way in."""
    points = min(by_model + by_keywords, limit)
    reason = f"the text in its images: {by_model:+.1f} by the model, {by_keywords:+.1f} by keywords"
    return (Finding(IMAGE_TEXT, points, reason),) if points > 0 else ()
