"""Compound files: Word, Excel and PowerPoint files from before 2007, and Outlook's saved messages."""

import io
import re
import struct
from collections.abc import Iterator

from olefile import OleFileIO

from spamguard.containers import MAX_LINKS, MAX_TEXT_CHARACTERS, outlook
from spamguard.message.part import Contents
from spamguard.message.record import Unread

MAX_SEARCHED_BYTES = 2**22  # Of a stream, for text and links.

_MACRO_STORAGES = frozenset(("vba", "macros", "_vba_project_cur"))
_PROPERTY = re.compile(r"__substg1\.0_([0-9A-F]{4})([0-9A-F]{4})")
_WIDE_LINK = re.compile(rb"h\0t\0t\0p\0(?:s\0)?:\0/\0/\0(?>[!#-~]\0)++")
_FIELD_CODE = re.compile(r"\x13[^\x13-\x15]*+")
_CONTROLS = dict.fromkeys(range(0x20), "") | dict.fromkeys([0x07, 0x0A, 0x0B, 0x0C, 0x0D], "\n") | {0x09: " "}

_SHARED_STRINGS, _CONTINUED, _SHEET, _PASSWORD = 0x00FC, 0x003C, 0x0085, 0x002F  # Records of MS-XLS.
_WIDE_TEXT, _NARROW_TEXT, _MASTER, _MACRO_INFO = 0x0FA0, 0x0FA8, 0x03F8, 0x0400  # Records of MS-PPT.


def contents(file: bytes, name: str) -> Contents:
    compound = OleFileIO(io.BytesIO(file))
    paths = compound.listdir()
    if compound.exists("EncryptedPackage"):
        return Contents(unread=Unread.ENCRYPTED)
    if compound.exists("__properties_version1.0"):
        return _saved_message(compound, paths)
    found = Contents(has_macros=any(step.lower() in _MACRO_STORAGES for path in paths for step in path[:-1]))
    readers = {"WordDocument": _word, "Workbook": _excel, "PowerPoint Document": _powerpoint}
    for stream in filter(compound.exists, [*readers, "Data"]):
        data = compound.openstream(stream).read(MAX_SEARCHED_BYTES)
        found.links += [link.decode("utf-16-le") for link in _WIDE_LINK.findall(data)[:MAX_LINKS]]
        try:
            for text in readers[stream](data, compound, found) if stream in readers else ():
                found.text += text.translate(_CONTROLS) + "\n"
                if len(found.text) > MAX_TEXT_CHARACTERS:
                    found.text, found.unread = found.text[:MAX_TEXT_CHARACTERS], Unread.LONG_FILE
                    break
        except (struct.error, IndexError, OSError):  # Its macros and links still count.
            found.unread = Unread.DAMAGED
    return found


def _saved_message(compound: OleFileIO, paths: list[list[str]]) -> Contents:
    """Each property is a stream, and each attachment a storage of them (MS-OXMSG section 2.2)."""
    owners: dict[tuple[str, ...], outlook.Properties] = {}
    for path in paths:
        if (tag := _PROPERTY.fullmatch(path[-1])) and (len(path) == 1 or path[-2].startswith("__attach")):
            value = outlook.as_property(int(tag[2], 16), compound.openstream(path).read())
            owners.setdefault(tuple(path[:-1]), {})[int(tag[1], 16)] = value
    return outlook.message_of(owners.pop((), {}), list(owners.values()))


def _word(data: bytes, compound: OleFileIO, found: Contents) -> Iterator[str]:
    """By its table of pieces (MS-DOC section 2.4.1)."""
    (flags,), (at,) = struct.unpack_from("<H", data, 0x0A), struct.unpack_from("<I", data, 0x01A2)
    if flags & 0x0100:
        found.unread = Unread.ENCRYPTED
        return
    table = compound.openstream("1Table" if flags & 0x0200 else "0Table").read()
    while table[at] == 1:  # Formatting comes first.
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    edges, text = struct.unpack_from(f"<{count + 1}I", table, at + 5), ""
    for number in range(count):
        (start,) = struct.unpack_from("<I", table, at + 5 + 4 * len(edges) + 8 * number + 2)
        length = min(edges[number + 1] - edges[number], 2 * MAX_TEXT_CHARACTERS - len(text))
        if start & 2**30:
            start = (start - 2**30) // 2
            text += data[start : start + length].decode("cp1252", "replace")
        else:
            text += data[start : start + 2 * length].decode("utf-16-le", "replace")
    found.links += re.findall(r'\x13\s*HYPERLINK\s+"([^"]+)', text)
    yield _FIELD_CODE.sub("", text)


def _excel(data: bytes, compound: OleFileIO, found: Contents) -> Iterator[str]:
    """The text of all cells is in one table (MS-XLS section 2.4.265), which may go on in further records."""
    records: list[io.BytesIO] = []
    at = 0
    while at + 4 <= len(data):
        kind, length = struct.unpack_from("<HH", data, at)
        body, at = data[at + 4 : at + 4 + length], at + 4 + length
        if kind == _PASSWORD:
            found.unread = Unread.ENCRYPTED
            return
        found.has_macros |= kind == _SHEET and body[5:6] == b"\1"  # Excel 4's macros are a kind of sheet.
        if kind == _SHARED_STRINGS or (records and kind == _CONTINUED):
            records.append(io.BytesIO(body if records else body[8:]))
        elif records:
            break
    yield from _shared_strings(iter(records))


def _shared_strings(records: Iterator[io.BytesIO]) -> Iterator[str]:
    record = next(records, None)
    while record:
        if not (header := record.read(3)):
            record = next(records, None)
            continue
        length, flags = struct.unpack("<HB", header)
        after = 4 * int.from_bytes(record.read(2 if flags & 8 else 0), "little")  # Formatting.
        after += int.from_bytes(record.read(4 if flags & 4 else 0), "little")  # Phonetics.
        text = ""
        while record:
            width = 2 if flags & 1 else 1
            piece = record.read(length * width)
            text += piece.decode("utf-16-le" if width == 2 else "latin_1", "replace")
            length -= len(piece) // width
            if not length:
                break
            if record := next(records, None):
                flags = record.read(1)[0]  # Each record says anew how wide the characters are.
        yield text
        while record and (after := after - len(record.read(after))):
            record = next(records, None)


def _powerpoint(data: bytes, compound: OleFileIO, found: Contents) -> Iterator[str]:
    at = 0
    while at + 8 <= len(data):
        version, kind, length = struct.unpack_from("<HHI", data, at)
        at += 8
        if version & 0xF == 0xF and kind != _MASTER:  # It holds further records.
            continue
        if kind in (_WIDE_TEXT, _NARROW_TEXT):
            yield data[at : at + length].decode("utf-16-le" if kind == _WIDE_TEXT else "latin_1", "replace")
        found.has_macros |= kind == _MACRO_INFO and data[at + 4 : at + 5] == b"\1"
        at += length
