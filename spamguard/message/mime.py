"""The tree of MIME parts, split as leniently as mail readers do it.

Senders break MIME at will, and what a parser refuses or passes over is what a reader would still
see. So nothing here fails: structure that cannot be followed is read as plain text.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct
from stringzilla import contains

from spamguard.message import headers
from spamguard.message.transfer import decode_body

MAX_DEPTH = 30  # Mail forwarded again and again stays under ten levels.
ENCODED_LEVEL = 5  # A level with a transfer encoding counts as so many: all below it is decoded again.
MAX_PARTS = 2000  # A large digest has a hundred or two.
MAX_DECLARED_BYTES = 2**17  # Of the parts' types and dispositions: some hundreds of long file names.

ATTACHED_MESSAGES = ("message/rfc822", "message/global", "text/rfc822-headers", "message/global-headers")

_NOT_ENCODED = ("", "7bit", "8bit", "binary")  # The only ones for a container (RFC 2045 section 6.4).
_MOST_EXPANSION = 4  # Quoted-printable takes three bytes for one, and its line ends a little more.
_MAX_REMEMBERED_FIELDS = 128  # Mail programs declare their text in a few dozen ways.

# What a file may have before the first field: a byte-order mark, blank lines, an mbox separator.
_BEFORE_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:>?From [^:\n][^\n]*\n)?")
_CONTENT_TYPE = re.compile(r"""["']?([\w.+-]{1,40}/[\w.+-]{1,100})""", re.ASCII)
_ENCODING = re.compile(r"""["']?([\w-]{1,40})""", re.ASCII)
_ANY_BOUNDARY = re.compile(rb"\n--(.{1,200})\n(?i:content-)")


class Part(Struct):
    fields: dict[str, str]
    content_type: str
    parameters: Mapping[str, str]
    encoding: str
    body: bytes  # Still in its transfer encoding. Empty if there are children.
    children: list["Part"]

    @property
    def charset(self) -> str:
        return self.parameters.get("charset", "")

    @property
    def filename(self) -> str:
        """Still encoded, like the fields."""
        disposition = self.fields.get("content-disposition")
        name = disposition and headers.parameters(disposition).get("filename")
        return name or self.parameters.get("name", "")

    def content(self) -> bytes:
        return decode_body(self.body, self.encoding)

    def head(self, size: int) -> bytes:
        """The start of the content, without decoding the rest."""
        body = self.body.lstrip() if self.encoding == "base64" else self.body
        return decode_body(body[: size * _MOST_EXPANSION], self.encoding)[:size]


def split(raw: bytes) -> tuple[Part, bool]:
    """The tree, and whether a limit kept some of it from being split."""
    splitter = Splitter()
    return splitter.message(raw), splitter.met_limit


def _tidied(message: bytes) -> bytes:
    """The same bytes however the message was saved. From here on, lines end in LF."""
    message = message.replace(b"\r", b"" if contains(message, b"\n") else b"\n")
    start = _BEFORE_HEADER.match(message)
    return message[start.end() :] if start else message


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
        self.parts_left = MAX_PARTS
        self.declared_bytes = 0
        self.met_limit = False

    def message(self, raw: bytes) -> Part:
        return self.split(_tidied(raw), "text/plain", 0)

    def split(self, entity: bytes, default_type: str, depth: int) -> Part:
        fields, body = headers.split(entity)
        declared = fields.get("content-type", "")
        self.declared_bytes += len(declared) + len(fields.get("content-disposition", ""))
        if self.declared_bytes > MAX_DECLARED_BYTES:
            self.met_limit = True
            return Part({}, "text/plain", {}, "", entity, [])
        content_type, parameters = _type_and_parameters(declared)
        content_type = content_type or default_type
        encoding = _encoding(fields.get("content-transfer-encoding", ""))
        part = Part(fields, content_type, parameters, encoding, body, [])
        # SpamAssassin's `report_safe 2` attaches the original as text.
        if (
            content_type.startswith("multipart/")
            or content_type in ATTACHED_MESSAGES
            or "x-spam-type" in declared
        ):
            entities = self._entities_in(part, depth)
            inner_type = "message/rfc822" if content_type == "multipart/digest" else "text/plain"
            if entities:
                part.body = body = b""  # Or each level would hold a copy.
                depth += 1 if encoding in _NOT_ENCODED else ENCODED_LEVEL
                part.children = [self.split(inner, inner_type, depth) for inner in entities]
            else:
                part.content_type = "text/plain"
        return part

    def _entities_in(self, part: Part, depth: int) -> list[bytes]:
        if depth >= MAX_DEPTH or self.parts_left <= 0:
            self.met_limit = True
            return []
        if not part.content_type.startswith("multipart/"):
            self.parts_left -= 1
            return [_tidied(part.content())]
        body = b"\n" + part.body
        boundary = part.parameters.get("boundary", "").encode("latin_1").rstrip()
        if boundary and (entities := self._between(boundary, body)):
            return entities
        if part.encoding == "base64":  # Against RFC 2045 section 6.4.
            body = b"\n" + _tidied(part.content())
        evident = _ANY_BOUNDARY.search(body)
        return self._between(evident[1].rstrip(), body) if evident else []

    def _between(self, boundary: bytes, body: bytes) -> list[bytes]:
        delimiter = b"\n--" + boundary
        pieces = body.split(delimiter, max(self.parts_left, 0))[1:]
        self.parts_left -= len(pieces)
        self.met_limit |= self.parts_left <= 0
        entities: list[list[bytes]] = []
        for piece in pieces:
            rest_of_line, _, entity = piece.partition(b"\n")
            if not rest_of_line.strip():
                entities.append([entity])
            elif rest_of_line.strip() == b"--":
                if entities:
                    break
            elif entities:  # Against RFC 2046 section 5.1.1, an inner boundary extends this one.
                entities[-1].append(piece)
        return [entity for entity in map(delimiter.join, entities) if entity]
