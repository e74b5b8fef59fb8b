"""Which name servers there are, and asking them in turn until one answers."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from spamguard.dns import TemporaryError, wire
from spamguard.settings import MAX_RESOLVERS, resolver_address
from spamguard.settings.address import Address

# A forger must guess the port too (RFC 5452 section 9.2), so none is kept for long. But with a socket for
# each query, silent name servers would use up the file descriptors that mail needs.
QUERIES_PER_SOCKET = 64
MAX_TCP_CONNECTIONS = 16

Receiver = Callable[["NameServer", bytes | OSError], None]

SYSTEM_FILE = "/etc/resolv.conf"
ATTEMPTS = MAX_RESOLVERS  # So each gets one. A lone server is asked again, since datagrams get lost.
SILENCES_WHEN_DOWN = 5  # Questions in a row that got no reply, while no other was answered.

log = logging.getLogger("spamguard")


class NameServer:
    """Carries queries to one server, by UDP or TCP, and its replies back."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._port: _Port | None = None
        self._connections = 0

    @contextmanager
    def asking(self, question: bytes, receiver: Receiver) -> Iterator[None]:
        """Sends a datagram. Until the block ends, `receiver` is given the reply, or why none will come."""
        try:
            if not (self._port and self._port.queries_left):
                self._port = _Port(self)
        except OSError as error:
            receiver(self, error)
            yield
            return
        port = self._port
        identifier = port.send(question, receiver)
        try:
            yield
        finally:
            port.forget(identifier)

    async def ask_by_tcp(self, question: bytes) -> bytes:
        """RFC 7766 section 8: each message follows its length."""
        if self._connections >= MAX_TCP_CONNECTIONS:
            raise ConnectionError("too many long replies at once")
        query = wire.query_for(os.urandom(2), question)
        self._connections += 1
        try:
            reader, writer = await asyncio.open_connection(*self.address)
            with closing(writer):
                writer.write(len(query).to_bytes(2) + query)
                reply = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
        except EOFError as error:
            raise ConnectionError("the reply was cut short") from error
        finally:
            self._connections -= 1
        if reply[:2] != query[:2] or not wire.is_reply_to(question, reply) or wire.is_truncated(reply):
            raise ConnectionError("the reply does not answer the question")
        return reply


class _Port:
    """A connected UDP socket, so that only the server is heard. It closes once nobody waits on it."""

    def __init__(self, server: NameServer) -> None:
        self.queries_left = QUERIES_PER_SOCKET
        self._server, self._loop = server, asyncio.get_running_loop()
        self._waiting: dict[bytes, tuple[bytes, Receiver]] = {}
        family = socket.AF_INET6 if ":" in server.address.host else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            self._socket.setblocking(False)
            self._socket.connect(server.address)
        except OSError:
            self._socket.close()
            raise
        self._loop.add_reader(self._socket.fileno(), self._receive)

    def send(self, question: bytes, receiver: Receiver) -> bytes:
        while (identifier := os.urandom(2)) in self._waiting:
            pass
        self._waiting[identifier] = question, receiver
        self.queries_left -= 1
        try:
            self._socket.send(wire.query_for(identifier, question))
        except OSError as error:
            self._fail(error)
        return identifier

    def forget(self, identifier: bytes) -> None:
        del self._waiting[identifier]
        if not self._waiting:
            self.queries_left = 0
            self._loop.remove_reader(self._socket.fileno())
            self._socket.close()

    def _receive(self) -> None:
        for _ in range(QUERIES_PER_SOCKET):
            try:
                reply = self._socket.recv(wire.MAX_DATAGRAM)
            except BlockingIOError:
                return
            except OSError as error:
                self._fail(error)
                return
            if waiting := self._waiting.get(reply[:2]):
                question, receiver = waiting
                if wire.is_reply_to(question, reply):
                    receiver(self._server, reply)

    def _fail(self, error: OSError) -> None:
        """The system does not say which datagram was turned away."""
        for _, receiver in self._waiting.values():
            receiver(self._server, error)


def system_resolvers(path: str = SYSTEM_FILE) -> list[Address]:
    import dns.resolver

    try:
        hosts = dns.resolver.Resolver(path).nameservers
    except (dns.resolver.NoResolverConfiguration, ValueError):
        hosts = ["127.0.0.1"]  # As resolv.conf(5) has it.
    return [resolver_address(str(host)) for host in hosts[:MAX_RESOLVERS]]


class Servers:
    def __init__(self, addresses: Sequence[Address], seconds: float) -> None:
        self._servers = [NameServer(address) for address in addresses]  # The last to answer comes first.
        self._seconds_per_attempt = seconds / ATTEMPTS
        self._answers = self._silences = 0

    @property
    def are_down(self) -> bool:
        return self._silences >= SILENCES_WHEN_DOWN

    async def ask(self, question: bytes) -> wire.Answer:
        """A late reply to an earlier attempt is as good as any."""
        replies: asyncio.Queue[tuple[NameServer, bytes | OSError]] = asyncio.Queue()
        candidates, answers_before, failure = self._servers.copy(), self._answers, ""
        has_reply = False
        with ExitStack() as listening:
            for _ in range(ATTEMPTS):
                candidates.append(server := candidates.pop(0))
                listening.enter_context(server.asking(question, lambda *heard: replies.put_nowait(heard)))
                try:
                    async with asyncio.timeout(self._seconds_per_attempt):
                        server, reply = await replies.get()
                except TimeoutError:
                    continue
                has_reply |= isinstance(reply, bytes)
                try:
                    return await self._read(server, question, reply)
                except (TemporaryError, OSError) as error:
                    failure = f"{server.address}: {str(error) or 'no answer by TCP'}"
                if not (candidates := [other for other in candidates if other is not server]):
                    break
        if self._answers == answers_before and not has_reply:
            self._note_silence()
        raise TemporaryError(failure or "no answer in time")

    async def _read(self, server: NameServer, question: bytes, reply: bytes | OSError) -> wire.Answer:
        if isinstance(reply, OSError):
            raise ConnectionError(reply.strerror)
        if wire.is_truncated(reply):
            async with asyncio.timeout(self._seconds_per_attempt):
                reply = await server.ask_by_tcp(question)
        answer = wire.answer_in(reply)
        if self.are_down:
            log.info("DNS answers again")
        self._answers, self._silences = self._answers + 1, 0
        if server is not self._servers[0]:
            self._servers.sort(key=lambda other: other is not server)
        return answer

    def _note_silence(self) -> None:
        self._silences += 1
        if self._silences == SILENCES_WHEN_DOWN:
            addresses = ", ".join(str(server.address) for server in self._servers)
            log.warning("DNS does not answer (%s); until it does, mail is judged without it", addresses)
