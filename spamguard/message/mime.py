"""The tree of MIME parts, split as leniently as mail readers do it.

Senders break MIME at will, and what a parser refuses or passes over is what a reader would still
see. So nothing here fails: structure that cannot be followed is read as plain text.
"""

import binascii
import contextlib
import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace
from stringzilla import contains, find

from spamguard.message import headers
from spamguard.message.part import Part

MAX_DEPTH = 30  # Mail forwarded again and again stays under ten levels.
ENCODED_LEVEL = 5  # A level with a transfer encoding counts as so many: all below it is decoded again.
MAX_PARTS = 2000  # A large digest has a hundred or two.
MAX_DECLARED_BYTES = 2**17  # Of the parts' types and dispositions: some hundreds of long file names.
MAX_HEADER_BYTES = 2**21  # Of all parts together.
MAX_SEARCHED_BYTES = 2**29  # For boundaries: each level of the largest message is searched again.
MAX_DECODED_BYTES = 96 * 2**20  # Of regular base64, which one call decodes.
MAX_SLOWLY_DECODED_BYTES = 3 * 2**20  # Of anything else, which can be made to cost 0.1 s a megabyte.

ATTACHED_MESSAGES = ("message/rfc822", "message/global", "text/rfc822-headers", "message/global-headers")

_NOT_ENCODED = ("", "7bit", "8bit", "binary")  # The only ones for a container (RFC 2045 section 6.4).
_MOST_EXPANSION = 4  # Quoted-printable takes three bytes for one, and its line ends a little more.
_LARGE_BYTES = 2**16
_END_BYTES = 1000  # Of base64, where padding and a list's footer are to be expected.
_MAX_REMEMBERED_FIELDS = 128  # Mail programs declare their text in a few dozen ways.

# What a file may have before the first field: a byte-order mark, blank lines, an mbox separator.
_BEFORE_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From [^:\n][^\n]*+\n)?")
_SPACE = re.compile(rb"\s*+")
_AFTER_BOUNDARY = re.compile(rb"[ \t\v\f]*+(--)?[ \t\v\f]*+(?:\n|\Z)")
_CONTENT_TYPE = re.compile(r"""["']?([\w.+-]{1,40}/[\w.+-]{1,100})""", re.ASCII)
_ENCODING = re.compile(r"""["']?([\w-]{1,40})""", re.ASCII)
_ANY_BOUNDARY = re.compile(rb"\n--(.{1,200})\n(?i:content-)")

_Stretch = tuple[bytes, int, int]


class Decoder:
    """Undoes the transfer encodings of one message's files, until that has cost enough."""

    def __init__(self) -> None:
        self._left, self._slow_left = MAX_DECODED_BYTES, MAX_SLOWLY_DECODED_BYTES
        self.met_limit = False

    def content(self, part: Part) -> bytes:
        if part.encoding in _NOT_ENCODED:
            return part.body
        last = max(part.end - _END_BYTES, part.start)
        if (
            part.encoding == "base64"
            and part.size <= self._left
            and find(part.source, b"=", part.start, last) < 0
        ):
            self._left -= part.size
            if part.size <= _LARGE_BYTES:
                return part.content()
            with contextlib.suppress(binascii.Error):
                return binascii.a2b_base64(memoryview(part.source)[part.start : part.end])
        size = min(part.size, self._slow_left)
        self._slow_left -= size
        self.met_limit |= size < part.size
        return replace(part, end=part.start + size).content()

    def head(self, part: Part, size: int) -> bytes:
        """The start of the content, without decoding the rest."""
        space = part.encoding == "base64" and _SPACE.match(part.source, part.start, part.end)
        start = space.end() if space else part.start
        end = min(start + size * _MOST_EXPANSION, part.end)
        return self.content(replace(part, start=start, end=end))[:size]


def split(raw: bytes) -> tuple[Part, bool]:
    """The tree, and whether a limit kept some of it from being split."""
    splitter = Splitter()
    return splitter.message(raw), splitter.met_limit or splitter.decoder.met_limit


def _with_line_feeds(message: bytes) -> bytes:
    """The same bytes however the message was saved."""
    if not contains(message, b"\n"):
        return message.replace(b"\r", b"\n")
    # One is quicker for ordinary lines, and the other takes no longer for millions of empty ones.
    return message.replace(b"\r", b"") if len(message) <= MAX_HEADER_BYTES else message.translate(None, b"\r")


def _header_start(source: bytes, start: int, end: int) -> int:
    before = _BEFORE_HEADER.match(source, start, end)
    return before.end() if before else start


@lru_cache(_MAX_REMEMBERED_FIELDS)
def _type_and_parameters(field: str) -> tuple[str, Mapping[str, str]]:
    named = _CONTENT_TYPE.match(field)
    return named[1].lower() if named else "", headers.parameters(field)


@lru_cache(_MAX_REMEMBERED_FIELDS)
def _encoding(field: str) -> str:
    named = _ENCODING.match(field)
    return named[1].lower() if named else ""


class Splitter:
    """The limits are for all that one of these splits."""

    def __init__(self) -> None:
        self.decoder = Decoder()
        self.met_limit = False
        self._parts_left, self._declared_bytes = MAX_PARTS, 0
        self._header_left, self._search_left = MAX_HEADER_BYTES, MAX_SEARCHED_BYTES

    def message(self, raw: bytes) -> Part:
        source = _with_line_feeds(raw)
        return self._split(source, _header_start(source, 0, len(source)), len(source), "text/plain", 0)

    def _split(self, source: bytes, start: int, end: int, default_type: str, depth: int) -> Part:
        fields, body_start = self._header(source, start, end)
        declared = fields.get("content-type", "")
        self._declared_bytes += len(declared) + len(fields.get("content-disposition", ""))
        if self._declared_bytes > MAX_DECLARED_BYTES:
            self.met_limit = True
            return Part({}, "text/plain", {}, "", source, start, end)
        content_type, parameters = _type_and_parameters(declared)
        content_type = content_type or default_type
        encoding = _encoding(fields.get("content-transfer-encoding", ""))
        part = Part(fields, content_type, parameters, encoding, source, body_start, end)
        # SpamAssassin's `report_safe 2` attaches the original as text.
        if (
            content_type.startswith("multipart/")
            or content_type in ATTACHED_MESSAGES
            or "x-spam-type" in declared
        ):
            inner_type = "message/rfc822" if content_type == "multipart/digest" else "text/plain"
            below = depth + (1 if encoding in _NOT_ENCODED else ENCODED_LEVEL)
            part.children = [self._split(*one, inner_type, below) for one in self._entities_in(part, depth)]
            if part.children:
                part.end = part.start
            else:
                part.content_type = "text/plain"
        return part

    def _header(self, source: bytes, start: int, end: int) -> tuple[dict[str, str], int]:
        """The fields, and where the body starts."""
        if source.startswith(b"\n", start, end):
            return {}, start + 1
        last = min(end, start + self._header_left)
        if (blank_line := find(source, b"\n\n", start, last)) >= 0:
            last = blank_line + 2
        elif last < end:
            self.met_limit = True
        fields, body = headers.split(source[start:last])
        self._header_left -= last - start
        return fields, last - len(body)

    def _entities_in(self, part: Part, depth: int) -> list[_Stretch]:
        if depth >= MAX_DEPTH or self._parts_left <= 0 or part.size > self._search_left:
            self.met_limit = True
            return []
        source, start, end = part.source, part.start, part.end
        if not part.content_type.startswith("multipart/"):
            self._parts_left -= 1
            if part.encoding not in _NOT_ENCODED:
                source = _with_line_feeds(self.decoder.content(part))
                start, end = 0, len(source)
            return [(source, _header_start(source, start, end), end)]
        start -= 1  # The header's last line end may also be the first boundary's.
        boundary = part.parameters.get("boundary", "").encode("latin_1").rstrip()
        if boundary and (entities := self._between(boundary, source, start, end)):
            return entities
        if part.encoding == "base64":  # Against RFC 2045 section 6.4.
            source = b"\n" + _with_line_feeds(self.decoder.content(part)).lstrip()
            start, end = 0, len(source)
        last = min(end, start + self._header_left)
        evident = _ANY_BOUNDARY.search(source, start, last)
        self._header_left -= (evident.end() if evident else last) - start
        self.met_limit |= not evident and last < end
        return self._between(evident[1].rstrip(), source, start, end) if evident else []

    def _between(self, boundary: bytes, source: bytes, start: int, end: int) -> list[_Stretch]:
        self._search_left -= end - start
        delimiter = b"\n--" + boundary
        entities: list[_Stretch] = []
        at = find(source, delimiter, start, end)
        while 0 <= at < end and self._parts_left > 0:
            self._parts_left -= 1
            after = at + len(delimiter)
            if not self._parts_left or (at := find(source, delimiter, after, end)) < 0:
                at = end
            if not (line := _AFTER_BOUNDARY.match(source, after, at)):
                if entities:  # Against RFC 2046 section 5.1.1, an inner boundary extends this one.
                    entities[-1] = source, entities[-1][1], at
            elif not line[1]:
                entities.append((source, line.end(), at))
            elif entities:
                break
        self.met_limit |= self._parts_left <= 0
        return [entity for entity in entities if entity[1] < entity[2]]
