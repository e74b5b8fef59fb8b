"""Disk images: ISO 9660, UDF, and FAT or NTFS, also inside a VHD or VHDX file.

Directories and files begin at the start of a sector. So one pass over the sectors finds the names and the
programs, however the image is partitioned and whichever of its file systems the recipient's would mount.
"""

import re
from collections.abc import Iterator

from spamguard.containers import enclosed
from spamguard.message.files import (
    HARD_DISK,
    MAX_MEMBERS,
    OPTICAL_DISK,
    PROGRAM_SIGNATURES,
    PROGRAM_TYPES,
    SNIFFED_BYTES,
    real_type,
)
from spamguard.message.part import Contents

SECTOR, OPTICAL_SECTOR = 512, 2048
NAMELESS = "a file in a disk image"

# A record's length, and where its file lies: little-endian and then big-endian (ECMA-119 section 9.1).
_ISO_RECORD = re.compile(rb"[\x22-\xff]\0(?!\0{4})(.)(.)(.)(.)\4\3\2\1", re.DOTALL)
_UDF_RECORD = re.compile(rb"\x01\x01[\x02\x03]\0.\0.{10}\x01\0", re.DOTALL)  # ECMA-167 section 4/14.4.
_FAT_LONG = rb"[\x01-\x14\x41-\x54].{10}\x0f\0.{13}\0\0"
_FAT_SHORT = rb"[^\0-\x1fa-z]{11}[\0-\x3f][\0\x08\x10\x18]"
_FAT_ENTRY = re.compile(_FAT_LONG + b"|" + _FAT_SHORT, re.DOTALL)
_FAT_FOLDER_OR_LABEL, _FAT_DELETED = 0x18, 0xE5
_NTFS_NAME = re.compile(rb"\x30\0\0\0..\0\0\0\0.{10}\x18\0.{66}(.).", re.DOTALL)
_NTFS_RECORD_BYTES = 1024


def contents(file: bytes, name: str) -> Contents | None:
    is_optical = file[0x8001:0x8006] in (b"CD001", b"BEA01")
    is_virtual = file.startswith((b"conectix", b"vhdxfile")) or file[-SECTOR:].startswith(b"conectix")
    if not (is_optical or is_virtual or file[510:512] == b"\x55\xaa"):
        return None
    found = Contents(real_type=OPTICAL_DISK if is_optical else HARD_DISK)
    names: dict[str, None] = {}
    for at in range(0, len(file), SECTOR):
        if file.startswith(PROGRAM_SIGNATURES, at):
            if not found.parts and real_type(head := file[at : at + SNIFFED_BYTES]) in PROGRAM_TYPES:
                found.parts.append(enclosed(head, name=NAMELESS))
        elif len(names) <= MAX_MEMBERS:
            names |= dict.fromkeys(_optical_names(file, at) if is_optical else _hard_disk_names(file, at))
    found.members = [name for name in names if name.isprintable() or "." in name]
    return found


def _optical_names(disk: bytes, at: int) -> Iterator[str]:
    if at % OPTICAL_SECTOR:
        return
    end = at + OPTICAL_SECTOR
    is_udf = _UDF_RECORD.search(disk, at, at + SECTOR)
    for record in _UDF_RECORD.finditer(disk, at, end + 20) if is_udf else ():
        start = record.start() + 38  # Of a field that precedes the name, and follows its own length.
        start += int.from_bytes(disk[start - 2 : start], "little")
        if name := disk[start : start + int.from_bytes(disk[record.end() + 1 : record.end() + 2])]:
            yield name[1:].decode("utf-16-be" if name[0] == 16 else "latin_1", "replace")
    while _ISO_RECORD.match(disk, at, end) and at + 33 < len(disk):
        name = disk[at + 33 : at + 33 + disk[at + 32]]
        if len(name) > 1:  # Joliet's names are in UTF-16.
            yield name.decode("utf-16-be" if b"\0" in name else "latin_1", "replace").partition(";")[0]
        at += disk[at]


def _hard_disk_names(disk: bytes, at: int) -> Iterator[str]:
    if disk.startswith(b"FILE0\0", at):
        for found in _NTFS_NAME.finditer(record := _ntfs_record(disk, at)):
            name = record[found.end() : found.end() + 2 * found[1][0]].decode("utf-16-le", "replace")
            if not name.startswith("$"):  # The file system's own.
                yield name
        return
    long_name = b""
    for start in range(at, at + SECTOR, 32):
        if not _FAT_ENTRY.match(entry := disk[start : start + 32]):
            if entry[:1] != bytes([_FAT_DELETED]):
                return
        elif entry[11] == 0x0F:  # The pieces of a long name come last first.
            long_name = entry[1:11] + entry[14:26] + entry[28:] + long_name
        else:
            if not entry[11] & _FAT_FOLDER_OR_LABEL and entry[0] != _FAT_DELETED:
                short_name = (entry[:8].rstrip() + b"." + entry[8:11].rstrip()).decode("cp437")
                yield long_name.decode("utf-16-le", "replace").partition("\0")[0] or short_name
            long_name = b""


def _ntfs_record(disk: bytes, at: int) -> bytes:
    """The last two bytes of its first sector are kept in its header."""
    record = disk[at : at + _NTFS_RECORD_BYTES]
    return record[: SECTOR - 2] + record[0x32:0x34] + record[SECTOR:]
