"""Reading one file, whose first bytes tell a message from an mbox or from something that is not mail."""

import io
import logging
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from spamguard.errors import UserError
from spamguard.mailboxes.mbox import delivery_time, first_separator, read_mbox
from spamguard.mailboxes.stored import MAX_MESSAGE_BYTES, FolderRole, Found, StoredMail

log = logging.getLogger("spamguard")

_HEAD_BYTES = 64 << 10  # Nearly every message is shorter, and so costs one read.
_GZIP = b"\x1f\x8b\x08"

_UNPACK = "is an archive or a compressed mailbox: unpack it first"
_ADVICE = {
    "unpack": _UNPACK,
    "outlook": "is an Outlook or Office file: convert mail to mbox (readpst, msgconvert), or use imaps://",
    "dbox": "is in Dovecot's dbox format: read the account through imaps://",
    "encrypted": "is encrypted by Dovecot: read the account through imaps://",
    "pdf": "is a PDF file, not mail: name the message that it came with",
    "utf16": "is UTF-16 text: save the message in its original form, as .eml",
}
_BINARY = "is binary, like an index or a deflated message: read a compressed Maildir through imaps://"
_HEADERLESS = "is text without a mail header, like a CSV file: export mail as .eml or mbox"
_NOT_MAIL = re.compile(
    # zip, bzip2, xz, zstd, Dovecot's lz4, 7-Zip, RAR, tar
    rb"(?P<unpack>PK\x03\x04|PK\x05\x06|BZh\d1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|Dovecot-LZ4|7z\xbc\xaf"
    rb"|Rar!\x1a|(?s:.{257})ustar(?:\x0000|  \0))"
    rb"|(?P<outlook>!BDN|\xd0\xcf\x11\xe0)"
    rb"|(?P<dbox>2 M1e C[0-9a-f]+\n)"
    rb"|(?P<encrypted>CRYPTED\x03\x07)"
    rb"|(?P<pdf>%PDF-)"
    rb"|(?P<utf16>\xff\xfe|\xfe\xff|\0?(?:[ -~]\0){4})"
)
# Header lines up to a field that only mail has, so that notes of the form "Name: value" do not pass.
_HEADER = re.compile(
    rb"[\r\n]*(?:>?From .*\n)?(?:(?:[!-9;-~]+ ?:|[ \t]).*\n)*?"
    rb"(?:Received|Return-Path|Delivered-To|From|To|Subject|Date|Message-ID|MIME-Version|Content-Type) ?:",
    re.IGNORECASE,
)
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")

_COUNT = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,12}) *(\r?)\n")
_PROPERTY = re.compile(rb"<key>(flags|date-received)</key>\s*<(?:integer|real)>(\d{1,20})")
_DELETED_FLAG = 0b10


class NotMailError(UserError):
    """The file holds no mail that we can read."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path!r} {cause}")
        self.cause = cause


def read_file(path: str, *, is_one_message: bool = False) -> tuple[Iterable[Found], bool]:
    """The file's messages, and whether it is an mbox."""
    descriptor = os.open(path, os.O_RDONLY)  # A third of the cost of open(), which adds up over a folder.
    try:
        head = os.read(descriptor, _HEAD_BYTES)
    finally:
        os.close(descriptor)
    is_whole = len(head) < _HEAD_BYTES
    if not is_one_message and (separator := first_separator(head)) and not path.lower().endswith(".eml"):
        if is_whole:
            return read_mbox(io.BytesIO(head), path, separator), True
        return _read_long_mbox(path, separator), True
    if not is_whole:
        with Path(path).open("rb") as file:
            head = file.read(MAX_MESSAGE_BYTES)
    return (_one_message(head, path, is_one_message),), False


def read_copy(file: IO[bytes], name: str) -> Iterable[Found]:
    """The messages in a copy of what came through a pipe."""
    file.seek(0)
    if separator := first_separator(file.read(_HEAD_BYTES)):
        return read_mbox(file, name, separator)
    file.seek(0)
    return (_one_message(file.read(MAX_MESSAGE_BYTES), name, is_certain=False),)


def has_header(data: bytes) -> bool:
    return not _NOT_MAIL.match(data) and bool(_HEADER.match(data, 0, _HEAD_BYTES))


def is_binary(data: bytes) -> bool:
    return bool(_NOT_MAIL.match(data) or _CONTROL.search(data, 0, _HEAD_BYTES))


def _read_long_mbox(path: str, separator: re.Match[bytes]) -> Iterator[Found]:
    with Path(path).open("rb") as file:
        yield from read_mbox(file, path, separator)


def _one_message(data: bytes, path: str, is_certain: bool) -> Found:
    if data.startswith(_GZIP):
        data = _unzip(data, path)
        if first_separator(data) and not is_certain:
            raise NotMailError(path, _UNPACK)
    if kind := _NOT_MAIL.match(data):
        raise NotMailError(path, _ADVICE[str(kind.lastgroup)])
    if path[-5:].lower() == ".emlx":
        return read_emlx(data, path)
    if separator := first_separator(data):
        return StoredMail(path, data[separator.end() :], delivery_time(separator)), FolderRole.GOOD
    data = data.removeprefix(BOM_UTF8)
    if not data or data.isspace():  # It can be scored, but there is nothing in it to learn.
        return StoredMail(path, data), FolderRole.DELETED
    if not _HEADER.match(data, 0, _HEAD_BYTES):
        if _CONTROL.search(data, 0, _HEAD_BYTES):
            raise NotMailError(path, _BINARY)
        if path != "-":
            raise NotMailError(path, _HEADERLESS)
        log.warning("Standard input has no mail header")  # People type a sentence to see how it scores.
    return StoredMail(path, data), FolderRole.GOOD


def _unzip(data: bytes, path: str) -> bytes:
    """Dovecot's zlib plugin compresses each message of a Maildir and leaves its name as it was."""
    import gzip
    import zlib

    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_MESSAGE_BYTES)
    except (OSError, EOFError, zlib.error):
        raise UserError(f"{path!r} is a damaged gzip file: restore it, or move it out of the way") from None


def read_emlx(data: bytes, path: str) -> Found:
    """Apple Mail's: a byte count on the first line, that many bytes of message, then a property list."""
    count = _COUNT.match(data)
    rest = data[count.end() :] if count else b""
    if not count or (int(count[1]) > len(rest) and len(data) < MAX_MESSAGE_BYTES):
        raise UserError(f"{path!r} is a damaged .emlx file: export it again, or move it out of the way")
    length = int(count[1])
    if count[2] and rest[length:].lstrip()[:5] not in (b"<?xml", b""):
        rest = rest.replace(b"\r\n", b"\n")  # Its line ends were changed after Mail counted the bytes.
    properties = {key: int(value) for key, value in _PROPERTY.findall(rest, length)}
    mail = StoredMail(path, rest[:length], float(properties.get(b"date-received", 0)) or None)
    return mail, FolderRole.DELETED if properties.get(b"flags", 0) & _DELETED_FLAG else FolderRole.GOOD
