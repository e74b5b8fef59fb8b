"""The canonical forms of a body (RFC 6376 section 3.4), each hashed once however many signatures need it.

dkimpy's own take quadratic time on a run of spaces, and are made anew for each signature.
"""

import re
from collections.abc import Iterator
from hashlib import sha256

from msgspec import Struct

PIECE_BYTES = 64 * 1024  # Between pieces a thread can hand the interpreter back to the event loop.

_SPACES = re.compile(rb"   *")  # Spelt so, the search skips ahead to two spaces.
_SAFE_END = re.compile(rb"[^ \t\r]")


class Digest(Struct, frozen=True):
    length: int
    value: bytes


class Body:
    def __init__(self, raw: bytes, start: int) -> None:
        self._raw = raw
        self._start = start
        self._digests: dict[bool, Digest] = {}

    def digest(self, is_relaxed: bool) -> Digest:
        if is_relaxed not in self._digests:
            hasher, length = sha256(), 0
            for piece in self._canonical(is_relaxed):
                hasher.update(piece)
                length += len(piece)
            self._digests[is_relaxed] = Digest(length, hasher.digest())
        return self._digests[is_relaxed]

    def _canonical(self, is_relaxed: bool) -> Iterator[bytes]:
        held_line_ends = 0  # They count only if more text follows.
        is_empty = True
        for piece in self._pieces():
            if is_relaxed:
                piece = (
                    _SPACES.sub(b" ", piece.replace(b"\t", b" ")).replace(b" \n", b"\n").removesuffix(b" ")
                )
            if text := piece.rstrip(b"\n"):
                yield b"\r\n" * held_line_ends + text.replace(b"\n", b"\r\n")
                held_line_ends, is_empty = 0, False
            held_line_ends += len(piece) - len(text)
        if not (is_relaxed and is_empty):
            yield b"\r\n"

    def _pieces(self) -> Iterator[bytes]:
        """With LF line ends, and never cut in or just after white space or a CR."""
        start = self._start
        while start < len(self._raw):
            last = _SAFE_END.search(self._raw, start + PIECE_BYTES)
            end = last.end() if last else len(self._raw)
            yield self._raw[start:end].replace(b"\r\n", b"\n")
            start = end
