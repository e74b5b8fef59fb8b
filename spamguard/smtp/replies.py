"""SMTP replies, to and from bytes (RFC 5321 section 4.2). No I/O."""

import re
from dataclasses import dataclass
from functools import lru_cache

MAX_REPLY_BYTES = 16_384  # Twenty times a long answer to EHLO.
MAX_TEXT = 506  # RFC 5321 section 4.5.3.1.5: 512 bytes a line, with the code and CRLF.
MAX_REMEMBERED_REPLIES = 32  # A server answers nearly every command in the same few words.

_PLAIN_REPLY = re.compile(rb"([2-5][0-9][0-9]) ([ -~]{0,%d})\r\n" % MAX_TEXT)
_LINE = re.compile(rb"([2-5][0-9][0-9])(?:([ -])(.*?))?\r?\n")
_UNPRINTABLE = re.compile(rb"[^ -~]")


@dataclass
class Reply:
    """Never changed once made. Most are used over and over, so what follows from them is kept."""

    code: int
    text: str  # Printable ASCII, with "\n" between lines.

    def __post_init__(self) -> None:
        code, text = self.code, self.text
        self.ok, self.permanent = code < 300, code >= 500
        lines = f"{code} {text}\r\n"
        if "\n" in text:
            *first, last = text.split("\n")
            lines = "".join([f"{code}-{line}\r\n" for line in first]) + f"{code} {last}\r\n"
        self.encoded = lines.encode()

    def deferred(self) -> "Reply":
        """The same reason, as a failure that the sender will retry."""
        return Reply(451, re.sub(r"(?m)^5(?=\.\d)", "4", self.text))

    def __str__(self) -> str:
        return f"{self.code} {self.text}".replace("\n", " ")


OUR_FAULT = Reply(451, "4.3.0 Local problem, please retry")


class RefusalError(Exception):
    """We refuse a command, without asking the next hop."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(code, text)
        self.reply = Reply(code, text)


@lru_cache(MAX_REMEMBERED_REPLIES)
def split_reply(data: bytes) -> tuple[Reply, bytes] | None:
    """The first reply and the bytes after it, or None until it is whole. ValueError if it is not SMTP."""
    if plain := _PLAIN_REPLY.fullmatch(data):
        return Reply(int(plain[1]), plain[2].decode()), b""
    lines, position = [], 0
    while line := _LINE.match(data, position, MAX_REPLY_BYTES):
        # The text goes on to our client and into the log, where a control character could forge a line.
        lines.append(_UNPRINTABLE.sub(b"?", line[3] or b"")[:MAX_TEXT].decode())
        position = line.end()
        if line[2] != b"-":
            return Reply(int(line[1]), "\n".join(lines)), data[position:]
    if b"\n" in data[position:] or len(data) > MAX_REPLY_BYTES:
        raise ValueError(f"not an SMTP reply: {data[position : position + 80]!r}")
    return None
