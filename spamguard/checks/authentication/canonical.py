"""A message as its signers saw it: each header field byte for byte, its author, and its canonical body."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from hashlib import sha256

from msgspec import Struct

from spamguard.checks.authentication.results import domain_name
from spamguard.message.headers import without_comments

MAX_HEADER_BYTES = 256 * 1024  # Postfix cuts one field at 100 KB; honest headers stay under 50 KB in all.
MAX_ADDRESSES = 64  # Read in From. An international one takes long to convert.

Field = tuple[bytes, bytes]  # The name, and all that follows the colon, with CRLF line ends.

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"\n([!-9;-~]++[ \t]*+):(.*+(?>\n[ \t].*+)*+)")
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
        top = b"\n" + raw[:MAX_HEADER_BYTES]
        blank_line = _BLANK_LINE.search(top)
        self.body_start = blank_line.end() - 1 if blank_line else len(raw)
        self._is_whole = self.body_start <= MAX_HEADER_BYTES
        self._block = top[1 : self.body_start + 1].removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
        self._fields: dict[bytes, list[Field]] = {}
        for name, value in _FIELD.findall(b"\n" + self._block) if self._is_whole else ():
            field = (name, value.replace(b"\n", b"\r\n") + b"\r\n")
            self._fields.setdefault(name.rstrip().lower(), []).append(field)

    def named(self, name: bytes) -> list[Field]:
        """Topmost first. The name is in lower case."""
        return self._fields.get(name, [])

    def selected(self, names: list[bytes]) -> list[Field]:
        """What a signature covers: each mention takes one more field, from below (RFC 6376 section 5.4.2)."""
        unused = {name: reversed(self.named(name)) for name in names}
        return [field for name in names if (field := next(unused[name], None))]

    def author_domain(self) -> str | None:
        """Empty if From has no domain, as in some bounces. None if readers might see more than one."""
        return _only({author and author.rpartition("@")[2] for author in self._authors()})

    def author(self) -> str | None:
        """Likewise, of the address."""
        return _only(self._authors())

    def claimed_domains(self) -> set[str] | None:
        """All that any reader might take for an author's. None if there is too much to tell."""
        text = b" ".join(_ANY_FROM.findall(b"\n" + self._block)).decode(errors="replace")
        names = set(_AFTER_AT.findall(f"{text} {without_comments(text)}"))
        if not self._is_whole or len(names) > MAX_ADDRESSES:
            return None
        return {domain for name in names if "." in (domain := domain_name(name))}

    def _authors(self) -> set[str | None]:
        """A set, since many write `ann@example.com <ann@example.com>` without the quotes."""
        fields = self.named(b"from")
        if len(fields) > 1 or not self._is_whole or _FROM_AFTER_BARE_CR.search(self._block):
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
    return found.pop() if len(found) == 1 else None


class Digest(Struct, frozen=True):
    length: int
    value: bytes


class CanonicalBody:
    """The two forms of RFC 6376 section 3.4, each hashed once however many signatures need it.

    dkimpy's own take quadratic time on a run of spaces, and are made anew for each signature.
    """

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
