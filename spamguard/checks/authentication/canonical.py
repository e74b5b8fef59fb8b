"""A message as its signers saw it: each header field byte for byte, its author, and its canonical body."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from stringzilla import count, find

from spamguard.checks.authentication.results import domain_name
from spamguard.message.edit import END_OF_FIELD
from spamguard.message.headers import without_comments

MAX_HEADER_BYTES = 256 * 1024  # Postfix cuts one field at 100 KB; honest headers stay under 50 KB in all.
MAX_ADDRESSES = 64  # Read in From. An international one takes long to convert.

Field = tuple[bytes, bytes]  # The name, and all that follows the colon, with CRLF line ends.

_FROM_AFTER_BARE_CR = re.compile(rb"\r(?i:from)[ \t]*:")
_ANY_FROM = re.compile(rb"[\r\n](?i:from)[ \t]*+:(.*+(?>\n[ \t].*+)*+)")
_AFTER_AT = re.compile(r"@\s*+([\w.-]++)")
# RFC 5322 section 4.4 allows spaces around the "@". With no domain after it, it is part of a name.
_LOOSE_AT = re.compile(r" ?@ ?(?=[\w-]++\.)")
_ADDRESS = re.compile(r"(?<![^\s<>,;:])([^\s<>,;:@]++)@([^\s<>,;:]++)")

PIECE_BYTES = 64 * 1024  # Between pieces a thread can hand the interpreter back to the event loop.

_SPACES = re.compile(rb"   *")  # Spelt so, the search skips ahead to two spaces.
_SAFE_END = re.compile(rb"[^ \t\r]")


class Header:
    def __init__(self, raw: bytes) -> None:
        self.body_start = _body_start(raw)
        self._is_whole = self.body_start <= MAX_HEADER_BYTES
        self._block = _with_crlf(raw[: min(self.body_start, MAX_HEADER_BYTES)].removeprefix(BOM_UTF8))
        self._fields: dict[bytes, list[Field]] = {}
        for field in END_OF_FIELD.split(self._block) if self._is_whole else ():
            name, colon, value = field.partition(b":")
            if colon:
                value += b"\n" if value.endswith(b"\r") else b"\r\n"
                self._fields.setdefault(name.rstrip(b" \t").lower(), []).append((name, value))
        self._authors = self._read_authors()

    def named(self, name: bytes) -> list[Field]:
        """Topmost first. The name is in lower case."""
        return self._fields.get(name, [])

    def selected(self, names: list[bytes]) -> list[Field]:
        """What a signature covers: each mention takes one more field, from below (RFC 6376 section 5.4.2)."""
        unused = {name: reversed(self.named(name)) for name in names}
        return [field for name in names if (field := next(unused[name], None))]

    def author_domain(self) -> str | None:
        """Empty if From has no domain, as in some bounces. None if readers might see more than one."""
        return _only({author and author.rpartition("@")[2] for author in self._authors})

    def author(self) -> str | None:
        """Likewise, of the address."""
        return _only(self._authors)

    def claimed_domains(self) -> set[str] | None:
        """All that any reader might take for an author's. None if there is too much to tell."""
        text = b" ".join(_ANY_FROM.findall(b"\n" + self._block)).decode(errors="replace")
        names = set(_AFTER_AT.findall(f"{text} {without_comments(text)}"))
        if not self._is_whole or len(names) > MAX_ADDRESSES:
            return None
        return {domain for name in names if "." in (domain := domain_name(name))}

    def _read_authors(self) -> set[str | None]:
        """A set, since many write `ann@example.com <ann@example.com>` without the quotes."""
        fields = self.named(b"from")
        has_bare_cr = count(self._block, b"\r") > count(self._block, b"\n")
        if len(fields) > 1 or not self._is_whole or (has_bare_cr and _FROM_AFTER_BARE_CR.search(self._block)):
            return {None}
        value = fields[0][1].decode(errors="replace") if fields else ""
        addresses = _ADDRESS.findall(_LOOSE_AT.sub("@", " ".join(without_comments(value).lower().split())))
        if len(addresses) > MAX_ADDRESSES:
            return {None}
        return {
            f"{local_part}@{domain}" if (domain := domain_name(name)) else None
            for local_part, name in addresses
        } or {None if "@" in value else ""}


def _only(found: set[str | None]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None


def _body_start(raw: bytes) -> int:
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    start, end = len(raw), MAX_HEADER_BYTES
    for blank_line in (b"\n\r\n", b"\n\n"):
        if (at := find(raw, blank_line, 0, end)) >= 0:
            start = end = at + len(blank_line)
    return start


def _with_crlf(text: bytes) -> bytes:
    """As it was on the wire. Mail mostly is so still, and to count is far quicker than to replace."""
    if count(text, b"\n") == count(text, b"\r\n"):
        return text
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def canonical_fields(fields: Iterable[Field], is_relaxed: bool) -> bytes:
    """What is signed of them: RFC 6376 sections 3.4.1 and 3.4.2, without the last line end (section 3.7)."""
    if is_relaxed:
        fields = [(name.rstrip().lower(), _unfolded(value) + b"\r\n") for name, value in fields]
    return b"".join(map(b":".join, fields)).removesuffix(b"\r\n")


def _unfolded(value: bytes) -> bytes:
    return _SPACES.sub(b" ", value.replace(b"\r\n", b"").replace(b"\t", b" ")).strip(b" ")


class Digest(NamedTuple):
    length: int
    value: bytes


class CanonicalBody:
    """The two forms of RFC 6376 section 3.4, each hashed once however many signatures need it."""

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
                piece = _relaxed(piece)
            if end := _end_of_text(piece):
                yield b"\r\n" * held_line_ends + piece[:end]
                held_line_ends, is_empty = 0, False
            held_line_ends += (len(piece) - end) // 2
        if not (is_relaxed and is_empty):
            yield b"\r\n"

    def _pieces(self) -> Iterator[bytes]:
        """Never cut in or just after white space or a CR."""
        start = self._start
        while start < len(self._raw):
            last = _SAFE_END.search(self._raw, start + PIECE_BYTES)
            end = last.end() if last else len(self._raw)
            yield _with_crlf(self._raw[start:end])
            start = end


def _relaxed(piece: bytes) -> bytes:
    """Drops each space before another space or a line end. On indented HTML a pattern is far slower."""
    text = np.frombuffer(piece.replace(b"\t", b" ") + b"\r\n", np.uint8)
    not_space = text != ord(" ")
    is_kept = (text[1:-1] != ord("\r")) | (text[2:] != ord("\n"))
    is_kept &= not_space[1:-1]
    is_kept |= not_space[:-2]
    relaxed: bytes = text[:-2][is_kept].tobytes()
    return relaxed


def _end_of_text(piece: bytes) -> int:
    """Where its last line ends begin. A bare CR is text."""
    if piece.endswith(b"\r"):
        return len(piece)
    end = len(piece.rstrip(b"\r\n"))
    return max(end, piece.rfind(b"\r\r", end) + 1)
