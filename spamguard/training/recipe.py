"""What to fit, apart from the examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spamguard.classifier.examples import Example
from spamguard.classifier.words import Segmenter
from spamguard.errors import UserError
from spamguard.message.disguises import has_chinese
from spamguard.settings.classifier import ClassifierSettings
from spamguard.training import bayes, linear
from spamguard.training.selection import Selection

KINDS = ("auto", *bayes.LEARNERS, *linear.LEARNERS)

_CHINESE_SHARE = 0.05
_SAMPLE = 400


@dataclass(frozen=True)
class Recipe:
    kind: str = "auto"
    selection: Selection | None = None
    settings: ClassifierSettings = field(default_factory=ClassifierSettings)

    @property
    def candidates(self) -> tuple[str, ...]:
        """The kinds to try. The first is the favourite."""
        return ("svm", "least-squares", "rocchio") if self.kind == "auto" else (self.kind,)

    def segmenter(self, examples: Sequence[Example]) -> Segmenter:
        if self.settings.segmenter == "auto":
            needs_words = self.kind in bayes.LEARNERS or _reads_chinese(examples)
            return Segmenter("rjieba" if needs_words else "characters")
        if not self.settings.dictionary:
            return Segmenter(self.settings.segmenter)
        path = Path(self.settings.dictionary).expanduser()
        try:
            return Segmenter("jieba", path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"Cannot read classifier.dictionary {path} ({error}): name a UTF-8 file of words"
            ) from error


def _reads_chinese(examples: Sequence[Example]) -> bool:
    """Only then is a dictionary worth its 30 MB. Elsewhere single characters tell as much as words."""
    ham = [example for example in examples if not example.is_spam]
    sample = ham[:: 1 + len(ham) // _SAMPLE]
    return sum(has_chinese(example.message().text) for example in sample) >= _CHINESE_SHARE * len(sample)
