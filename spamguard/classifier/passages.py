"""Finding the spam in a text that has been padded with innocent words.

Padding makes the text read as good mail, but leaves the sender and the header as they were. Unless those
are like the site's good mail, the passage that is most like spam is scored as if it were the whole text.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from stringzilla import contains

from spamguard.classifier.features import ENCODING, TEXT, VIEWS, encoded, runs, scattered
from spamguard.message.disguises import undisguise
from spamguard.message.record import Message

_LEAST_BYTES = 300  # Some fifty words. A shorter stretch of any text may look like spam by chance.
_SENDER, _HABITS = map(list(VIEWS).index, ("sender", "habits"))  # Padding changes the other views.
_FAMILIAR = -0.04  # Most good mail is under this by its sender and header, so the search seldom runs.
_ALLOWANCE, _ALLOWANCE_WITH_FEW = 0.23, 0.5
_COST_OF_LENGTH = 0.3  # For each byte, in typical weights, so that a passage takes in no neutral text.


def may_be_padded(message: Message, margins: Sequence[float], knows_site: bool) -> bool:
    """Given each view's part of its margin. The starter knows no good sender, so it needs a bad header."""
    return sum(margins[_SENDER:_HABITS]) > _FAMILIAR * knows_site and len(message.text) > _LEAST_BYTES


def passage_weights(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """From those of the `text` view."""
    typical = np.abs(weights).sum() / max(np.count_nonzero(weights), 1)
    return np.asarray(weights - _COST_OF_LENGTH * typical, np.float32)


def allowance(fitted_ham: int) -> float:
    """What comes off a passage's margin, since good mail has a worst passage too."""
    return _ALLOWANCE + _ALLOWANCE_WITH_FEW / math.sqrt(fitted_ham + 1)


def worst_passage(message: Message, weights: NDArray[np.float32]) -> str:
    """The stretch of all its text that weighs the most by `passage_weights`, if any leans to spam."""
    text = encoded(undisguise(message.whole_text) or message.plain.partition("\n")[2])
    hashes, (count,) = runs([text])
    if count <= 2 * _LEAST_BYTES:
        return ""
    totals = weights.take(scattered(hashes, TEXT.bits)).cumsum()
    gains = totals[_LEAST_BYTES:] - np.minimum.accumulate(totals[:-_LEAST_BYTES])
    last = int(gains.argmax()) + _LEAST_BYTES
    first = int(totals[: last - _LEAST_BYTES + 1].argmin())
    if totals[last] <= totals[first]:
        return ""
    # Only from its beginning does the encoding show where a character starts.
    before, through = (text[:end].decode(ENCODING, "ignore") for end in (first, last + hashes.itemsize))
    return through[len(before) :]


def cut_down(message: Message, passage: str) -> Message:
    """Without the rest of the text, and the links that are written out there."""
    rest = message.whole_text or message.text
    links = [link for link in message.links if link in passage or not contains(rest, link)]
    return replace(message, text=passage, links=links)
