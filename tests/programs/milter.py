"""A mail server's side of the milter protocol, as Postfix plays it. It shares no code with the server."""

import re
import socket
import struct
from dataclasses import dataclass

from tests.programs import LOOPBACK, PATIENCE

ADD_HEADERS, REMOVE_RECIPIENTS, CHANGE_HEADERS, ALL_ACTIONS = 0x01, 0x08, 0x10, 0x1FF
LEADING_SPACE, ALL_FLAGS = 0x100000, 0x1FFFFF
# For each command, the flags that mean "do not send it" and "expect no reply".
STAGES = {
    b"C": (0x001, 0x01000),
    b"H": (0x002, 0x02000),
    b"M": (0x004, 0x04000),
    b"R": (0x008, 0x08000),
    b"T": (0x200, 0x10000),
    b"L": (0x020, 0x00080),
    b"N": (0x040, 0x40000),
    b"B": (0x010, 0x80000),
    b"U": (0x100, 0x20000),
}
CHUNK_BYTES = 65_535


def packet(command, data=b""):
    return struct.pack("!I", len(data) + 1) + command + data


def strings(*texts):
    return b"".join(text.encode() + b"\0" for text in texts)


def split(message):
    """A message's [name, value] fields, folded with bare LF, and its body, with CRLF."""
    head, _, body = message.replace(b"\r\n", b"\n").partition(b"\n\n")
    fields = [field.split(b":", 1) for field in re.split(rb"\n(?![ \t])", head.removesuffix(b"\n"))]
    return fields, body.replace(b"\n", b"\r\n")


@dataclass
class Outcome:
    refusal: str | None  # The SMTP reply, unless the message was accepted.
    message: bytes  # With the milter's edits made, and CRLF line ends.
    removed: tuple[str, ...] = ()  # The recipients that it took out of the envelope.


class Client:
    """`address` is a loopback port, a (host, port) pair, or a Unix socket's path."""

    def __init__(self, address, version=6, actions=ALL_ACTIONS, flags=ALL_FLAGS):
        if isinstance(address, int | tuple):
            self.socket = socket.create_connection(
                (LOOPBACK, address) if isinstance(address, int) else address, PATIENCE
            )
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(PATIENCE)
            self.socket.connect(str(address))
        self._replies = self.socket.makefile("rb")
        self.put(b"O", struct.pack("!III", version, actions, flags))
        self.version, self.actions, self.flags = struct.unpack("!xIII", self.get())
        assert self.version <= version
        assert not self.actions & ~actions
        assert not self.flags & ~flags

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._replies.close()
        self.socket.close()

    def put(self, command, data=b""):
        self.socket.sendall(packet(command, data))

    def get(self):
        """The next reply, starting with its code. Empty if the milter has hung up."""
        return self._replies.read(int.from_bytes(self._replies.read(4)))

    def event(self, command, data=b"", macros=None):
        if macros:
            self.put(b"D", command + strings(*(text for pair in macros.items() for text in pair)))
        unwanted, no_reply = STAGES[command]
        if not self.flags & unwanted:
            self.put(command, data)
            assert self.flags & no_reply or self.get() == b"c"

    def greet(self, address="192.0.2.1", helo="mail.client.example"):
        family = b"6" if ":" in address else b"4"
        self.event(b"C", strings("unknown") + family + struct.pack("!H", 40000) + strings(address))
        self.event(b"H", strings(helo))

    def begin(self, message, *recipients, sender="sender@client.example", login=None):
        """Send all of a message but its end."""
        self._fields, self._body = split(message)
        self.event(b"M", strings(f"<{sender}>", "BODY=8BITMIME"), login and {"{auth_authen}": login})
        for recipient in recipients or ["ann@example.com"]:
            self.event(b"R", strings(f"<{recipient}>", "NOTIFY=NEVER"))
        self.event(b"T")
        for name, value in self._fields:
            shown = value if self.flags & LEADING_SPACE else value.removeprefix(b" ")
            self.event(b"L", b"%b\0%b\0" % (name, shown))
        self.event(b"N")
        for start in range(0, len(self._body), CHUNK_BYTES):
            self.event(b"B", self._body[start : start + CHUNK_BYTES])

    def finish(self, queue_id="4F2A81C0"):
        self.put(b"D", b"E" + strings("i", queue_id))
        self.put(b"E")
        removed = []
        while (reply := self.get())[:1] in (b"h", b"i", b"m", b"-"):
            if reply[:1] == b"-":
                assert self.actions & REMOVE_RECIPIENTS
                removed.append(reply[1:-1].decode().strip("<>"))
            else:
                self._edit(reply[:1], reply[1:])
        assert reply[:1] in (b"c", b"y"), reply
        head = b"".join(b"%b:%b\n" % (name, value) for name, value in self._fields) + b"\n"
        return Outcome(
            reply[1:-1].decode() or None, head.replace(b"\n", b"\r\n") + self._body, tuple(removed)
        )

    def send(self, message, *recipients, **envelope):
        self.begin(message, *recipients, **envelope)
        return self.finish()

    def _edit(self, code, data):
        assert self.actions & (CHANGE_HEADERS if code == b"m" else ADD_HEADERS)
        index, data = (len(self._fields), data) if code == b"h" else (int.from_bytes(data[:4]), data[4:])
        name, value, _ = data.split(b"\0")
        field = [name, value if self.flags & LEADING_SPACE else b" " + value]
        if code == b"m":
            places = [at for at, (old, _) in enumerate(self._fields) if old.rstrip().lower() == name.lower()]
            at = places[index - 1]
            self._fields[at : at + 1] = [field] if value else []
        else:
            self._fields.insert(index, field)


def send(address, message, *recipients, **envelope):
    """Put one message through the milter at `address`, on a connection of its own."""
    with Client(address) as client:
        client.greet()
        outcome = client.send(message, *recipients, **envelope)
        client.put(b"Q")
        return outcome
