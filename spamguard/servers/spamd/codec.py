"""The one request of a spamd connection, and its reply (SpamAssassin's spamd/PROTOCOL). No I/O.

spamc takes whatever follows a blank line for the answer, whatever the status line says. So a reply
is either whole or a status line alone.
"""

import os
import re
import zlib
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from spamguard.envelope import Envelope
from spamguard.message.edit import MAX_HEADER_BYTES
from spamguard.outcome import Delivery, Edits, symbols
from spamguard.servers.pipe import mark_stored
from spamguard.verdict import Action

MAX_HEAD_BYTES = 2**15  # The request line and its headers. Room for a `User` that lists 1,000 recipients.

_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/([0-9]{1,3})\.([0-9]{1,3})\r?")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_is_length = re.compile("[0-9]{1,18}").fullmatch

MAX_SENDER_BYTES = 256  # RFC 5321 section 4.5.3.1.3.
# Exim and spamass-milter put this field first. Further down, it would be the sender's own claim.
_ENVELOPE_FROM = re.compile(rb"X-Envelope-From: <?([^\r\n]{0,%d}?)>?\r?\n" % MAX_SENDER_BYTES)

PONG = b"SPAMD/1.5 0 PONG\r\n"

MAX_REPORT_FINDINGS = 50  # With the next limit, keeps a report far below the 32,600 bytes that Exim reads.
MAX_FINDING_CHARACTERS = 200

_LENGTH_SINCE = (1, 3)  # Exim says 1.2, and would put a Content-length line into $spam_report.
_STATUS_NAMES = {
    os.EX_DATAERR: b"EX_DATAERR",
    os.EX_UNAVAILABLE: b"EX_UNAVAILABLE",
    os.EX_NOPERM: b"EX_NOPERM",
    os.EX_TEMPFAIL: b"EX_TEMPFAIL",
    os.EX_PROTOCOL: b"EX_PROTOCOL",
}
_BLANK_LINE_FOR_SPAMC = re.compile(rb"\n\n|\r\n\r\n")
_INTO_LAST_FIELD = re.compile(rb".*\n[^ \t]", re.DOTALL)


class Verb(StrEnum):
    CHECK = "CHECK"
    SYMBOLS = "SYMBOLS"
    REPORT = "REPORT"
    REPORT_IFSPAM = "REPORT_IFSPAM"
    PROCESS = "PROCESS"
    HEADERS = "HEADERS"
    PING = "PING"
    SKIP = "SKIP"
    TELL = "TELL"


_VERBS = {verb.value: verb for verb in Verb}
_WITHOUT_MESSAGE = (Verb.PING, Verb.SKIP)


class Request(Struct, frozen=True):
    verb: Verb
    version: tuple[int, int]
    user: str = ""  # The client's claim: the protocol has no authentication.
    message: bytes = b""
    told: dict[str, str] = {}  # The headers of TELL, all in lower case.


class BadRequestError(Exception):
    """The text is for the log, and `status` is the sysexits code for the client."""

    def __init__(self, reason: str, status: int = os.EX_PROTOCOL) -> None:
        super().__init__(reason)
        self.status = status


class RequestReader:
    """Feed it until it gives a request or raises BadRequestError. What follows the request is ignored."""

    def __init__(self, max_message_bytes: int) -> None:
        self._max_message_bytes = max_message_bytes
        self._buffer = bytearray()
        self._opening: Request | None = None  # What the request line said.
        self._headers: dict[str, str] | None = None
        self._length: int | None = None

    @property
    def verb(self) -> Verb | None:
        return self._opening.verb if self._opening else None

    def feed(self, data: bytes) -> Request | None:
        searched = max(len(self._buffer) - len(b"\n\r"), 0)
        self._buffer += data
        if self._opening is None:
            if (end := self._buffer.find(b"\n", searched, MAX_HEAD_BYTES)) < 0:
                return self._await_head()
            self._opening = _parse_request_line(self._buffer[:end].decode("latin_1"))
            if self._opening.verb in _WITHOUT_MESSAGE:  # Not every client sends a blank line after these.
                return self._opening
        if self._headers is None:
            if not (blank_line := _END_OF_HEAD.search(self._buffer, searched, MAX_HEAD_BYTES)):
                return self._await_head()
            self._headers = _parse_headers(self._buffer[: blank_line.start()].decode(errors="replace"))
            self._length = _declared_length(self._headers)
            del self._buffer[: blank_line.end()]
        self._check_size(len(self._buffer) if self._length is None else self._length)
        return None if self._length is None or len(self._buffer) < self._length else self.end()

    def end(self) -> Request | None:
        """The client has sent all it will, which ends a message of no stated length. None if nothing came."""
        if self._opening is None and not self._buffer:
            return None
        if self._opening is None or self._headers is None:
            raise BadRequestError("the request ended before its blank line")
        if self._length is not None and len(self._buffer) < self._length:
            raise BadRequestError(f"the message ended after {len(self._buffer)} of {self._length} bytes")
        message = bytes(memoryview(self._buffer)[: self._length])
        self._buffer.clear()
        if "compress" in self._headers:
            message = self._inflate(message)
        opening, user = self._opening, self._headers.get("user", "")
        told = _told(self._headers) if opening.verb is Verb.TELL else {}
        return Request(opening.verb, opening.version, user, message, told)

    def _await_head(self) -> Request | None:
        if len(self._buffer) >= MAX_HEAD_BYTES:
            raise BadRequestError(f"the request's headers are over {MAX_HEAD_BYTES} bytes")
        return None

    def _check_size(self, size: int) -> None:
        if size > self._max_message_bytes:
            raise BadRequestError(
                f"the message is over [spamd] max_message_bytes, {self._max_message_bytes}", os.EX_DATAERR
            )

    def _inflate(self, compressed: bytes) -> bytes:
        stream = zlib.decompressobj()
        try:
            message = stream.decompress(compressed, self._max_message_bytes + 1)
        except zlib.error as error:
            raise BadRequestError(f"the message is not in zlib format: {error}") from error
        self._check_size(len(message))
        if not stream.eof or stream.unused_data:  # PROCESS would hand back only a part of the message.
            raise BadRequestError("the message is not one whole zlib stream")
        return message


@lru_cache(maxsize=16)  # A site's clients have a few between them.
def _parse_request_line(line: str) -> Request:
    parts = _REQUEST_LINE.fullmatch(line)
    if not parts or parts[1] not in _VERBS:
        raise BadRequestError(f"not a spamd request: {line[:40]!r}")
    return Request(_VERBS[parts[1]], (int(parts[2]), int(parts[3])))


def _parse_headers(head: str) -> dict[str, str]:
    """By their names in lower case. `head` starts with the request line."""
    headers = {}
    for line in head.split("\n")[1:]:
        name, colon, value = line.partition(":")
        if not colon:
            raise BadRequestError(f"not a header: {line[:40]!r}")
        headers[name.lower()] = value.strip()
    if headers.get("compress", "zlib").lower() != "zlib":
        raise BadRequestError(f"Compress must be zlib, not {headers['compress'][:40]!r}")
    return headers


def _told(headers: dict[str, str]) -> dict[str, str]:
    return {name: headers[name].lower() for name in ("message-class", "set", "remove") if name in headers}


def _declared_length(headers: dict[str, str]) -> int | None:
    if (length := headers.get("content-length")) is None:
        return None
    if not _is_length(length):
        raise BadRequestError(f"Content-length must be a number, not {length[:40]!r}")
    return int(length)


def envelope_of(request: Request, message: bytes) -> Envelope:
    """`message` is without its mbox separator. Anyone can write a first line: the sender is for the log."""
    sender = _ENVELOPE_FROM.match(message)
    users = filter(None, map(str.strip, request.user.split(",")))
    return Envelope(sender[1].decode(errors="replace") if sender else "", tuple(users))


def failure(status: int) -> bytes:
    return b"SPAMD/1.0 %d %b\r\n" % (status, _STATUS_NAMES[status])


def told(rating: int | None, is_news: bool) -> bytes:
    """The reply to TELL. Saying nothing was done means that it was so already."""
    done = b"DidRemove: local\r\n" if rating is None else b"DidSet: local\r\n"
    return b"SPAMD/1.1 0 EX_OK\r\n%b\r\n" % (done if is_news else b"")


def answer(request: Request, delivery: Delivery) -> bytes:
    """The reply to a request that has been judged."""
    verdict, is_spam = delivery.verdict, delivery.action is not Action.ACCEPT
    # Clients have rules of their own on the number, and in shadow mode none of those may fire.
    head = _head(is_spam, 0.0 if delivery.is_shadow else verdict.score, verdict.threshold)
    is_old = request.version < _LENGTH_SINCE
    match request.verb:
        case Verb.PROCESS:
            return _with_length(head, _marked(request.message, delivery.edits))
        case Verb.HEADERS:
            return _with_length(head, _marked_headers(request.message, delivery.edits))
        case Verb.SYMBOLS:
            body = symbols(verdict).encode() + (b"\r\n" if is_old else b"")
        case Verb.REPORT | Verb.REPORT_IFSPAM:
            body = _report(delivery) if is_spam or request.verb is Verb.REPORT else b""
        case _:
            return head + b"\r\n"
    return head + b"\r\n" + body if is_old else _with_length(head, body)


def _head(is_spam: bool, score: float, threshold: float) -> bytes:
    """Exim wants `Spam:` right after the status line. It ignores the word and compares the numbers."""
    if not is_spam:
        score = min(score, round(threshold, 1) - 0.1)
    return f"SPAMD/1.1 0 EX_OK\r\nSpam: {is_spam} ; {score:z.1f} / {threshold:z.1f}\r\n".encode()


def _with_length(head: bytes, body: bytes) -> bytes:
    return b"%bContent-length: %d\r\n\r\n%b" % (head, len(body), body)  # spamc knows only this spelling.


def _marked(message: bytes, edits: Edits) -> bytes:
    if len(message) <= MAX_HEADER_BYTES:
        return mark_stored(message, edits)
    # Only whole fields are edited: what was left of one that is taken out would continue another.
    start = _INTO_LAST_FIELD.match(message, 0, MAX_HEADER_BYTES)
    end = start.end() if start else 1
    return b"".join((mark_stored(message[:end], edits), memoryview(message)[end:]))


def _marked_headers(message: bytes, edits: Edits) -> bytes:
    """The marked message, less exactly the part that spamc will append from its own copy."""
    marked = _marked(message, edits)
    blank_line = _BLANK_LINE_FOR_SPAMC.search(message)
    body_bytes = len(message) - blank_line.end() if blank_line else 0
    return marked[: len(marked) - body_bytes]


def _report(delivery: Delivery) -> bytes:
    """What to do, the headers to add, and the findings. config/exim/spamguard.acl reads the first two."""
    action = delivery.action
    lines = [f"Action: {Action.TAG if action is Action.QUARANTINE else action}"]  # The client keeps the mail.
    lines += [f"{name}: {value}" for name, value in delivery.edits.added]
    for finding in delivery.verdict.findings[:MAX_REPORT_FINDINGS]:
        # Escaped, so that no reason can start a line that would pass for a header.
        line = f"{finding.points:+z.1f} {finding.name}: {finding.reason}".encode("unicode_escape").decode()
        lines.append(line[:MAX_FINDING_CHARACTERS])
    return "\n".join([*lines, ""]).encode()
