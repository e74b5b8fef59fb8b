"""Finding the spam in a text that has been padded with innocent words.

Padding makes the text read as good mail, but leaves the sender and the header as they were. Where the
two disagree, the passage that is most like spam is scored as if it were the whole text.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spamguard.classifier.features import ENCODING, TEXT, VIEWS, encoded, runs, scattered
from spamguard.message.record import Message

_LEAST_BYTES = 300  # Some fifty words. A shorter stretch of any text may look like spam by chance.
_SENDER, _HABITS = map(list(VIEWS).index, ("sender", "habits"))  # The views before the sender read the text.
_LEAST_SUSPICION = 0.04  # Little good mail passes it, so the search costs little on average.
_ALLOWANCE, _ALLOWANCE_WITH_FEW = 0.26, 0.5


def may_be_padded(message: Message, margins: Sequence[float]) -> bool:
    """Given each view's part of its margin. Habits are partly the text's, so alone they are not enough."""
    return (
        sum(margins[_SENDER:]) > _LEAST_SUSPICION
        and sum(margins[_SENDER:_HABITS]) > _LEAST_SUSPICION / 2
        and sum(margins[:_SENDER]) < 0
        and len(message.text) > 2 * _LEAST_BYTES
    )


def allowance(fitted_ham: int) -> float:
    """What comes off a passage's margin, since good mail has a worst passage too."""
    return _ALLOWANCE + _ALLOWANCE_WITH_FEW / math.sqrt(fitted_ham + 1)


def worst_passage(message: Message, rows: NDArray[np.complex64]) -> str:
    """The stretch of all its text that weighs the most by the `text` view's rows, if any leans to spam."""
    text = encoded(message.plain.partition("\n")[2])
    hashes, (count,) = runs([text])
    if count <= _LEAST_BYTES:
        return ""
    totals = rows.take(scattered(hashes, TEXT.bits)).real.cumsum()
    gains = totals[_LEAST_BYTES:] - np.minimum.accumulate(totals[:-_LEAST_BYTES])
    last = int(gains.argmax()) + _LEAST_BYTES
    first = int(totals[: last - _LEAST_BYTES + 1].argmin())
    if totals[last] <= totals[first]:
        return ""
    # Only from its beginning does the encoding show where a character starts.
    before, through = (text[:end].decode(ENCODING, "ignore") for end in (first, last + hashes.itemsize))
    return through[len(before) :]
