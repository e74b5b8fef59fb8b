"""A worker's resolver, and each message's share of it: one deadline, and a cap on queries."""

import asyncio
import time
from collections import OrderedDict

from spamguard.dns import RecordType, TemporaryError, wire
from spamguard.dns.servers import Servers, system_resolvers
from spamguard.settings import DnsSettings, resolver_address

MAX_BYTES = 8 * 2**20  # Senders choose the records, so their size counts, not only their number.
MAX_TTL = 3600  # A listing or a key that has been withdrawn is soon forgotten.
_OVERHEAD = 80  # About what Python adds to each object.

QueryResult = tuple[str, ...] | str  # The records, or why there is no telling.

MAX_IN_FLIGHT = 4096  # Of one worker; each takes a few kilobytes.
FAILURE_TTL = 5.0  # RFC 9520 section 3.2: failures are cached too, for a second at least.
# While DNS is down a message waits only this long. Its queries still go out, and any answer ends the outage.
OUTAGE_SECONDS = 0.25

Pending = asyncio.Task[QueryResult]


class Cache:
    """Answers and failures, kept for as long as they hold and there is room."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._entries: OrderedDict[bytes, tuple[float, int, QueryResult]] = OrderedDict()
        self._room = max_bytes

    def get(self, question: bytes) -> QueryResult | None:
        entry = self._entries.get(question)
        if entry is None or entry[0] <= time.monotonic():
            return None
        self._entries.move_to_end(question)
        return entry[2]

    def put(self, question: bytes, outcome: QueryResult, ttl: float) -> None:
        """Makes room by dropping what has gone unused the longest."""
        if old := self._entries.pop(question, None):
            self._room += old[1]
        texts = (outcome,) if isinstance(outcome, str) else outcome
        size = len(question) + sum(map(len, texts)) + _OVERHEAD * (len(texts) + 4)
        self._entries[question] = time.monotonic() + min(ttl, MAX_TTL), size, outcome
        self._room -= size
        while self._room < 0:
            _, (_, freed, _) = self._entries.popitem(last=False)
            self._room += freed


class Resolver:
    """Makes no socket until it is asked something, so it may be made before a fork, or on another thread."""

    def __init__(self, settings: DnsSettings) -> None:
        self.settings = settings
        addresses = list(map(resolver_address, settings.resolvers)) or system_resolvers()
        self.servers = Servers(addresses, settings.max_seconds)
        self._cache = Cache()
        self._in_flight: dict[bytes, Pending] = {}

    def for_message(self) -> "Lookups":
        return Lookups(self)

    def look_up(self, question: bytes) -> QueryResult | Pending:
        """Those who ask the same at the same time share one query."""
        if (known := self._cache.get(question)) is not None:
            return known
        if not (pending := self._in_flight.get(question)):
            if len(self._in_flight) >= MAX_IN_FLIGHT:
                return "too many queries are under way"
            pending = self._in_flight[question] = asyncio.create_task(self._fetch(question))
            pending.add_done_callback(lambda _: self._in_flight.pop(question))
        return pending

    async def _fetch(self, question: bytes) -> QueryResult:
        outcome: QueryResult
        try:
            outcome, ttl = await self.servers.ask(question)
        except TemporaryError as error:
            outcome, ttl = str(error), FAILURE_TTL
        self._cache.put(question, outcome, ttl)
        return outcome


class Lookups:
    """One message's. Asked the same again, it says the same, and that does not count towards the cap."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._began = time.monotonic()
        self._asked: dict[bytes, QueryResult | Pending] = {}

    def start(self, name: str, kind: RecordType) -> QueryResult | Pending:
        """Sends a query now, whose answer `query` will be asked for later."""
        if not (question := wire.question_for(name, kind)):
            return ()
        if question not in self._asked:
            if len(self._asked) >= self.resolver.settings.max_queries:
                return "the message needs too many queries"
            self._asked[question] = self.resolver.look_up(question)
        return self._asked[question]

    async def query(self, name: str, kind: RecordType) -> list[str]:
        """Empty if there is no such name or record, or the name is malformed. Raises TemporaryError.

        A TXT record's strings are joined. MX gives the hosts, the preferred first, and "" for a null MX.
        Hosts are in lower case, without the last dot.
        """
        return list(await self._records(name, kind))

    async def exists(self, name: str) -> bool:
        """Whether it, or any name below it, has a record of any type (RFC 8020). Raises TemporaryError."""
        return await self._records(name, "A") is not wire.NO_SUCH_NAME

    async def _records(self, name: str, kind: RecordType) -> tuple[str, ...]:
        outcome = self.start(name, kind)
        if isinstance(outcome, asyncio.Task):
            outcome = outcome.result() if await self.wait_for(outcome) else "no answer in time"
        if isinstance(outcome, str):
            raise TemporaryError(outcome)
        return outcome

    async def wait_for(self, pending: asyncio.Task[object]) -> bool:
        """Whether it ends in time. It is never cancelled: others, or the cache, may have use for it."""
        servers = self.resolver.servers
        while not pending.done():
            allowed = OUTAGE_SECONDS if servers.are_down else self.resolver.settings.max_seconds
            if (left := self._began + allowed - time.monotonic()) <= 0:
                return False
            await asyncio.wait((pending,), timeout=left)
        return True
