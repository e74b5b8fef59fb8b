"""All that a model holds besides its weights."""

from msgspec import Struct

from spamguard.classifier.words import Segmenter

LINE_POINTS = 5.0  # SpamAssassin's line, which existing Sieve rules expect.
POINTS_PER_DECADE = 5.0


class Scale(Struct, frozen=True):
    """From a model's own margins to points."""

    line: float = 0.0  # The margin that is worth 5 points.
    decade: float = 1.0  # The rise in margin that makes good mail ten times rarer.

    @property
    def points_per_margin(self) -> float:
        return POINTS_PER_DECADE / self.decade

    def points(self, margin: float) -> float:
        return LINE_POINTS + (margin - self.line) * self.points_per_margin


class ViewTerms(Struct, frozen=True):
    name: str
    base_mass: float


class Checked(Struct, frozen=True):
    """How it did at 5 points, on later mail than it had been fitted on."""

    ham: int
    flagged: int
    spam: int
    missed: int


class About(Struct, frozen=True, kw_only=True):
    kind: str
    views: tuple[ViewTerms, ...]
    segmenter: Segmenter
    bias: float
    addressees: frozenset[int] | None = None  # Those that training met. None treats all mail alike.
    scale: Scale = Scale()
    expects_chinese: bool = False
    ham: int = 0
    spam: int = 0
    checked: Checked | None = None  # The first release did not keep it.
    trained_at: float = 0.0
    version: str = ""  # The same examples and settings give the same version.
