"""Sending mail to a running filter over several connections, with an SMTP sink behind it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from typing import NamedTuple

from clients import CLIENTS, Mail, Reply
from harness import LOOPBACK
from processes import cpu_seconds, wait_until_idle

CONNECTIONS = 8
MAX_MESSAGE_BYTES = 2**27

_GREETING = b"250-sink\r\n250-PIPELINING\r\n250-8BITMIME\r\n250-DSN\r\n250 SMTPUTF8\r\n"


class Answer(NamedTuple):
    reply: Reply
    seconds: float
    copies: list[bytes]  # What reached the sink since the answer before, on any connection.


class Speed(NamedTuple):
    per_cpu_second: float
    per_second: float


class Server(NamedTuple):
    protocol: str
    port: int
    pids: tuple[int, ...]
    sink_port: int = 0

    def send(self, mail: Sequence[Mail], connections: int = CONNECTIONS, rate: float = 0) -> list[Answer]:
        """The answers, in the order of the mail. With a rate, so many messages fall due each second."""
        return asyncio.run(self._send(mail, connections, rate))

    def deliver(self, mail: Sequence[Mail], connections: int = CONNECTIONS, rate: float = 0) -> list[Answer]:
        """The same, but it fails if the filter saved itself work by putting mail off or losing it."""
        answers = self.send(mail, connections, rate)
        deferred = [answer.reply.text for answer in answers if answer.reply.is_deferred]
        assert not deferred, f"{len(deferred)} deferred: {deferred[0]!r}"
        if self.protocol == "smtp":
            accepted = sum(answer.reply.text.startswith(b"250") for answer in answers)
            arrived = sum(len(answer.copies) for answer in answers)
            assert accepted == arrived, f"{accepted} accepted, {arrived} arrived"
        return answers

    def speed(self, mail: Sequence[Mail], may_defer: bool = False) -> Speed:
        """Start-up is not counted. What is left to do after the last answer is."""
        wait_until_idle(*self.pids)
        began, used = time.perf_counter(), cpu_seconds(*self.pids)
        (self.send if may_defer else self.deliver)(mail)
        seconds = time.perf_counter() - began
        wait_until_idle(*self.pids)
        used = max(cpu_seconds(*self.pids) - used, 0.01)  # The kernel counts in hundredths.
        return Speed(len(mail) / used, len(mail) / seconds)

    async def _send(self, mail: Sequence[Mail], connections: int, rate: float) -> list[Answer]:
        waiting, answers = enumerate(mail), dict[int, Answer]()

        async def lane() -> None:
            async with CLIENTS[self.protocol](self.port) as send:
                for number, one in waiting:
                    # Mail that found no free connection has waited since it fell due.
                    due = began + number / rate if rate else time.perf_counter()
                    if (early := due - time.perf_counter()) > 0:
                        await asyncio.sleep(early)
                        due = time.perf_counter()
                    reply = await send(one)
                    answers[number] = Answer(reply, time.perf_counter() - due, arrived.copy())
                    arrived.clear()

        async with sink(self.sink_port) as arrived:
            began = time.perf_counter()
            await asyncio.gather(*(lane() for _ in range(connections)))
        return [answers[number] for number in range(len(mail))]


@asynccontextmanager
async def sink(port: int) -> AsyncIterator[list[bytes]]:
    """An SMTP server that takes everything."""
    arrived: list[bytes] = []
    sessions: list[asyncio.Task[None]] = []

    async def session(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            writer.write(b"220 sink\r\n")
            while (line := await reader.readline()) and line != b"QUIT\r\n":
                if line == b"DATA\r\n":
                    writer.write(b"354 Go on\r\n")
                    arrived.append((await reader.readuntil(b"\r\n.\r\n"))[:-3].replace(b"\r\n.", b"\r\n"))
                writer.write(_GREETING if line.startswith(b"EHLO") else b"250 Ok\r\n")

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions.append(asyncio.create_task(session(reader, writer)))

    with closing(await asyncio.start_server(accept, LOOPBACK, port, limit=MAX_MESSAGE_BYTES, backlog=1024)):
        yield arrived  # The sessions that the relay keeps open end with the event loop.
