"""Text to words, in alphabetic scripts and in Chinese, and words to hashes."""

import io
import string
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from stringzilla import translate

from spamguard.message.disguises import HAN, has_chinese
from spamguard.patterns import compile_lazily

STOP_WORDS = frozenset(
    (
        "a an and are as at be been but by for from if in is it its of on or so than that the then this "
        "to was were with 的 了 是 在 和 也 就 都 而 及 与 與 着 著 或 之 把 被 于 於 这 這 那"
    )
    .encode()
    .split()
)
_CHINESE_RUN = compile_lazily(f"([{HAN}]+)")
_FIRST_OF_HAN = [bytes([first]) for first in range(0xE3, 0xEA)]  # In UTF-8; kana too.
_WORD_BYTES = (string.ascii_letters + string.digits + "$%'").encode() + bytes(range(0x80, 0x100))
_WORDS_ONLY = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))

_MARGIN = b" " * 8
_EIGHT_BYTES = np.dtype("<u8")
# For each length, the bits of eight bytes that lie outside the word.
_SPARE_BITS = np.arange(64, -1, -8, dtype=np.uint64)
_MIX_HEAD, _MIX_TAIL = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_STOP_BITS = 18
_IS_TELLING = np.ones(1 << _STOP_BITS, np.bool_)


class Segmenter(Struct, frozen=True):
    """A model carries its own, since its weights hold only for words that were cut the same way."""

    name: Literal["characters", "rjieba", "jieba"] = "rjieba"
    dictionary: str = ""  # The content of the site's dictionary for jieba.

    def words(self, text: str) -> set[bytes]:
        return distinct_words(self.spaced(text))

    def spaced(self, text: str) -> bytes:
        """The words in lower-case UTF-8, with only spaces between them."""
        if self.name != "characters" and has_chinese(text):
            # Only the Chinese: a segmenter would cut `$500`, and Russian into single letters.
            runs = _CHINESE_RUN.split(text)
            text = " ".join([*runs[::2], *self.load()(" ".join(runs[1::2]))])
        spaced: bytes = translate(text.lower().encode(), _WORDS_ONLY)
        if self.name == "characters" and not text.isascii():  # Quicker than by pattern.
            for first in _FIRST_OF_HAN:
                spaced = spaced.replace(first, b" " + first)
        return spaced

    def load(self) -> Callable[[str], Iterable[str]]:
        """The dictionaries are large, so a site with no Chinese mail never loads one."""
        if self.name == "characters":
            return iter
        return _rjieba() if self.name == "rjieba" else _jieba(self.dictionary)


def distinct_words(spaced: bytes) -> set[bytes]:
    """Without stop words."""
    return set(spaced.split()) - STOP_WORDS


@cache
def _rjieba() -> Callable[[str], Iterable[str]]:
    import rjieba

    # Guessing at unknown words (HMM) makes each depend on its neighbours, and takes longer.
    return lambda text: rjieba.cut(text, hmm=False)


@cache
def _jieba(dictionary: str) -> Callable[[str], Iterable[str]]:
    import jieba

    tokenizer = jieba.Tokenizer()
    # Left to itself, jieba unmarshals a cache from the shared temporary folder, where anyone can plant one.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    tokenizer.load_userdict(io.StringIO(dictionary))
    return lambda text: tokenizer.cut(text, HMM=False)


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
_IS_TELLING[_stop_hashes >> (32 - _STOP_BITS)] = False


def is_telling(hashes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """False for stop words, and by chance for one other word in five thousand."""
    return _IS_TELLING.take(hashes >> (32 - _STOP_BITS))
