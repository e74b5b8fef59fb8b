"""The one scorer, which every kind of model is exported to."""

import struct
from collections.abc import Sequence
from functools import cache, cached_property
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from spamguard.batches import in_batches
from spamguard.classifier.features import FEATURES_VERSION, TEXT, VIEWS, Features, FeatureSets
from spamguard.classifier.passages import allowance, cut_down, may_be_padded, passage_weights, worst_passage
from spamguard.classifier.words import Segmenter
from spamguard.errors import UserError
from spamguard.files import replace_whole
from spamguard.message.record import Message
from spamguard.settings.classifier import ClassifierSettings

LINE_POINTS = 5.0  # SpamAssassin's line, which existing Sieve rules expect.
POINTS_PER_DECADE = 5.0


# A half would be the cosine. A little more keeps long mail from outscoring short mail by length alone.
MASS_POWER = 2 / 3

Floats = NDArray[np.float64]
Table = NDArray[np.floating]  # A row for each bucket: weight, mass.

STARTER = "starter"  # The kind of model that ships.

FORMAT_VERSION = 2

_MAGIC = b"spamguard model\n"
_PREAMBLE = struct.Struct("<16sIIII")  # Magic, format version, features version, JSON length, CRC-32.
_ALIGNMENT = 16
_SHIPPED = Path(__file__).with_name("starter.model")
# For a linear model of format 1, which was calibrated alone: the starter's share, and its line.
_FIRST_SHARE, _FIRST_STARTER_LINE = 0.4, 0.57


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
    only_against: bool = False  # It can speak against a message, but never for it.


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
    starter: str = ""  # The version of the starter model that it was fitted and calibrated with.
    starter_share: float = 0.0  # Of the margin.
    facts: dict[str, float] = {}  # A starter's: the margin that each fact about a sender adds.
    precision: Literal["<f4", "<f2"] = "<f4"  # Of the table in its file.
    scale: Scale = Scale()
    expects_chinese: bool = False
    ham: int = 0
    spam: int = 0
    checked: Checked | None = None  # The first release did not keep it.
    trained_at: float = 0.0
    version: str = ""  # The same examples and settings give the same version.

    @property
    def is_naive_bayes(self) -> bool:
        """No other kind reads only one view."""
        return len(self.views) == 1


class _Terms(NamedTuple):
    """With columns for each opinion, so that one visit to memory fetches a bucket's row in them all."""

    rows: Table  # Of eight bytes, so two opinions are in half precision. A score hardly moves by it.
    shares: Floats
    base_masses: Floats  # By view, like the next.
    least_weights: Floats


class Model:
    """Each bucket has a weight and a mass. In each view a message's weights are summed, and divided by a
    power of its summed masses. The views and the bias add up to its margin, which the scale turns to points.

    A bucket that training never saw has mass but no weight, so unfamiliar mail stays near zero.
    Naive Bayes is the case of no masses: its margin is the log-odds of spam.
    A site's model shares the margin with the starter, which reads the same buckets.
    """

    def __init__(self, about: About, table: Table, starter: "Model | None" = None) -> None:
        self.about, self.table, self.starter = about, table, starter
        self.features = Features([view.name for view in about.views], about.segmenter)

    @classmethod
    def load(cls, path: Path) -> "Model | None":
        """None if there is no such file."""
        try:
            return cls(*read(path))
        except FileNotFoundError:
            return None

    def save(self, path: Path) -> None:
        write(path, self.about, self.table)

    @property
    def opinions(self) -> "list[tuple[Model, float]]":
        """Each model that has a say, and its share. Not kept: the cycle would hold a replaced model."""
        share = self.about.starter_share
        return [(self, 1 - share), (self.starter, share)] if self.starter and share else [(self, 1 - share)]

    @property
    def is_starter(self) -> bool:
        return self.about.kind == STARTER

    @property
    def heeds_starter(self) -> bool:
        """Whether the starter has a say, and with it the facts about a sender. Naive Bayes gives it none."""
        return self.opinions[-1][0].is_starter

    @property
    def is_outdated(self) -> bool:
        """Whether it was made to go with another starter than it has."""
        wanted = self.starter.about.version if self.starter else ""
        return not (self.is_starter or self.about.is_naive_bayes) and self.about.starter != wanted

    @cached_property
    def fact_points(self) -> dict[str, float]:
        """What each fact about a sender, and each sign, is worth beside this model's points."""
        model, share = self.opinions[-1]
        worth = share * self.about.scale.points_per_margin
        if self.starter and not self.heeds_starter:  # Naive Bayes has margins of another kind.
            model, worth = self.starter, self.starter.about.scale.points_per_margin
        return {name: worth * margin for name, margin in model.about.facts.items()}

    def warm_up(self) -> None:
        """Load now what scoring will need, so that workers share it and no message waits for it."""
        for (model, _), table in zip(self.opinions, self.tables, strict=True):
            model.table = table  # So that memory holds the numbers only once.
        if not self.about.is_naive_bayes:
            _ = self._passage_weights
        if self.about.expects_chinese:
            self.about.segmenter.load()

    def points(self, message: Message) -> float:
        return self.points_of([message])[0]

    def points_of(self, messages: Sequence[Message]) -> list[float]:
        """A message gets the same, whichever others it is scored with."""
        points = self.about.scale.points
        return [points(margin) for batch in in_batches(messages) for _, margin in self.readings(batch)]

    def readings(self, messages: Sequence[Message]) -> list[tuple[Message, float]]:
        """Each message as it is judged, whole or cut down to a passage, and its margin."""
        bias, line, reads_passages = self.about.bias, self.about.scale.line, not self.about.is_naive_bayes
        by_view = self.by_view(self.features.of(messages)).tolist()
        readings = []
        for message, margins in zip(messages, by_view, strict=True):
            margin = bias + sum(margins)
            is_in_doubt = (
                margin < line and reads_passages and may_be_padded(message, margins, not self.is_starter)
            )
            passage = is_in_doubt and self._spam_in(message)
            readings.append(passage or (message, margin))
            if message.body and message.body.text:  # A harmless attachment excuses no spam.
                readings[-1] = max(readings[-1], *self.readings([message.body]), key=itemgetter(1))
        return readings

    def _spam_in(self, message: Message) -> tuple[Message, float] | None:
        """Its worst passage counts only if it reaches the line, so other mail keeps its score."""
        if not (passage := worst_passage(message, self._passage_weights)):
            return None
        cut = cut_down(message, passage)
        margin = float(self.margins(self.features.of([cut]))[0]) - allowance(self.about.ham)
        return (cut, margin) if margin >= self.about.scale.line else None

    @cached_property
    def _passage_weights(self) -> NDArray[np.float32]:
        start, end = self.features.edges[self.features.views.index(TEXT) :][:2]
        rows = _widened(self._terms.rows[start:end])
        return passage_weights(rows[:, ::2] @ self._terms.shares.astype(np.float32))

    def margins(self, found: FeatureSets) -> Floats:
        return np.asarray(self.about.bias + np.add.reduce(self.by_view(found), 1))

    def by_view(self, found: FeatureSets) -> Floats:
        """For each message, each view's part of its margin."""
        weights, divisors = self.fractions(found)
        return np.asarray(np.add.reduce(self._terms.shares * (weights / divisors), 2))

    def fractions(self, found: FeatureSets) -> tuple[Floats, Floats]:
        """For each message, view and opinion, the summed weight and what divides it."""
        (buckets, edges), terms = found, self._terms
        # reduceat reads one row even for an empty stretch, so the rows end in a spare one.
        rows = np.empty((len(buckets) + 1, terms.rows.shape[1]), terms.rows.dtype)
        rows[-1] = 0
        terms.rows.take(buckets, 0, rows[:-1], "clip")
        pairs = _widened(rows).view(np.complex64)  # Added several times faster than rows of two.
        sums = np.add.reduceat(pairs, edges.ravel()).reshape(*edges.shape, -1)[:, :-1]
        weights = sums.real * (edges[:, 1:] > edges[:, :-1])[:, :, None]
        return np.maximum(weights, terms.least_weights), (sums.imag + terms.base_masses) ** MASS_POWER

    @property
    def tables(self) -> list[Table]:
        """Each opinion's, as it is scored with."""
        rows = self._terms.rows
        return [rows[:, start : start + 2] for start in range(0, rows.shape[1], 2)]

    @cached_property
    def _terms(self) -> _Terms:
        models = [model for model, _ in self.opinions]
        rows = np.ascontiguousarray(self.table, np.float32) if len(models) == 1 else _joined(models)
        views = list(zip(*(model.about.views for model in models), strict=True))
        return _Terms(
            rows,
            np.array([share for _, share in self.opinions]),
            np.array([[view.base_mass for view in each] for each in views]),
            np.array([[0 if view.only_against else -np.inf for view in each] for each in views]),
        )


def _joined(models: Sequence[Model]) -> NDArray[np.float16]:
    pairs = [model.table.astype(np.float16, copy=False).view(np.uint32) for model in models]
    return np.concatenate(pairs, 1).view(np.float16)


def _widened(rows: Table) -> NDArray[np.float32]:
    """What `astype` gives for finite numbers, in a tenth of its time."""
    if rows.dtype != np.float16:
        return np.asarray(rows, np.float32)
    # The exponent and the fraction move to their wider places, and the exponent gets its larger bias.
    bits = rows.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000  # Copies of the sign.
    wide = bits.view(np.float32)
    wide *= np.float32(2.0**112)
    return wide


def in_service(model: Model | None, settings: ClassifierSettings) -> Model | None:
    """The site's model with the starter beneath it, or whichever of the two there is."""
    starter = starter_of(settings)
    if not model or model.is_starter:
        return starter
    return model if model.starter is starter else Model(model.about, model.table, starter)


def starter_of(settings: ClassifierSettings) -> Model | None:
    if not settings.starter:
        return None
    return _starter_in(_SHIPPED if settings.starter is True else Path(settings.starter).expanduser())


@cache
def _starter_in(path: Path) -> Model:
    try:
        model = Model(*read(path))
    except (OSError, UserError):
        model = None
    if not (model and model.is_starter):
        raise UserError(f"{path} is no starter model that this release can read: check classifier.starter")
    return model


def write(path: Path, about: About, table: Table) -> None:
    described = msgspec.json.encode(about, order="deterministic")
    described += b" " * (-len(described) % _ALIGNMENT)
    weights = np.ascontiguousarray(table, about.precision).data
    checksum = crc32(weights, crc32(described))
    preamble = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, FEATURES_VERSION, len(described), checksum)
    replace_whole(path, (preamble, described, weights))


def read(path: Path) -> tuple[About, Table]:
    # Read, not mapped: copying over a mapped file would kill every worker with SIGBUS.
    content = np.fromfile(path, np.uint8).data  # NumPy asks for huge pages, in which look-ups are quicker.
    if len(content) < _PREAMBLE.size or content[: len(_MAGIC)] != _MAGIC:
        raise _unusable(path, "is damaged or is not a spamguard model")
    _, format_version, features_version, length, checksum = _PREAMBLE.unpack_from(content)
    if not 1 <= format_version <= FORMAT_VERSION or features_version != FEATURES_VERSION:
        raise _unusable(path, "was made by another release of spamguard")
    rest = content[_PREAMBLE.size :]
    if crc32(rest) != checksum:
        raise _unusable(path, "is damaged")
    try:
        about = msgspec.json.decode(rest[:length], type=About)
        buckets = sum(1 << VIEWS[view.name].bits for view in about.views)
        table = np.frombuffer(rest[length:], about.precision).reshape(buckets, 2)
    except (ValueError, KeyError) as error:
        raise _unusable(path, "is damaged") from error
    if format_version == 1 and not about.is_naive_bayes:
        line = (1 - _FIRST_SHARE) * about.scale.line + _FIRST_SHARE * _FIRST_STARTER_LINE
        about = replace(about, starter_share=_FIRST_SHARE, scale=Scale(line, about.scale.decade))
    return about, table


def _unusable(path: Path, cause: str) -> UserError:
    return UserError(
        f"The model {path} {cause}: run `spamguard train` to rebuild it from the stored examples"
    )
