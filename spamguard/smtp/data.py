"""A message's text as it travels after DATA, and its Received lines (RFC 5321 sections 4.4, 4.5.2). No I/O.

Only CRLF.CRLF ends a message. A bare CR or LF becomes CRLF before anything else looks at the text,
so the scanner, the removal of forged headers and the next hop all see the same lines.
"""

import functools
import re
import time
from email.utils import formatdate
from io import BytesIO

from stringzilla import contains, count, find, translate

from spamguard.message.edit import MAX_HEADER_BYTES

END = b"\r\n.\r\n"

_IS_CR = bytes(byte == ord("\r") for byte in range(256))
_IS_LF = bytes(byte == ord("\n") for byte in range(256))

MAX_HOPS = 100  # The least that RFC 5321 section 6.3 advises.

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._:\[\]-]")
_NOT_A_FIELD = re.compile(rb"\n(?![ \t]|[!-9;-~]++[ \t]*+:)")


class DataDecoder:
    """Collects one message from chunks cut anywhere. Past `max_bytes` it is dropped."""

    def __init__(self, max_bytes: int) -> None:
        self.size = 0
        self.too_big = self.dropped = False
        self._max_bytes = max_bytes
        self._text = BytesIO()  # Unlike a bytearray, it hands over its content without a copy.
        self._tail = b"\r\n"  # Not yet decoded. The line end of DATA itself comes before the first line.

    def drop(self) -> None:
        """Let go of the text, and from now on only look for its end."""
        self.dropped = True
        self._text.close()

    def feed(self, chunk: bytes) -> bytes | None:
        """Take more bytes. Returns those after the final dot, or None while that is still to come."""
        data = self._tail + chunk
        end: int = find(data, END)
        if end >= 0:
            self._keep(data[:end])
            return data[end + len(END) :]
        # Hold back what may turn out to be the start of the end.
        cut = next((-n for n in (4, 3, 2, 1) if data.endswith(END[:n])), len(data))
        self._keep(data[:cut])
        self._tail = data[cut:]
        return None

    def message(self) -> bytes:
        """The whole message, every line ending in CRLF."""
        if self.size:
            self._text.write(b"\r\n")
        return self._text.getvalue()

    def _keep(self, text: bytes) -> None:
        # Chunk by chunk, so that others are served meanwhile. `feed` never cuts a CRLF in two.
        if contains(text, b"\r\n."):
            text = text.replace(b"\r\n.", b"\r\n")
        text = with_crlf(text)
        start = 0 if self.size else 2  # The line end of DATA is counted in place of the last one.
        self.size += len(text)
        if self.size > self._max_bytes:
            self.too_big = True
            self.drop()
        elif not self.dropped:
            self._text.write(text[start:])


def with_crlf(text: bytes) -> bytes:
    # All is well if the CRs, moved on by one place, are exactly where the LFs are.
    if b"\0" + translate(text, _IS_CR) == translate(text, _IS_LF) + b"\0":
        return text
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def encode_data(message: bytes) -> tuple[bytes, bytes]:
    """What to send after 354, for a message that starts with a header and whose lines all end in CRLF."""
    if contains(message, b"\r\n."):
        message = message.replace(b"\r\n.", b"\r\n..")
    return message, b".\r\n"


def received_from(helo: str, address: str, hostname: str) -> str:
    """The start of our Received line, which is the same for a whole session."""
    literal = f"IPv6:{address}" if ":" in address else address
    return f"Received: from {_NOT_IN_A_NAME.sub('_', helo)} ([{literal}])\r\n\tby {hostname} (spamguard)"


def protocol_name(*, extended: bool, secure: bool, utf8: bool) -> str:
    """RFC 3848, and RFC 6531 section 4.3."""
    if not extended:
        return "SMTP"
    return ("UTF8SMTP" if utf8 else "ESMTP") + ("S" if secure else "")


def received(start: str, protocol: str, queue_id: str) -> bytes:
    return f"{start} with {protocol} id {queue_id};\r\n\t{_date(int(time.time()))}\r\n".encode()


def header_of(message: bytes) -> bytes:
    """The lines before the first empty one. Of too many, more than MAX_HEADER_BYTES but not all."""
    if message.startswith(b"\r\n"):
        return b""
    enough = MAX_HEADER_BYTES + 4
    end: int = find(message, b"\r\n\r\n", 0, enough)
    return message[: enough if end < 0 else end]


def is_looping(header: bytes) -> bool:
    if count(header, b"\n") < MAX_HOPS - 1:
        return False
    lines = b"\n" + header.lower()
    # Without an empty line, the text starts at the first line that is no field, and may quote other mail.
    text = _NOT_A_FIELD.search(lines)
    return lines.count(b"\nreceived:", 0, text.start() if text else None) >= MAX_HOPS


@functools.lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, localtime=True)
