"""The names inside RAR, 7z and tar files. No member is unpacked. Zips are listed in `message.files`."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import struct
import tarfile
import zlib
from collections.abc import Callable
from typing import IO

import rarfile

from spamguard.containers import enclosed
from spamguard.message import charsets
from spamguard.message.files import MAX_MEMBERS
from spamguard.message.part import Contents
from spamguard.message.record import Unread

MAX_TAR_MEMBERS = 3000  # The library takes a tenth of a millisecond for each.
MAX_HEADER_BYTES = 2**22  # Of a 7z file, unpacked.
MAX_DRAWING_BYTES = 2**20
MAX_HONEST_RATIO = 200  # Source code and logs shrink to a twentieth at best.

# By signature: how it is opened, and how much of it unpacks in a quarter of a second.
_COMPRESSIONS: dict[bytes, tuple[Callable[[IO[bytes]], io.BufferedIOBase], int]] = {
    b"\x1f\x8b": (lambda file: gzip.GzipFile(fileobj=file), 32 * 2**20),
    b"\xfd7": (lzma.LZMAFile, 8 * 2**20),
    b"BZ": (bz2.BZ2File, 3 * 2**20),
}
_GZIP_NAME = re.compile(rb"\x1f\x8b\x08[\x08-\x0b].{6}([^\0]{1,1000})", re.DOTALL)  # RFC 1952 section 2.3.1.

_NUMBER = rb"[\0-\x7f]|[\x80-\xbf].|[\xc0-\xdf]..|[\xe0-\xef]...|[\xf0-\xf7]...."  # See `_number`.
# Where a packed header lies, its one coder with that coder's properties, and its unpacked size.
_PACKED_HEADER = re.compile(
    rb"\x17\x06(%b)\x01\x09(%b).{1,8}?\x07\x0b\x01\0\x01(?:\x23\x03\x01\x01\x05(.{5})|\x21\x21\x01.)"
    % (_NUMBER, _NUMBER),
    re.DOTALL,
)
_NAMES = re.compile(rb"(?=\x11(%b)\0)" % _NUMBER, re.DOTALL)
_AES = b"\x06\xf1\x07\x01"

# The library would run `unrar` to unpack an old archive's comment.
rarfile.rar3_decompress = lambda *_: b""


def rar(file: bytes, name: str) -> Contents:
    archive = rarfile.RarFile(io.BytesIO(file), crc_check=False, part_only=True)
    if members := [member.filename for member in archive.infolist()[: MAX_MEMBERS + 1]]:
        return Contents(members=members)
    return Contents(unread=Unread.ENCRYPTED if archive.needs_password() else Unread.DAMAGED)


def seven_zip(file: bytes, name: str) -> Contents:
    """By the 7-Zip sources' 7zFormat.txt. The libraries for it are under the LGPL, or come without wheels."""
    offset, length = struct.unpack_from("<QQ", file, 12)
    header = file[32 + offset : 32 + offset + length]
    if header.startswith(b"\x17") and _AES in header:
        return Contents(unread=Unread.ENCRYPTED)
    if packed := _PACKED_HEADER.match(header):
        start = 32 + _number(packed[1])
        header = _unpacker(packed[3]).decompress(file[start : start + _number(packed[2])], MAX_HEADER_BYTES)
    if length and not header.startswith(b"\1"):
        return Contents(unread=Unread.DAMAGED)
    # The names are one property. Whatever looks like it counts, so that a decoy hides nothing.
    members: list[str] = []
    for found in _NAMES.finditer(header):
        start, end = found.end(1) + 1, found.end(1) + _number(found[1])
        if start < end <= len(header) and (end - start) % 2 == 0 and header.endswith(b"\0\0", start, end):
            names = header[start:end].decode("utf-16-le", "replace").split("\0")[:-1]
            members += names if all(names) else []
    return Contents(members=members[: MAX_MEMBERS + 1])


def _number(data: bytes) -> int:
    """The first byte's leading ones count the bytes that follow, and its other bits are the highest."""
    more = len(data) - 1
    return int.from_bytes(data[1:], "little") + ((data[0] & 0x7F >> more) << 8 * more)


def _unpacker(properties: bytes | None) -> lzma.LZMADecompressor:
    coder = {"id": lzma.FILTER_LZMA2, "dict_size": MAX_HEADER_BYTES}
    if properties:
        bits = properties[0]
        coder |= {"id": lzma.FILTER_LZMA1, "lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45}
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[coder])


def tar(file: bytes, name: str) -> Contents:
    """Compressed or not. A compressed file that is no tar has one member."""
    found, data = Contents(), file
    if compression := _COMPRESSIONS.get(file[:2] if file[257:262] != b"ustar" else b""):
        data = _unpacked(compression[0](io.BytesIO(file)), tarfile.BLOCKSIZE)
        if name.lower().endswith(".svgz"):
            drawing = _unpacked(compression[0](io.BytesIO(file)), MAX_DRAWING_BYTES)
            return Contents(parts=[enclosed(drawing, name=name[:-1])])
        if not tarfile.is_tarfile(io.BytesIO(data)) and data[257:262] != b"ustar":
            stored = [charsets.decode(one[1])] if (one := _GZIP_NAME.match(file)) else []
            return Contents(members=list(dict.fromkeys([name.rpartition(".")[0], *stored])))
        data = _unpacked(compression[0](io.BytesIO(file)), compression[1])
        if len(data) >= compression[1]:
            found.unread = Unread.TOO_COSTLY if len(data) > MAX_HONEST_RATIO * len(file) else Unread.LONG_FILE
    with (
        contextlib.suppress(tarfile.TarError),
        tarfile.open(None, "r:", io.BytesIO(data), errors="replace") as archive,
    ):
        for member in archive:
            if len(found.members) == MAX_TAR_MEMBERS:
                found.unread = Unread.LONG_FILE
                break
            found.members.append(member.name)
    if not found.members:
        found.unread = found.unread or Unread.DAMAGED
    return found


def _unpacked(stream: io.BufferedIOBase, most: int) -> bytes:
    """As far as it goes, if it is damaged or cut short."""
    data = bytearray()
    with contextlib.suppress(EOFError, OSError, zlib.error, lzma.LZMAError):
        while len(data) < most and (piece := stream.read1(min(most - len(data), 2**20))):
            data += piece
    return bytes(data)
