"""Just enough of an SMTP, a milter and a spamd client to put real mail through a filter.

They share no code with the servers, so that one fault cannot hide in both.
"""

import asyncio
import re
import struct
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from typing import NamedTuple

from harness import LOOPBACK, with_crlf, without_separator

CLIENT_ADDRESS = "192.0.2.1"
MILTER_CHUNK_BYTES = 65_535

# For each event of the milter protocol: the flag by which a filter declines it, and that for "no reply".
_MILTER_FLAGS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
}
_KEEPS_LEADING_SPACE = 0x100000


class Mail(NamedTuple):
    text: bytes  # With CRLF.
    sender: str = "ann@client.example"
    recipient: str = "bob@example.com"
    forwarded_for: str = ""  # The client that XFORWARD names.

    @classmethod
    def of(cls, stored: bytes) -> "Mail":
        return cls(with_crlf(without_separator(stored)))


class Reply(NamedTuple):
    is_deferred: bool
    text: bytes
    sent_at: float  # By `perf_counter`: when the text, made ready, began to be written.


Send = Callable[[Mail], Awaitable[Reply]]


def fields_in(header: bytes) -> list[bytes]:
    return re.split(rb"\r\n(?![ \t])", header)


@asynccontextmanager
async def smtp(port: int) -> AsyncIterator[Send]:
    """One connection, without pipelining."""
    reader, writer = await asyncio.open_connection(LOOPBACK, port)

    async def say(data: bytes, expect: bytes = b"250") -> bytes:
        writer.write(data)
        while (line := await reader.readline())[3:4] == b"-":
            pass
        assert line and line.startswith(expect), (data[:40], line)
        return line

    async def send(mail: Mail) -> Reply:
        if mail.forwarded_for:
            await say(f"XFORWARD ADDR={mail.forwarded_for}\r\n".encode())
        await say(f"MAIL FROM:<{mail.sender}>\r\n".encode())
        await say(f"RCPT TO:<{mail.recipient}>\r\n".encode())
        await say(b"DATA\r\n", b"354")
        stuffing = b"." if mail.text.startswith(b".") else b""
        data, sent_at = stuffing + mail.text.replace(b"\n.", b"\n..") + b".\r\n", time.perf_counter()
        line = await say(data, b"")
        return Reply(line.startswith(b"4"), line, sent_at)

    with closing(writer):
        await say(b"", b"220")
        await say(b"EHLO client.example\r\n")
        yield send
        await say(b"QUIT\r\n", b"221")


@asynccontextmanager
async def milter(port: int) -> AsyncIterator[Send]:
    """Postfix's side of protocol 6."""
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    pending: list[bytes] = []

    def put(command: bytes, data: bytes = b"") -> None:
        pending.append(struct.pack("!I", len(data) + 1) + command + data)

    async def get() -> bytes:
        writer.write(b"".join(pending))
        pending.clear()
        return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))

    async def event(command: bytes, data: bytes = b"") -> None:
        declined, without_reply = _MILTER_FLAGS[command]
        if not flags & declined:
            put(command, data)
            if not flags & without_reply:
                reply = await get()
                assert reply == b"c", (command, reply)

    async def send(mail: Mail) -> Reply:
        header, _, body = mail.text.partition(b"\r\n\r\n")
        await event(b"M", f"<{mail.sender}>\0".encode())
        await event(b"R", f"<{mail.recipient}>\0".encode())
        await event(b"T")
        for field in fields_in(header.replace(b"\0", b"")):
            name, colon, value = field.replace(b"\r\n", b"\n").partition(b":")
            if colon:
                value = value if flags & _KEEPS_LEADING_SPACE else value.lstrip()
                await event(b"L", b"%b\0%b\0" % (name, value))
        await event(b"N")
        for start in range(0, len(body), MILTER_CHUNK_BYTES):
            await event(b"B", body[start : start + MILTER_CHUNK_BYTES])
        put(b"E")
        sent_at, said = time.perf_counter(), [await get()]
        while said[-1][:1] not in b"acdrty":  # Edits come before the final answer.
            said.append(await get())
        put(b"A")
        return Reply(said[-1].startswith((b"t", b"y4")), b"\n".join(said), sent_at)

    with closing(writer):
        put(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
        flags = int.from_bytes((await get())[9:13])
        await event(b"C", b"client.example\x004%b%b\0" % (struct.pack("!H", 40_000), CLIENT_ADDRESS.encode()))
        await event(b"H", b"client.example\0")
        yield send
        put(b"Q")
        writer.write(b"".join(pending))


@asynccontextmanager
async def spamd(port: int, verb: bytes = b"CHECK") -> AsyncIterator[Send]:
    """The protocol takes a connection for each message."""

    async def send(mail: Mail) -> Reply:
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        with closing(writer):
            sent_at, length = time.perf_counter(), len(mail.text)
            writer.write(b"%b SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (verb, length, mail.text))
            writer.write_eof()
            text = await reader.read()
        return Reply(b"\nSpam: " not in text, text, sent_at)

    yield send


CLIENTS: dict[str, Callable[[int], AbstractAsyncContextManager[Send]]] = {
    "smtp": smtp,
    "milter": milter,
    "spamd": spamd,
}
