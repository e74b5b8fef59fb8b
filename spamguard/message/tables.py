"""Looking up all the characters of a text at once, which beyond ASCII is far quicker than str.translate."""

import re
import sys
from codecs import utf_32_le_decode, utf_32_le_encode
from collections.abc import Callable, Mapping

import numpy as np
import stringzilla
from numpy.typing import NDArray

_CODE_POINT = np.dtype("<u4")
_RANGE = re.compile("(.)(?:-(.))?", re.DOTALL)
_MAX_REPLACEMENTS = 100  # Up to here, a pass for each character is quicker than one str.translate.


class Shapes:
    """Reduces each character to a byte for its kind, so that runs of kinds can be sought as plain strings."""

    def __init__(self, kinds: Mapping[bytes, str], otherwise: bytes) -> None:
        """`kinds` has the characters of each kind. As in a pattern, a hyphen between two makes a range."""
        size = max(256, ord(max("".join(kinds.values()))) + 2)
        self._table = np.full(size, ord(otherwise), np.uint8)  # The last entry stands for all beyond it.
        for kind, characters in kinds.items():
            for first, last in _RANGE.findall(characters):
                self._table[ord(first) : ord(last or first) + 1] = ord(kind)
        self._byte_table = self._table[:256].tobytes()

    def of(self, text: str) -> bytes:
        if text.isascii():
            shape: bytes = stringzilla.translate(text.encode(), self._byte_table)
            return shape
        return self._table.take(_code_points(text), mode="clip").tobytes()


class Forms:
    """Replaces each character by its form, which may have any length."""

    def __init__(self, form_of: Callable[[str], str]) -> None:
        self._form_of = form_of
        # Forms of one character, filled in as they are met. Memory is taken only where that happens.
        self._table = np.zeros(sys.maxunicode + 1, _CODE_POINT)

    def of(self, text: str) -> str:
        codes = _code_points(text)
        forms = self._table.take(codes)
        if np.count_nonzero(forms) == len(forms):
            return _text(forms)
        uneven = {}
        for code in set(codes[forms == 0].tolist()):
            if len(form := self._form_of(chr(code))) == 1:
                self._table[code] = ord(form)
            else:
                uneven[chr(code)] = form
        forms = self._table.take(codes)
        return _replaced(_text(np.where(forms, forms, codes)), uneven)


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(utf_32_le_encode(text)[0], _CODE_POINT)


def _text(codes: NDArray[np.uint32]) -> str:
    return utf_32_le_decode(codes.data)[0]


def _replaced(text: str, forms: dict[str, str]) -> str:
    if len(forms) > _MAX_REPLACEMENTS:
        return text.translate(str.maketrans(forms))
    for character, form in forms.items():
        text = text.replace(character, form)
    return text
