"""Outlook's own formats: winmail.dat (MS-OXTNEF), the properties of a message, and rich text."""

import contextlib
import re
import struct
from collections.abc import Iterator, Sequence

from compressed_rtf import decompress
from compressed_rtf.crc32 import crc32
from striprtf.striprtf import rtf_to_text

from spamguard.containers import MAX_FILES, MAX_LINKS, MAX_TEXT_CHARACTERS, enclosed
from spamguard.message import charsets
from spamguard.message.part import Contents
from spamguard.message.record import Unread

MAX_RICH_TEXT_BYTES = 2**17  # Without its pictures. Both libraries take about a second for a megabyte.
MAX_COMPRESSED_BYTES = 2**15

Properties = dict[int, bytes]  # By their numbers in MS-OXPROPS. Unicode text is recoded as UTF-8.

_BODY, _RICH_BODY, _HTML_BODY = 0x1000, 0x1009, 0x1013
_DATA, _SHORT_NAME, _LONG_NAME = 0x3701, 0x3704, 0x3707

_ATTRIBUTE = struct.Struct("<BH2xI")  # Its level, number and length. A checksum follows the value.
_OF_MESSAGE = 1
_NEW_FILE, _PROPERTY_LISTS = 0x9002, (0x9003, 0x9005)
_AS_PROPERTY = {0x800C: _BODY, 0x800F: _DATA, 0x8010: _SHORT_NAME}

_UNICODE, _OBJECT, _MULTIPLE, _FIRST_NAMED = 0x1F, 0x0D, 0x1000, 0x8000
_OF_ANY_LENGTH = (0x1E, _UNICODE, 0x102, _OBJECT)
_LENGTHS = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}  # The other types take four bytes.
_GUID_BYTES = 16

_PICTURE = re.compile(rb"[0-9a-fA-F\r\n]{120,}")
_RICH_LINK = re.compile(r"""(?:HYPERLINK\s+|href=)"([^"]+)""", re.IGNORECASE)


def winmail(file: bytes, name: str) -> Contents:
    message: Properties = {}
    files: list[Properties] = []
    at = 6  # After the signature and a key.
    while at + _ATTRIBUTE.size <= len(file) and len(files) <= MAX_FILES:
        level, number, length = _ATTRIBUTE.unpack_from(file, at)
        at += _ATTRIBUTE.size
        value, at = file[at : at + length], at + length + 2
        if level != _OF_MESSAGE and (number == _NEW_FILE or not files):
            files.append({})
        owner = message if level == _OF_MESSAGE else files[-1]
        if number in _PROPERTY_LISTS:
            with contextlib.suppress(struct.error):  # Those before the damage still count.
                owner.update(_properties(value))
        elif number in _AS_PROPERTY:
            owner[_AS_PROPERTY[number]] = value
    return message_of(message, files)


def message_of(message: Properties, files: Sequence[Properties]) -> Contents:
    """With the richest of its bodies, which is the one that Outlook shows."""
    contents = Contents()
    if html := message.get(_HTML_BODY):
        contents.parts.append(enclosed(html.rstrip(b"\0"), "text/html"))
    elif compressed := message.get(_RICH_BODY):
        try:
            contents = rich_text(_decompressed(compressed), "")
        except Exception:  # The library raises nothing narrower, and the files must still be listed.
            contents.unread = Unread.DAMAGED
    if not (html or contents.text.strip()):
        contents.parts.append(enclosed(message.get(_BODY, b"").rstrip(b"\0"), "text/plain"))
    for file in files[:MAX_FILES]:
        name = (file.get(_LONG_NAME) or file.get(_SHORT_NAME, b"")).rstrip(b"\0")
        contents.parts.append(enclosed(file.get(_DATA, b""), name=charsets.decode(name)))
    if len(files) > MAX_FILES:
        contents.unread = Unread.TOO_MANY_PARTS
    return contents


def rich_text(file: bytes, name: str) -> Contents:
    source = _PICTURE.sub(b"", file)
    opening = source[:MAX_RICH_TEXT_BYTES].decode("latin_1")
    text = rtf_to_text(opening, errors="replace")
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Joins surrogate pairs.
    is_long = len(source) > MAX_RICH_TEXT_BYTES or len(text) > MAX_TEXT_CHARACTERS
    links = _RICH_LINK.findall(source.decode("latin_1"))[:MAX_LINKS]
    return Contents(text[:MAX_TEXT_CHARACTERS], links, unread=Unread.LONG_FILE if is_long else "")


def as_property(kind: int, value: bytes) -> bytes:
    if kind == _UNICODE:
        return value.decode("utf-16-le", "replace").encode()
    return value[_GUID_BYTES:] if kind == _OBJECT else value


def _decompressed(body: bytes) -> bytes:
    """Its start, under a header that fits it (MS-OXRTFCP section 2.1.3.1)."""
    method, data = body[8:12], body[16 : 16 + MAX_COMPRESSED_BYTES]
    if method != b"LZFu":
        return body[16:]

    def unpacked(data: bytes) -> bytes:
        return bytes(decompress(struct.pack("<II4sI", len(data) + 12, 0, method, crc32(data)) + data))

    try:
        return unpacked(data)
    except struct.error:  # The cut fell inside a reference.
        return unpacked(data[:-1])


def _properties(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Those of text and bytes (MS-OXTNEF section 2.1.3.4)."""
    at = 0

    def take(length: int) -> bytes:
        nonlocal at
        start, at = at, at + length + -length % 4
        return data[start : start + length]

    def number() -> int:
        return int(struct.unpack("<I", take(4))[0])

    for _ in range(number()):
        identifier, kind = divmod(number(), 0x10000)
        if identifier >= _FIRST_NAMED:
            take(_GUID_BYTES)
            take(number() if number() else 4)
        single = kind & ~_MULTIPLE
        if single in _OF_ANY_LENGTH:
            for _ in range(number()):
                yield identifier, as_property(single, take(number()))
        else:
            take(_LENGTHS.get(single, 4) * (number() if kind & _MULTIPLE else 1))
