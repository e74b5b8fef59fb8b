"""Which name servers there are, and asking them in turn until one answers."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import ExitStack

from spamguard.dns import TemporaryError, wire
from spamguard.dns.transport import Server
from spamguard.settings import MAX_RESOLVERS, resolver_address
from spamguard.settings.address import Address

SYSTEM_FILE = "/etc/resolv.conf"
TURNS = MAX_RESOLVERS  # So each gets one. A lone server is asked again, since datagrams get lost.
SILENCES_WHEN_DOWN = 5  # Questions in a row that got no reply, while no other was answered.

log = logging.getLogger("spamguard")


def system_resolvers(path: str = SYSTEM_FILE) -> list[Address]:
    import dns.resolver

    try:
        hosts = dns.resolver.Resolver(path).nameservers
    except (dns.resolver.NoResolverConfiguration, ValueError):
        hosts = ["127.0.0.1"]  # As resolv.conf(5) has it.
    return [resolver_address(str(host)) for host in hosts[:MAX_RESOLVERS]]


class Servers:
    def __init__(self, addresses: Sequence[Address], seconds: float) -> None:
        self._servers = [Server(address) for address in addresses]  # The last to answer comes first.
        self._seconds_per_turn = seconds / TURNS
        self._answers = self._silences = 0

    @property
    def are_down(self) -> bool:
        return self._silences >= SILENCES_WHEN_DOWN

    async def ask(self, question: bytes) -> wire.Answer:
        """A late reply to an earlier turn is as good as any."""
        replies: asyncio.Queue[tuple[Server, bytes | OSError]] = asyncio.Queue()
        hopeful, answers_before, failure = self._servers.copy(), self._answers, ""
        has_reply = False
        with ExitStack() as listening:
            for _ in range(TURNS):
                hopeful.append(server := hopeful.pop(0))
                listening.enter_context(server.asking(question, lambda *heard: replies.put_nowait(heard)))
                try:
                    async with asyncio.timeout(self._seconds_per_turn):
                        server, reply = await replies.get()
                except TimeoutError:
                    continue
                has_reply |= isinstance(reply, bytes)
                try:
                    return await self._read(server, question, reply)
                except (TemporaryError, OSError) as error:
                    failure = f"{server.address}: {str(error) or 'no answer by TCP'}"
                if not (hopeful := [other for other in hopeful if other is not server]):
                    break
        if self._answers == answers_before and not has_reply:
            self._note_silence()
        raise TemporaryError(failure or "no answer in time")

    async def _read(self, server: Server, question: bytes, reply: bytes | OSError) -> wire.Answer:
        if isinstance(reply, OSError):
            raise ConnectionError(reply.strerror)
        if wire.is_truncated(reply):
            async with asyncio.timeout(self._seconds_per_turn):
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
