"""Splitting an mbox of any dialect (RFC 4155), with one message in memory at a time."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import IO

from spamguard.mailboxes.stored import MAX_MESSAGE_BYTES, FolderRole, Found, StoredMail, role_of

_BLOCK_BYTES = 16 << 10  # Searched at a time. Most messages fit in one block.
_SEPARATOR_BYTES = 2 << 10  # Blocks overlap by more than _SEPARATOR and _TWO_HEADER_LINES can match.
_HEADER_BYTES = 64 << 10  # How far into a message the mailbox's own headers are looked for.

_MONTHS = b"JanFebMarAprMayJunJulAugSepOctNovDec"
_DATE = (  # As ctime(3) writes it. Gmail puts a zone before the year, and others after it.
    rb" (?P<month>[A-Z][a-z]{2}) {1,2}(?P<day>\d\d?) (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    rb" {1,2}(?:(?P<zone>[+-]\d{4}) |[A-Z]{1,5} )?(?P<year>\d{4})(?: (?P<late_zone>[+-]\d{4})| [A-Z]{1,5})?"
)
# Prose may start with "From " too. A separator ends in a ctime date; or else a header follows it,
# and it holds a time of day, or only a sender, or nothing.
_SEPARATOR = re.compile(
    rb"From (?:.{0,500}?(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)" + _DATE + rb" {0,9}\r?\n"
    rb"|(?:.{0,500}\d\d:\d\d:\d\d.{0,100}|(?:-|MAILER-DAEMON|\S{1,64}@\S{1,255})? ?\r?)\n(?=[\w-]{1,80}:))"
)
_START = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,100}(?=From )")
_TWO_HEADER_LINES = re.compile(rb"[\w-]{1,80}:.{0,998}\n(?:[ \t]|[\w-]{1,80}:)")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length): *(\d{1,15})\s")
_QUOTE = re.compile(rb"\n>(?=>*From )")

_MARK = re.compile(rb"\nX-(Mozilla-Status2?|Status|IMAP|Gmail-Labels):(.*(?:\n[ \t].*)*)")
_LABEL = re.compile(r'"((?:[^"\\]|\\.)*)"|([^,"\s][^,]*)')
_MAX_LABEL_BYTES = 4096  # Room for a hundred labels on one message.

# From Thunderbird's nsMsgMessageFlags.
_EXPUNGED = 0x0008
_IMAP_DELETED = 0x00200000


def first_separator(head: bytes) -> re.Match[bytes] | None:
    """The "From " line that opens a file, if it is an mbox."""
    start = _START.match(head)
    return start and _SEPARATOR.match(head, start.end())


def delivery_time(separator: re.Match[bytes]) -> float | None:
    if not separator["year"]:
        return None
    month = _MONTHS.find(separator["month"]) // 3 + 1
    year, day, hour, minute = map(int, separator.group("year", "day", "hour", "minute"))
    try:
        time = datetime(year, month, day, hour, minute, int(separator["second"] or 0), 0, UTC).timestamp()
    except ValueError:
        return None
    zone = int(separator["zone"] or separator["late_zone"] or 0)
    hours = int(zone / 100)
    # Programs that do not know the time write the epoch.
    return time - hours * 3600 - (zone - hours * 100) * 60 if year > 1970 else None


def read_mbox(file: IO[bytes], path: str, first: re.Match[bytes]) -> Iterator[Found]:
    """Number the messages from 1, in the file's order. A lone message is named by its path alone."""
    separator: re.Match[bytes] | None = first
    start, number = first.end(), 0
    size = file.seek(0, 2)
    while separator:
        received_at = delivery_time(separator)
        header, body_offset = _header(file, start)
        counted = _counted_end(file, header, start + body_offset, size)
        end, separator = counted or _next_separator(file, start, size)
        raw = _without_blank_line(_read(file, start, min(end - start, MAX_MESSAGE_BYTES)))
        if not counted and b">From " in raw:  # Dovecot counts instead of quoting.
            raw = _QUOTE.sub(b"\n", raw)
        header = header[: end - start]
        if not _is_leftover(header):
            number += 1
            source = path if number == 1 and not separator else f"{path}:{number}"
            yield StoredMail(source, raw, received_at), _marked_role(header)
        if separator:
            start = end + len(separator[0])


def _read(file: IO[bytes], offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _header(file: IO[bytes], start: int) -> tuple[bytes, int]:
    """A message's header with a line end before each field, and how far from `start` its body begins."""
    for length in (_BLOCK_BYTES, _HEADER_BYTES):
        block = _read(file, start - 1, length)
        if blank := _BLANK_LINE.search(block):
            return block[: blank.end()], blank.end() - 1
    return block, len(block) - 1


def _counted_end(
    file: IO[bytes], header: bytes, body: int, size: int
) -> tuple[int, re.Match[bytes] | None] | None:
    """Senders write Content-Length too, so it is believed only if it leads to a separator or the end."""
    lengths = _CONTENT_LENGTH.findall(header)
    if not lengths or (end := body + int(lengths[-1])) > size:
        return None
    after = _read(file, end, _SEPARATOR_BYTES)
    gap = len(after) - len(after.lstrip(b"\r\n"))
    if end + gap >= size:
        return size, None
    separator = _SEPARATOR.match(after, gap)
    return (end + gap, separator) if separator and gap else None


def _next_separator(file: IO[bytes], start: int, size: int) -> tuple[int, re.Match[bytes] | None]:
    """Where the message at `start` ends, and the separator there."""
    behind = len(b"\n\r\n")
    for offset in range(start - behind, size, _BLOCK_BYTES):
        block = _read(file, offset, _BLOCK_BYTES + _SEPARATOR_BYTES)
        line = behind - 1
        while line := block.find(b"\nFrom ", line, behind + _BLOCK_BYTES + len(b"From ")) + 1:
            separator = _SEPARATOR.match(block, line)
            # Not every program leaves an empty line before it. "From - " is Thunderbird's.
            if separator and (
                block.endswith((b"\n\n", b"\n\r\n"), 0, line)
                or block.startswith(b"From - ", line)
                or _TWO_HEADER_LINES.match(block, separator.end())
            ):
                return offset + line, separator
    return size, None


def _without_blank_line(raw: bytes) -> bytes:
    """The empty line before a separator belongs to the mailbox."""
    if raw.endswith(b"\n\r\n"):
        return raw[:-2]
    return raw[:-1] if raw.endswith(b"\n\n") else raw


def _is_leftover(header: bytes) -> bool:
    """Not mail: Dovecot's bookkeeping entry, or a copy that Thunderbird keeps until it compacts."""
    marks = _marks(header)
    is_bookkeeping = b"IMAP" in marks and b"FOLDER INTERNAL DATA" in header
    return is_bookkeeping or bool(_flags(marks.get(b"Mozilla-Status")) & _EXPUNGED)


def _marked_role(header: bytes) -> FolderRole:
    marks = _marks(header)
    if b"D" in marks.get(b"Status", b"") or _flags(marks.get(b"Mozilla-Status2")) & _IMAP_DELETED:
        return FolderRole.DELETED
    labels = marks.get(b"Gmail-Labels")
    return _labelled_role(labels[:_MAX_LABEL_BYTES]) if labels else FolderRole.GOOD


def _marks(header: bytes) -> dict[bytes, bytes]:
    """The fields that mail programs add inside an mbox. `header` has a line end before every field."""
    # The first of each name holds: Thunderbird and Gmail write theirs above any from the sender.
    return dict(reversed(_MARK.findall(header)))


def _flags(value: bytes | None) -> int:
    return int(value, 16) if value and re.fullmatch(rb"\s*[0-9A-Fa-f]{4,8}\s*", value) else 0


@lru_cache(maxsize=1024)
def _labelled_role(value: bytes) -> FolderRole:
    """Labels are in the account's language, may be RFC 2047 encoded, and are quoted if they hold a comma."""
    from email.policy import default

    text = str(default.header_factory("labels", " ".join(value.decode(errors="replace").split())))
    roles = (role_of((quoted or bare).split("/")) for quoted, bare in _LABEL.findall(text))
    return max(roles, default=FolderRole.GOOD)
