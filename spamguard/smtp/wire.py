"""One connection, to a client or to the next hop: a buffer to read from, under a deadline.

Nothing here cancels a task. A reader learns that the peer has gone only when it next waits for it,
so a delivery under way always runs to its end.
"""

import asyncio
import math
import ssl
from typing import cast

MAX_BUFFERED = 2**18  # Beyond this, TCP makes the peer wait until we have caught up.
LINGER_SECONDS = 5.0  # How long a peer has to take our last words.


class HangupError(Exception):
    """Nothing more will be read from this connection."""


class SilenceError(HangupError):
    """The peer missed its deadline."""


class Wire(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.buffer = b""
        self.ended: HangupError | None = None
        self.secure = False
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._paused = False
        self._allowed_at = self._deadline = 0.0
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = float("inf")

    def allow(self, seconds: float) -> None:
        """Set the deadline for what we wait for next."""
        self._allowed_at = self._loop.time()
        self._deadline = self._allowed_at + seconds

    @property
    def awaited_since(self) -> float:
        return self._allowed_at if self._waiter else math.inf

    def more(self) -> asyncio.Future[None]:
        """Wait until the buffer has grown or the connection has ended. Raises HangupError if it had."""
        if self.ended:
            raise self.ended
        if self._paused:
            self._paused = False
            self.transport.resume_reading()
        if self._deadline < self._alarm_at:  # Moving the timer for every command would cost too much.
            if self._deadline < self._loop.time():
                raise SilenceError("timed out")
            self._set_alarm()
        self._waiter = self._loop.create_future()
        return self._waiter

    async def line(self, max_bytes: int) -> bytes:
        """The next line, without its LF. Of one that is too long, more than `max_bytes` but not all."""
        while b"\n" not in self.buffer:
            self.buffer = self.buffer[: max_bytes + 1]
            await self.more()
        line, _, self.buffer = self.buffer.partition(b"\n")
        return line

    async def start_tls(self, context: ssl.SSLContext, seconds: float, peer_name: str | None = None) -> None:
        """Shake hands: as the client of `peer_name`, or else as the server."""
        self.buffer = b""  # RFC 3207 section 6: what came in the clear may be an attacker's.
        self.secure = True
        transport = await self._loop.start_tls(
            self.transport,
            self,
            context,
            server_side=peer_name is None,
            server_hostname=peer_name,
            ssl_handshake_timeout=seconds,
        )
        if transport is None:
            raise HangupError("connection closed")
        self.transport = transport

    def end(self, cause: HangupError) -> None:
        """Stop waiting for the peer. We can still write to it."""
        self.ended = self.ended or cause
        self._wake()

    def close(self, linger: float = LINGER_SECONDS) -> None:
        self.end(HangupError("connection closed"))
        self._clear_alarm()
        if not self.transport.is_closing():
            must_wait = self.secure or self.transport.get_write_buffer_size()
            self.transport.close()
            if must_wait:
                self._alarm = self._loop.call_later(linger, self.transport.abort)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        if len(self.buffer) > MAX_BUFFERED and not self._paused:
            self._paused = True
            self.transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        self.end(HangupError("connection closed"))
        return not self.secure  # A peer that has only stopped talking still gets its answers.

    def connection_lost(self, exc: Exception | None) -> None:
        self.end(HangupError(str(exc or "connection closed")))
        self._clear_alarm()

    def _wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter and not waiter.done():
            waiter.set_result(None)

    def _set_alarm(self) -> None:
        self._clear_alarm()
        self._alarm_at = self._deadline
        self._alarm = self._loop.call_at(self._deadline, self._ring)

    def _clear_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm, self._alarm_at = None, float("inf")

    def _ring(self) -> None:
        overdue = self._deadline <= self._alarm_at
        self._clear_alarm()
        if self._waiter is None:
            return  # The peer owes us nothing just now.
        if overdue:
            self.end(SilenceError("timed out"))
        else:
            self._set_alarm()


def server_context(certificate: str, key: str | None) -> ssl.SSLContext:
    """Raises OSError unless these are readable, unencrypted PEM files."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # With no password given, OpenSSL would wait for one to be typed.
    context.load_cert_chain(certificate, key, password="")
    return context
