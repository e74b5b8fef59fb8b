"""What the model and the keywords would have made of the text that images show."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.checks.images.settings import IMAGES
from spamguard.checks.images.tesseract import text_in
from spamguard.checks.images.work import Lane, has_images
from spamguard.checks.keywords import KeywordCheck
from spamguard.classifier.model import Model
from spamguard.db.revisions import Snapshots
from spamguard.settings import Settings
from spamguard.verdict import Finding, Reach, Tier

IMAGE_TEXT = "IMAGE_TEXT"

_lane = Lane(1, "read")  # A reading can take seconds, so no message waits for another's.


class ImageTextCheck(Check):
    tier = Tier.CLASSIFIER
    sections = (IMAGES,)
    titles = (
        Title("IMAGE_TEXT", "Text in its pictures", "图片中的文字"),
        Title("IMAGES_SKIPPED", "Pictures were not examined", "未检查图片"),
    )

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self._own, self._keywords = IMAGES.of(settings), KeywordCheck(settings, model)
        self.tipping_points = self._own.max_points

    def is_needed(self, stored: Snapshots) -> bool:
        return self._own.read_text and bool(self.model or self._keywords.is_needed(stored))

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        if not has_images(scan.message) or all(one.demand for one in judgements):
            return ()
        read = partial(text_in, scan.raw, self._own)
        return _lane.findings(scan, read, partial(self._judge, scan, judgements), len(judgements))

    def _judge(self, scan: Scan, judgements: Sequence[Judgement], text: str) -> Found:
        if not text:
            return ()
        spelled_out = replace(scan, message=replace(scan.message, text=f"{text}\n{scan.message.text}"))
        model = self.model
        by_model = model.points(spelled_out.message) - model.points(scan.message) if model else 0.0
        before, after = (self._keyword_points(one, judgements) for one in (scan, spelled_out))
        return [
            _findings(by_model, new - old, self._own.max_points)
            for old, new in zip(before, after, strict=True)
        ]

    def _keyword_points(self, scan: Scan, judgements: Sequence[Judgement]) -> list[float]:
        found = self._keywords.message(scan, judgements) or [()] * len(judgements)
        return [sum(finding.points for finding in findings) for findings in found]


def _findings(by_model: float, by_keywords: float, limit: float) -> Sequence[Finding]:
    """Never takes points off, or a picture of harmless text would be a way in."""
    points = min(by_model + by_keywords, limit)
    reason = f"the text in its images: {by_model:+.1f} by the model, {by_keywords:+.1f} by keywords"
    return (Finding(IMAGE_TEXT, points, reason, reach=Reach.TAG),) if points > 0 else ()
