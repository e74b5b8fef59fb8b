"""What the milter and spamd servers share: admitting clients, and stopping.

A server names its table of settings and supplies `converse`, which runs once for each connection.
"""

import asyncio
import logging
import socket
import sys
from typing import ClassVar

from spamguard.envelope import is_within
from spamguard.errors import UserError
from spamguard.servers import Service
from spamguard.servers.capacity import Capacity, makes_room
from spamguard.servers.client import Client, ProtocolError
from spamguard.settings import Settings
from spamguard.settings.address import LOOPBACK_NETWORKS, Address, listening_address

GRACE_SECONDS = 15.0  # When we stop, for clients to finish the messages that they have begun.
ACCEPT_PAUSE_SECONDS = 1.0  # When the system has no descriptor or memory for another connection.

log = logging.getLogger("spamguard")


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
