"""What a mail server tells a milter: bytes, cut anywhere, into a record for each command. No I/O.

The codes and layouts are those of libmilter's mfdef.h. A reader gets the bytes after the code, and raises
ValueError if they are not that command's.
"""

import struct
from collections.abc import Callable, Iterator

from msgspec import Struct

MAX_TEXT_BYTES = 1024  # Kept of an address, a name or a macro. RFC 5321 section 4.5.3.1 allows 256.

HEADER = ord("L")
# The most that libmilter ever allows. Body chunks have 64 KiB, and Postfix's header_size_limit is 100 KiB.
MAX_PACKET_BYTES = 2**20
_length_and_code = struct.Struct("!IB").unpack_from  # The length counts the code.


class Command(Struct, gc=False):
    pass


class Offer(Command):
    version: int
    actions: int
    flags: int


class Macros(Command):
    """Sent before the command that they belong to, and even if that one is left out."""

    for_mail: bool
    queue_id: str
    login: str


class Connect(Command):
    address: str  # Empty unless the client came by IP.


class Helo(Command):
    name: str


class Mail(Command):
    sender: str


class Rcpt(Command):
    address: str


class Data(Command):
    pass


class Headers(Command):
    """Header packets that came in a row. They are most of all packets, so they are handled in bulk."""

    names: list[bytes]
    values: list[bytes]  # Folded with bare LF.


class EndOfHeaders(Command):
    pass


class BodyChunk(Command):
    chunk: bytes


class EndOfMessage(Command):
    chunk: bytes


class Abort(Command):
    pass


class Unknown(Command):
    """An SMTP command that the mail server does not know."""


class Quit(Command):
    pass


class NextClient(Command):
    """As Quit, but the connection goes on to serve another SMTP client."""


def read_headers(packets: list[bytes]) -> Headers:
    strings = b"".join(packets).split(b"\0")
    if strings.pop() or len(strings) != 2 * len(packets):
        raise ValueError("a header is not a name and a value")
    return Headers(strings[::2], strings[1::2])


def _offer(data: bytes) -> Offer:
    if len(data) < 12:
        raise ValueError("an offer is too short")
    return Offer(int.from_bytes(data[:4]), int.from_bytes(data[4:8]), int.from_bytes(data[8:12]))


def _macros(data: bytes) -> Macros:
    strings = data[1:].split(b"\0")
    if not data or strings.pop() or len(strings) % 2:
        raise ValueError("macros are not names and values")
    macros = dict(zip(strings[::2], strings[1::2], strict=True))
    queue_id = macros.get(b"i") or macros.get(b"{i}", b"")
    return Macros(data.startswith(b"M"), _text(queue_id), _text(macros.get(b"{auth_authen}", b"")))


def _connect(data: bytes) -> Connect:
    _host, _, rest = data.partition(b"\0")
    family, address = rest[:1], rest[3:]  # The port lies between them.
    if family in (b"L", b"U"):
        return Connect("")
    if family not in (b"4", b"6"):
        raise ValueError("a client's address is of no known family")
    return Connect(_first_string(address[5:] if address[:5].lower() == b"ipv6:" else address))


def _address(data: bytes) -> str:
    """The first string without angle brackets. ESMTP parameters follow it."""
    address = _first_string(data).strip().removeprefix("<").removesuffix(">")
    # RFC 5321 section 4.1.1.3: a source route is ignored.
    return address.partition(":")[2] if address.startswith("@") else address


def _first_string(data: bytes) -> str:
    string, end, _ = data.partition(b"\0")
    if not end:
        raise ValueError("a string has no end")
    return _text(string)


def _text(string: bytes) -> str:
    return string[:MAX_TEXT_BYTES].decode(errors="replace")


READERS: dict[int, Callable[[bytes], Command]] = {
    ord("O"): _offer,
    ord("D"): _macros,
    ord("C"): _connect,
    ord("H"): lambda data: Helo(_first_string(data)),
    ord("M"): lambda data: Mail(_address(data)),
    ord("R"): lambda data: Rcpt(_address(data)),
    ord("T"): lambda _: Data(),
    ord("N"): lambda _: EndOfHeaders(),
    ord("B"): BodyChunk,
    ord("E"): EndOfMessage,
    ord("A"): lambda _: Abort(),
    ord("U"): lambda _: Unknown(),
    ord("Q"): lambda _: Quit(),
    ord("K"): lambda _: NextClient(),
}


class MilterCodec:
    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._needed = 0  # The size at which that is worth another look.

    @property
    def is_between_packets(self) -> bool:
        return not self._unfinished

    def feed(self, data: bytes) -> Iterator[Command]:
        """The commands that `data` completes. After a ValueError the rest of the stream has no meaning."""
        if self._unfinished:
            self._unfinished += data
            if len(self._unfinished) < self._needed:
                return
            data = bytes(self._unfinished)
        headers: list[bytes] = []
        start, end, size = 0, 0, len(data)
        while start + 4 < size:
            length, code = _length_and_code(data, start)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise ValueError(f"a packet has {length} bytes, not 1 to {MAX_PACKET_BYTES}")
            if (end := start + 4 + length) > size:
                break
            if code == HEADER:
                headers.append(data[start + 5 : end])
            else:
                if headers:
                    yield read_headers(headers)
                    headers = []
                if code not in READERS:
                    raise ValueError(f"{chr(code)!r} is not a milter command")
                yield READERS[code](data[start + 5 : end])
            start = end
        self._unfinished, self._needed = bytearray(data[start:]), end - start
        if headers:
            yield read_headers(headers)
