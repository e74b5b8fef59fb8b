"""What the milter and spamd servers share: admitting clients, reading and writing under a timeout, stopping.

A server names its table of settings and supplies `converse`, which runs once for each connection.
"""

import asyncio
import logging
import math
import socket
import sys
from contextlib import suppress
from socket import MSG_DONTWAIT
from typing import ClassVar

from spamguard.envelope import is_within
from spamguard.errors import UserError
from spamguard.servers import Capacity, Service, Share, makes_room
from spamguard.settings import Settings
from spamguard.settings.address import LOOPBACK_NETWORKS, Address, listening_address
from spamguard.settings.servers import ListenerSettings

READ_BYTES = 2**16

GRACE_SECONDS = 15.0  # When we stop, for clients to finish the messages that they have begun.
ACCEPT_PAUSE_SECONDS = 1.0  # When the system has no descriptor or memory for another connection.

log = logging.getLogger("spamguard")


class ProtocolError(Exception):
    """The client was silent, or sent something wrong. The text is logged, and the connection closed."""


class Client:
    """Not an asyncio transport: spamd has a connection for each message, and mostly its request is there when
    we accept it and our reply fits in the kernel's buffer. The event loop then need never hear of the socket.
    """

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


class Listener:
    name: ClassVar[str]  # In the log, and of its table of settings.
    accepts_at_once: ClassVar[int] = 1  # Which spreads lasting connections over the workers.

    def __init__(self, service: Service) -> None:
        self.service = service
        self.capacity = Capacity()
        self._tasks: dict[Client, asyncio.Task[None]] = {}
        self._pause: asyncio.TimerHandle | None = None

    async def converse(self, client: Client) -> None:
        """Everything that happens on one connection, which is closed when this returns or raises."""
        raise NotImplementedError

    @classmethod
    def check(cls, settings: Settings) -> None:
        """The protocol has no authentication, so the postmaster must say which machines may speak it."""
        own = getattr(settings, cls.name)
        address = listening_address(own.listen)
        if (
            isinstance(address, Address)
            and not address.is_loopback
            and own.allowed_networks == LOOPBACK_NETWORKS
        ):
            raise UserError(
                f"Other machines can reach {address}, and {cls.name} has no authentication: "
                f'list your mail servers in [{cls.name}], as in allowed_networks = ["192.0.2.25"].'
            )

    async def start(self, listener: socket.socket) -> None:
        self._loop, self._listener = asyncio.get_running_loop(), listener
        if listener.family != socket.AF_UNIX:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Each connection inherits it.
            if sys.platform == "linux":
                # Clients speak first. tcp(7): we are woken once one has, or has been silent for a second.
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        listener.setblocking(False)
        listener.listen(socket.SOMAXCONN)
        self._listen()

    async def stop(self) -> None:
        """Stop accepting, and finish what is under way. What is cut short stays with the mail server."""
        if self._pause:
            self._pause.cancel()
        self._loop.remove_reader(self._listener)
        self._listener.close()
        await asyncio.sleep(0.01)  # Lets a client that was just accepted begin.
        for client in self._tasks:
            client.stop()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=GRACE_SECONDS)
        for client, task in self._tasks.items():
            self._log_closing(client, "the daemon is stopping")
            task.cancel()

    def _listen(self) -> None:
        self._loop.add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        settings = getattr(self.service.pipeline.settings, self.name)
        for _ in range(self.accepts_at_once):
            try:
                accepted, peer = self._listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                log.error("%s: new connections must wait: %s", self.name, error.strerror)
                self._loop.remove_reader(self._listener)
                self._pause = self._loop.call_later(ACCEPT_PAUSE_SECONDS, self._listen)
                return
            self._admit(Client(self._loop, accepted, peer[0] if isinstance(peer, tuple) else "", settings))

    def _admit(self, client: Client) -> None:
        is_full = len(self._tasks) >= client.settings.max_connections
        if client.host and not is_within(client.host, client.settings.allowed_networks):
            refusal = "it is not in allowed_networks"
        elif is_full and not makes_room(self._tasks, self._loop.time()):
            refusal = "max_connections is reached"
        else:
            self._tasks[client] = self._loop.create_task(self._serve(client))
            return
        self._log_closing(client, refusal)
        client.close()

    async def _serve(self, client: Client) -> None:
        try:
            await self.converse(client)
        except ProtocolError as error:
            self._log_closing(client, str(error))
        except Exception:
            log.exception("%s: closed a connection after a fault of ours", self.name)
        finally:
            del self._tasks[client]
            self.capacity.shares.discard(client.share)
            client.close()

    def _log_closing(self, client: Client, reason: str) -> None:
        log.warning("%s: closed the connection from %s: %s", self.name, client.host or "this machine", reason)
