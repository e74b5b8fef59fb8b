"""Received lines: ours, and counting those before it (RFC 5321 sections 4.4 and 6.3). No I/O."""

import functools
import re
import time
from email.utils import formatdate

from stringzilla import count, find

from spamguard.message.edit import MAX_HEADER_BYTES

MAX_HOPS = 100  # The least that RFC 5321 section 6.3 advises.

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._:\[\]-]")
_NOT_A_FIELD = re.compile(rb"\n(?![ \t]|[!-9;-~]++[ \t]*+:)")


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
