"""Reading the one request of a spamd connection (SpamAssassin's spamd/PROTOCOL). No I/O."""

import os
import re
import zlib
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from spamguard.envelope import Envelope

MAX_HEAD_BYTES = 2**15  # The request line and its headers. Room for a `User` that lists 1,000 recipients.

_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/([0-9]{1,3})\.([0-9]{1,3})\r?")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_is_length = re.compile("[0-9]{1,18}").fullmatch

MAX_SENDER_BYTES = 256  # RFC 5321 section 4.5.3.1.3.
# Exim and spamass-milter put this field first. Further down, it would be the sender's own claim.
_ENVELOPE_FROM = re.compile(rb"X-Envelope-From: <?([^\r\n]{0,%d}?)>?\r?\n" % MAX_SENDER_BYTES)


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
