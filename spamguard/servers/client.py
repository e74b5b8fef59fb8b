"""A client of the milter or spamd server: its socket, read and written under the idle timeout.

Not an asyncio transport: spamd has a connection for each message, and mostly its request is there when we
accept it and our reply fits in the kernel's buffer. The event loop then need never hear of the socket.
"""

import asyncio
import math
import socket
from contextlib import suppress
from socket import MSG_DONTWAIT

from spamguard.servers.capacity import Share
from spamguard.settings.listener import ListenerSettings

READ_BYTES = 2**16


class ProtocolError(Exception):
    """The client was silent, or sent something wrong. The text is logged, and the connection closed."""


class Client:
    def __init__(
        self, loop: asyncio.AbstractEventLoop, accepted: socket.socket, host: str, settings: ListenerSettings
    ) -> None:
        self.socket = accepted
        self.host = host  # Its IP address. On a Unix socket it has none.
        self.settings = settings  # As they were when it connected.
        self.share = Share()
        self._loop = loop
        self._is_new = True
        self._is_idle = self._is_stopping = self._is_watched = False
        self._waiter: asyncio.Future[None] | None = None
        self._waiting_since = self._answered_at = loop.time()
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def awaited_since(self) -> float:
        """Bytes that complete nothing do not count, or a trickle would do."""
        return self._answered_at if self._waiter and not self._waiter.done() else math.inf

    def give_way(self) -> None:
        assert self._waiter
        self._waiter.set_exception(ProtocolError("max_connections is reached, and it was the slowest"))

    async def read(self, *, idle: bool = False) -> bytes:
        """Whatever has arrived, or b"" once the client has stopped sending. It may still be listening.

        `idle` says that no message is under way, so a daemon that is stopping need not wait for more.
        """
        self._is_idle = idle
        while True:
            # Later reads go by the event loop even if there is more, so that no client can keep it.
            if not (self._is_new or (idle and self._is_stopping)):
                await self._readable()
            self._is_new = False
            try:
                return self.socket.recv(READ_BYTES, MSG_DONTWAIT)
            except BlockingIOError:
                if idle and self._is_stopping:
                    return b""
            except OSError:
                return b""

    async def write(self, data: bytes) -> None:
        """Returns once the kernel has it all. A client that has gone is noticed by the next read."""
        try:
            sent = self.socket.send(data, MSG_DONTWAIT)
        except OSError:
            sent = 0
        if sent < len(data):
            await self._write_slowly(memoryview(data)[sent:])
        self._answered_at = self._loop.time()

    def stop(self) -> None:
        self._is_stopping = True
        if self._is_idle:
            self._wake()

    def close(self) -> None:
        self._unwatch()
        if self._alarm:
            self._alarm.cancel()
        # RFC 2525 section 2.17: with anything unread, closing is a reset, which drops the end of our reply.
        with suppress(OSError):
            self.socket.recv(READ_BYTES, MSG_DONTWAIT)
        self.socket.close()

    async def _write_slowly(self, rest: memoryview) -> None:
        self.socket.setblocking(False)
        try:
            async with asyncio.timeout(self.settings.idle_timeout):
                with suppress(OSError):
                    await self._loop.sock_sendall(self.socket, rest)
        except TimeoutError:
            raise ProtocolError("it does not read our replies") from None

    def _readable(self) -> asyncio.Future[None]:
        """The watch and the alarm stay from one wait to the next, since setting them costs more than it."""
        if not self._is_watched:
            self._is_watched = True
            self._loop.add_reader(self.socket.fileno(), self._wake)
        if not self._alarm:
            self._alarm = self._loop.call_later(self.settings.idle_timeout, self._ring)
        self._waiting_since = self._loop.time()
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
        else:
            self._unwatch()  # Nobody is reading, and the event loop would tell us again and again.

    def _unwatch(self) -> None:
        if self._is_watched:
            self._is_watched = False
            self._loop.remove_reader(self.socket.fileno())

    def _ring(self) -> None:
        self._alarm = None
        if not self._waiter or self._waiter.done():
            return  # The client owes us nothing just now.
        if (left := self._waiting_since + self.settings.idle_timeout - self._loop.time()) > 0:
            self._alarm = self._loop.call_later(left, self._ring)
        else:
            self._waiter.set_exception(ProtocolError("timed out"))
