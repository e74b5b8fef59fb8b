"""The one scorer, which every kind of model is exported to."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from spamguard.classifier.features import FEATURES_VERSION, TEXT, VIEWS, Features, FeatureSets
from spamguard.classifier.passages import allowance, may_be_padded, worst_passage
from spamguard.classifier.words import Segmenter
from spamguard.errors import UserError
from spamguard.files import replace_whole
from spamguard.message.record import Message

LINE_POINTS = 5.0  # SpamAssassin's line, which existing Sieve rules expect.
POINTS_PER_DECADE = 5.0

_FIELDS = ("to", "cc", "sender", "list-post")
_FIELD_CHARACTERS = 500
_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]+@[\w.-]+")

# A half would be the cosine. A little more keeps long mail from outscoring short mail by length alone.
MASS_POWER = 2 / 3
# When training met none of those that a message is written to, this share of a spam-like margin is held
# back, up to a limit that leaves plain spam well past the line.
_STRANGERS_DOUBT, _MOST_DOUBT = 0.64, 0.33

Floats = NDArray[np.float64]

FORMAT_VERSION = 1

_MAGIC = b"spamguard model\n"
_PREAMBLE = struct.Struct("<16sIIII")  # Magic, format version, features version, JSON length, CRC-32.
_ALIGNMENT = 16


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


def addressees(message: Message) -> set[int]:
    """As checksums, so that a model file is no list of addresses."""
    field = message.headers.get
    named = _ADDRESS.findall(
        " ".join([field(name, "")[:_FIELD_CHARACTERS] for name in _FIELDS]).lower().encode()
    )
    if list_id := field("list-id"):
        named.append(list_id.encode())
    return set(map(crc32, named))


class Model:
    """Each bucket has a weight and a mass. In each view a message's weights are summed, and divided by a
    power of its summed masses. The views and the bias add up to its margin, which the scale turns to points.

    A bucket that training never saw has mass but no weight, so unfamiliar mail stays near zero.
    Naive Bayes is the case of no masses: its margin is the log-odds of spam.
    """

    def __init__(self, about: About, table: NDArray[np.float32]) -> None:
        self.about = about
        self.table = table  # A row for each bucket: weight, mass.
        self.features = Features([view.name for view in about.views], about.segmenter)
        # NumPy gathers and adds a complex number several times faster than a row of two.
        self._rows = table.view(np.complex64).ravel()
        self._base_masses = np.array([view.base_mass for view in about.views])

    @classmethod
    def load(cls, path: Path) -> "Model | None":
        """None if there is no such file."""
        try:
            return cls(*read(path))
        except FileNotFoundError:
            return None

    def save(self, path: Path) -> None:
        write(path, self.about, self.table)

    def warm_up(self) -> None:
        """Load now what scoring will need, so that workers share it and no message waits for it."""
        if self.about.expects_chinese:
            self.about.segmenter.load()

    def points(self, message: Message) -> float:
        return self.points_of([message])[0]

    def points_of(self, messages: Sequence[Message]) -> list[float]:
        """A message gets the same, whichever others it is scored with."""
        scale = self.about.scale
        return [
            scale.points(margin - self.doubt(margin, addressees(message)) if margin > 0 else margin)
            for message, margin in self.readings(messages)
        ]

    def readings(self, messages: Sequence[Message]) -> list[tuple[Message, float]]:
        """Each message as it is judged, whole or cut down to a passage, and its margin."""
        bias, line = self.about.bias, self.about.scale.line
        by_view = np.divide(*self.fractions(self.features.of(messages))).tolist()
        readings = []
        for message, margins in zip(messages, by_view, strict=True):
            margin = bias + sum(margins)
            passage = margin < line and may_be_padded(message, margins) and self._spam_in(message)
            readings.append(passage or (message, margin))
        return readings

    def _spam_in(self, message: Message) -> tuple[Message, float] | None:
        """Its worst passage counts only if it reaches the line, so other mail keeps its score."""
        start, end = self.features.edges[self.features.views.index(TEXT) :][:2]
        if not (passage := worst_passage(message, self._rows[start:end])):
            return None
        cut = replace(message, text=passage)
        margin = float(self.margins(self.features.of([cut]))[0]) - allowance(self.about.ham)
        is_spam = margin - self.doubt(margin, addressees(message)) >= self.about.scale.line
        return (cut, margin) if is_spam else None

    def doubt(self, margin: float, written_to: set[int]) -> float:
        """How much of a margin to hold back."""
        known = self.about.addressees
        if margin > 0 and known is not None and known.isdisjoint(written_to):
            return min(_STRANGERS_DOUBT * margin, _MOST_DOUBT)
        return 0.0

    def margin(self, message: Message) -> float:
        return self.readings([message])[0][1]

    def margins(self, found: FeatureSets) -> Floats:
        weights, divisors = self.fractions(found)
        return np.asarray(self.about.bias + np.add.reduce(weights / divisors, 1))

    def fractions(self, found: FeatureSets) -> tuple[Floats, Floats]:
        """For each message and view, the summed weight and what divides it."""
        buckets, edges = found
        # reduceat reads one row even for an empty stretch, so the rows end in a spare one.
        rows = np.zeros(len(buckets) + 1, np.complex64)
        self._rows.take(buckets, out=rows[:-1], mode="wrap")
        sums = np.add.reduceat(rows, edges.ravel()).reshape(edges.shape)[:, :-1]
        weights = np.where(edges[:, 1:] > edges[:, :-1], sums.real, 0.0)
        return weights, (sums.imag + self._base_masses) ** MASS_POWER


def write(path: Path, about: About, table: NDArray[np.float32]) -> None:
    described = msgspec.json.encode(about, order="deterministic")
    described += b" " * (-len(described) % _ALIGNMENT)
    weights = table.astype("<f4", copy=False).data
    checksum = crc32(weights, crc32(described))
    preamble = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, FEATURES_VERSION, len(described), checksum)
    replace_whole(path, (preamble, described, weights))


def read(path: Path) -> tuple[About, NDArray[np.float32]]:
    # Read, not mapped: copying over a mapped file would kill every worker with SIGBUS.
    content = np.fromfile(path, np.uint8).data  # NumPy asks for huge pages, in which look-ups are quicker.
    if len(content) < _PREAMBLE.size or content[: len(_MAGIC)] != _MAGIC:
        raise _unusable(path, "is damaged or is not a spamguard model")
    _, format_version, features_version, length, checksum = _PREAMBLE.unpack_from(content)
    if (format_version, features_version) != (FORMAT_VERSION, FEATURES_VERSION):
        raise _unusable(path, "was made by another release of spamguard")
    rest = content[_PREAMBLE.size :]
    if crc32(rest) != checksum:
        raise _unusable(path, "is damaged")
    try:
        about = msgspec.json.decode(rest[:length], type=About)
        buckets = sum(1 << VIEWS[view.name].bits for view in about.views)
        return about, np.frombuffer(rest[length:], "<f4").reshape(buckets, 2)
    except (ValueError, KeyError) as error:
        raise _unusable(path, "is damaged") from error


def _unusable(path: Path, cause: str) -> UserError:
    return UserError(
        f"The model {path} {cause}: run `spamguard train` to rebuild it from the stored examples"
    )
