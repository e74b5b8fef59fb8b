"""The milter protocol: a record for each command, out of bytes cut anywhere; our replies; the terms. No I/O.

The codes and layouts are those of libmilter's mfdef.h. A reader gets the bytes after the code, and raises
ValueError if they are not that command's.
"""

import struct
from collections.abc import Callable, Collection, Iterator
from struct import pack

from msgspec import Struct

from spamguard.checks.check import Stage
from spamguard.pipeline.delivery import Abilities

MAX_TEXT_BYTES = 1024  # Kept of an address, a name or a macro. RFC 5321 section 4.5.3.1 allows 256.

HEADER = ord("L")
# The most that libmilter ever allows. Body chunks have 64 KiB, and Postfix's header_size_limit is 100 KiB.
MAX_PACKET_BYTES = 2**20
_length_and_code = struct.Struct("!IB").unpack_from  # The length counts the code.

OLDEST_VERSION, NEWEST_VERSION = 2, 6
# Actions and protocol flags, from libmilter's mfapi.h and mfdef.h.
ADD_HEADERS, REMOVE_RECIPIENTS, CHANGE_HEADERS = 0x01, 0x08, 0x10
NO_END_OF_HEADERS, NO_UNKNOWN, NO_DATA = 0x40, 0x100, 0x200
LEADING_SPACE = 0x100000  # Values keep the white space after the colon, in both directions.

WANTED_ACTIONS = ADD_HEADERS | REMOVE_RECIPIENTS | CHANGE_HEADERS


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
    arguments: bytes  # As the client wrote them, each ending in NUL. Empty if they are too long to keep.


class Rcpt(Command):
    address: str
    arguments: bytes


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
    names, values = [], []
    for packet in packets:
        strings = packet.split(b"\0")
        if len(strings) != 3 or strings[2]:
            raise ValueError("a header is not a name and a value")
        names.append(strings[0])
        values.append(strings[1])
    return Headers(names, values)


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
    ord("M"): lambda data: Mail(_address(data), data if len(data) <= MAX_TEXT_BYTES else b""),
    ord("R"): lambda data: Rcpt(_address(data), data if len(data) <= MAX_TEXT_BYTES else b""),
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


# The commands that await a reply unless their flag is agreed.
NO_REPLY: dict[type[Command], int] = {
    Headers: 0x80,
    Connect: 0x1000,
    Helo: 0x2000,
    Mail: 0x4000,
    Rcpt: 0x8000,
    Data: 0x10000,
    Unknown: 0x20000,
    EndOfHeaders: 0x40000,
    BodyChunk: 0x80000,
}
STAGES: dict[type[Command], Stage] = {
    Connect: Stage.CONNECT,
    Mail: Stage.MAIL,
    Rcpt: Stage.RCPT,
}
WANTED_FLAGS = NO_END_OF_HEADERS | NO_UNKNOWN | NO_DATA | LEADING_SPACE | sum(NO_REPLY.values())


def _packet(code_and_data: bytes) -> bytes:
    return len(code_and_data).to_bytes(4) + code_and_data


CONTINUE = _packet(b"c")
DISCARD = _packet(b"d")  # The client hears 250.


def agree(version: int, actions: int, flags: int) -> bytes:
    return _packet(pack("!cIII", b"O", version, actions, flags))


def refuse(smtp_reply: str) -> bytes:
    """`smtp_reply` is like "550 5.7.1 Text". Mail servers read it as a printf format."""
    return _packet(b"y%b\0" % smtp_reply.replace("%", "%%").encode())


def prepend_header(name: bytes, value: bytes) -> bytes:
    """At position 0, which is above the mail server's own Received field."""
    return _packet(b"i\0\0\0\0%b\0%b\0" % (name, value))


def append_header(name: bytes, value: bytes) -> bytes:
    return _packet(b"h%b\0%b\0" % (name, value))


def change_header(name: bytes, number: int, value: bytes) -> bytes:
    """`number` counts the fields of that name, from 1."""
    return _packet(b"m%b%b\0%b\0" % (number.to_bytes(4), name, value))


def delete_header(name: bytes, number: int) -> bytes:
    return change_header(name, number, b"")


def remove_recipient(arguments: bytes) -> bytes:
    """With all that it expands to. It is spelled as in RCPT, but Postfix has dropped a source route."""
    spelled = arguments.partition(b"\0")[0]
    spellings = [spelled]
    if spelled.lstrip(b" <").startswith(b"@"):
        spellings.append(b"<%b>" % _address(arguments).encode())
    return b"".join(_packet(b"-%b\0" % one) for one in spellings)


class Terms:
    def __init__(self, offer: Offer, stages: Collection[Stage]) -> None:
        """A reply before the message ends costs a round trip, so we ask to give one only at `stages`."""
        if offer.version < OLDEST_VERSION:
            raise ValueError(f"milter protocol {offer.version} is too old: use {NEWEST_VERSION}")
        version = min(offer.version, NEWEST_VERSION)
        self.stages = {kind: stage for kind, stage in STAGES.items() if stage in stages}
        actions = offer.actions & WANTED_ACTIONS
        self.abilities = Abilities(
            "milter",
            can_reject=True,
            can_split=bool(actions & REMOVE_RECIPIENTS),
            stages_run=frozenset(stages),
        )
        flags = offer.flags & WANTED_FLAGS & ~sum(NO_REPLY[kind] for kind in self.stages)
        self.reply = agree(version, actions, flags)
        self.awaiting_reply = frozenset(kind for kind, flag in NO_REPLY.items() if not flags & flag)
        self.may_add = bool(actions & ADD_HEADERS)
        self.may_change = bool(actions & CHANGE_HEADERS)
        # What the mail server takes away after a colon, and puts back itself.
        self.implied_space = b"" if flags & LEADING_SPACE else b" "
        # Not every server that speaks version 2 can insert.
        self.add_header = prepend_header if version > OLDEST_VERSION else append_header
