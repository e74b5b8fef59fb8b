"""The words of a message that sway the classifier most, and where they stand in its text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spamguard.classifier.evidence import Evidence, evidence
from spamguard.classifier.model import Model
from spamguard.message.disguises import HAN, has_chinese, undisguise
from spamguard.message.record import Message

MAX_WORDS = 12  # Each way. With more, a text is all colour and tells nothing.
MAX_OTHERS = 4
LEAST_POINTS = 0.005
LEAST_SHARE = 0.15  # Of the strongest item's points. What is weaker is noise.

# A run of Chinese, or a word as the segmenter bounds it, with what may be hidden between its letters.
_RUN = re.compile(f"([{HAN}]+|(?:[^\\W_{HAN}]|[$%'’\u00ad\u0300-\u036f\u200b-\u200d\u2060])+)")


class Piece(NamedTuple):
    text: str
    points: float = 0.0


class Telling:
    def __init__(self, model: Model, message: Message) -> None:
        self._segmenter = model.about.segmenter
        found = evidence(model, message)
        words = [item for item in found if item.view == "words"]
        self.for_spam, self.for_good = _strongest(words, MAX_WORDS)
        for_spam, for_good = _strongest([item for item in found if item.view != "words"], MAX_OTHERS)
        self.others = for_spam + for_good[::-1]
        self._points = {item.label: item.points for item in self.for_spam + self.for_good}

    def marked(self, text: str) -> Iterator[Piece]:
        """The text as it is written, in pieces. A telling word has its points, even in disguise."""
        between = ""
        for piece in self._cut(text):
            if points := self._points.get(undisguise(piece).lower()):
                yield from (Piece(between), Piece(piece, points))
                between = ""
            else:
                between += piece
        yield Piece(between)

    def _cut(self, text: str) -> Iterator[str]:
        for run in _RUN.split(text):
            yield from self._segmenter.load()(run) if has_chinese(run) else [run]


def _strongest(items: list[Evidence], most: int) -> tuple[list[Evidence], list[Evidence]]:
    """For spam and for good mail, of items that run from the one to the other."""
    least = max([LEAST_POINTS, *(LEAST_SHARE * abs(item.points) for item in items)])
    for_spam = [item for item in items if item.points >= least]
    for_good = [item for item in reversed(items) if item.points <= -least]
    return for_spam[:most], for_good[:most]
