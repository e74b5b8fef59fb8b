"""A hash for each word of a text, in a dozen NumPy calls and without making a Python object of any word."""

import numpy as np
from numpy.typing import NDArray

from spamguard.classifier.words import STOP_WORDS

_MARGIN = b" " * 8
_EIGHT_BYTES = np.dtype("<u8")
# For each length, the bits of eight bytes that lie outside the word.
_SPARE_BITS = np.arange(64, -1, -8, dtype=np.uint64)
_MIX_HEAD, _MIX_TAIL = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_STOP_BITS = 18


def hashes_of(spaced: bytes) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """In order, with repeats, and where each starts. A word is known by its first and last eight bytes."""
    text = _MARGIN + spaced + _MARGIN
    in_word = np.frombuffer(text, np.uint8) != ord(" ")
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    before, last = edges[::2], edges[1::2]
    following = np.ndarray((len(text) - 8,), _EIGHT_BYTES, text, 1, (1,))  # The eight bytes after each.
    spare = _SPARE_BITS.take(last - before, mode="clip")
    mixed = (following[before] << spare >> spare) * _MIX_HEAD
    mixed += (following[last - 8] >> spare) * _MIX_TAIL
    return np.asarray(mixed).view(np.uint32)[1::2], before - (len(_MARGIN) - 1)


_stop_hashes, _ = hashes_of(b" ".join(STOP_WORDS))
_IS_TELLING = np.ones(1 << _STOP_BITS, np.bool_)
_IS_TELLING[_stop_hashes >> (32 - _STOP_BITS)] = False


def is_telling(hashes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """False for stop words, and by chance for one other word in five thousand."""
    return _IS_TELLING.take(hashes >> (32 - _STOP_BITS))
