"""The text of a message as it travels after DATA (RFC 5321 section 4.5.2). No I/O.

Only CRLF.CRLF ends a message. A bare CR or LF becomes CRLF before anything else looks at the text,
so the scanner, the removal of forged headers and the next hop all see the same lines.
"""

from io import BytesIO

from stringzilla import contains, find, translate

END = b"\r\n.\r\n"

_IS_CR = bytes(byte == ord("\r") for byte in range(256))
_IS_LF = bytes(byte == ord("\n") for byte in range(256))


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
