"""Finding any number of words and phrases in one pass over a text.

Text and phrases are both brought into one form: lower-case UTF-8, with a single space around each word. So
word boundaries are part of what the automaton looks for, and it reports nothing that must be checked again.
"""

import re
import string
import unicodedata
from collections.abc import Iterable

import numpy as np
from stringzilla import translate

from spamguard.message.disguises import HAN, undisguise
from spamguard.patterns import compile_lazily

# No more phrases than this can end at one place in a text, which keeps matching linear.
MAX_PHRASE_CHARACTERS = 100


BREAK = "\0"  # No phrase matches across it. Undisguised text has none of its own.

_SIGNS = b"!#$%&+.?@"  # Each is a word. Other punctuation only parts words, as white space does.
_SPACED_SIGNS = [(sign, bytes([sign]), b" %c " % sign) for sign in _SIGNS + BREAK.encode()]
_KEPT = (string.ascii_letters + string.digits + BREAK).encode() + _SIGNS + bytes(range(0x80, 0x100))
_FOLDED = bytes(byte if byte in _KEPT else ord(" ") for byte in range(256)).lower()

# Written without spaces between words: Chinese, Japanese, Thai, Lao, Burmese and Khmer.
_UNSPACED = f"{HAN}\U00020000-\U0003ffff\u3041-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_IS_UNSPACED = compile_lazily(f"[{_UNSPACED}]")
# The first character is tested for not being ASCII before all else, which is quick to search for.
_UNSPACED_RUN_OR_SYMBOL = compile_lazily(rf"([^\0-\x7f])(?:(?<=[{_UNSPACED}])([{_UNSPACED}\s]*)|(?<!\w)\1*)")
# Among other Russian, a word such as "сорок" is not taken for a disguised Latin one. Alone, it would be.
_RUSSIAN_CONTEXT = "\n" + "ж" * 10


def searchable(plain: str) -> bytes:
    """The form in which an undisguised text is searched."""
    if not plain.isascii():
        plain = _UNSPACED_RUN_OR_SYMBOL.sub(_set_apart, plain.casefold())
    form = f" {plain} ".encode()
    if ord("'") in form:
        form = form.lower().replace(b"n't", b"nt")  # "You won't" does not say "you won".
    form = translate(form, _FOLDED)
    for byte, sign, spaced in _SPACED_SIGNS:
        if byte in form:
            form = form.replace(sign, spaced)
    # Several times quicker than splitting and joining.
    codes = np.frombuffer(form, np.uint8)
    is_kept = codes != ord(" ")
    is_kept[1:] |= is_kept[:-1]
    is_kept[0] = True
    return bytes(codes[is_kept].data)


def pattern_of(phrase: str) -> bytes:
    """What stands for the phrase in a searchable text. A ValueError says what is wrong with it."""
    if len(phrase) > MAX_PHRASE_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_PHRASE_CHARACTERS} characters")
    context = "" if phrase.isascii() else _RUSSIAN_CONTEXT
    plain = undisguise(phrase + context).removesuffix(context)
    if not (words := searchable(plain).decode().strip()):
        raise ValueError("it has no letter, digit or sign to look for")
    before, after = ("" if _IS_UNSPACED.match(edge) else " " for edge in (words[0], words[-1]))
    return (before + words + after).encode()


class Phrases:
    """An Aho-Corasick automaton for patterns that `pattern_of` made."""

    def __init__(self, patterns: Iterable[bytes]) -> None:
        from ahocorasick_rs import BytesAhoCorasick

        self._automaton = BytesAhoCorasick(patterns)

    def found_in(self, text: bytes) -> dict[int, int]:
        """By the number of each pattern that the searchable text holds, where it first begins."""
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        return {number: start for number, start, _ in reversed(matches)}


def _set_apart(match: re.Match[str]) -> str:
    if match[2] is not None:
        return f" {''.join(match[0].split())} "  # Lines are wrapped in the middle of words.
    category = unicodedata.category(match[1])[0]
    if category == "M":  # A vowel sign is part of its word.
        return match[0]
    return f" {match[1]} " * len(match[0]) if category == "S" else " "
