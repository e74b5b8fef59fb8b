"""The part of a session that comes before any mail: who the client is, PROXY, EHLO, HELO and STARTTLS."""
# ruff: noqa: N802 (aiosmtpd names the verbs' methods)

from functools import lru_cache

from aiosmtpd.proxy_protocol import AF, V2_CMD, get_proxy
from aiosmtpd.smtp import syntax

from spamguard.envelope import MAX_REMEMBERED_CLIENTS, client_address
from spamguard.servers.smtp.commands import CommandLoop, FarewellError, log
from spamguard.smtp.data import received_from
from spamguard.smtp.paths import ATTRIBUTES, Origin, tidy
from spamguard.smtp.replies import RefusalError, Reply
from spamguard.smtp.wire import HangupError, Wire

HEADER_SECONDS = 5.0  # A balancer sends it at once; this is Postfix's allowance too.
MAX_LINE = 107  # The longest version 1 header.
# We convert nothing and send no reports, so we offer these only if the next hop does. The sender then
# adapts as it would without us.
PASSED_THROUGH = ("8BITMIME", "SMTPUTF8", "DSN")
HANDSHAKE_SECONDS = 30.0


class Peer:
    """Who is at the other end of a session, and for whom it speaks."""

    def __init__(self, host: str, port: int, *, proxied: bool = False) -> None:
        self.address, self.network, is_loopback = _located(host)
        self.is_loopback = is_loopback and not proxied
        self.forwarded: dict[str, str] = {}  # From XFORWARD, for one transaction.
        self.received_from = ""
        self.extended = False
        self._own = {"ADDR": self.address, "PORT": str(port), "SOURCE": "REMOTE"}

    @property
    def origin(self) -> Origin:
        """What a front server has told us or else what we see, never a mixture (XFORWARD_README)."""
        return self.forwarded or self._own

    def greet(self, helo: str, hostname: str, *, extended: bool) -> None:
        self.extended = extended
        self._own |= {"HELO": tidy(helo), "PROTO": "ESMTP" if extended else "SMTP"}
        self.received_from = received_from(self._own["HELO"], self.address, hostname)


@lru_cache(MAX_REMEMBERED_CLIENTS)  # Postfix connects again for every message.
def _located(host: str) -> tuple[str, bytes, bool]:
    """The address as we spell it, its network, and whether it is this machine's."""
    address = client_address(host)
    network = address.packed[:8]  # All of IPv4. One IPv6 host commonly has a whole /64.
    return str(address), network, address.is_loopback


async def read_proxy_header(wire: Wire) -> tuple[str, int] | None:
    """The client's address and port, or None if the balancer names none, as in its health checks."""
    wire.allow(HEADER_SECONDS)
    header = await get_proxy(_WireReader(wire))
    if not header.valid:
        raise HangupError(header.error)
    if header.command == V2_CMD.LOCAL or header.family not in (AF.INET, AF.INET6) or not header.src_addr:
        return None
    return str(header.src_addr), header.src_port or 0


class _WireReader:
    """A wire, in the shape that aiosmtpd's parser reads from."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    async def readexactly(self, n: int = 0) -> bytes:
        while len(self._wire.buffer) < n:
            await self._wire.more()
        data, self._wire.buffer = self._wire.buffer[:n], self._wire.buffer[n:]
        return data

    read = readexactly

    async def readuntil(self, separator: bytes = b"\n") -> bytes:
        return await self._wire.line(MAX_LINE) + separator


class GreetingServer(CommandLoop):
    client: Peer
    trusted = False
    greeted = False

    def reset(self) -> None:
        """Forget the transaction (RFC 5321 section 4.1.1.5)."""
        raise NotImplementedError

    async def identify_client(self) -> None:
        if not (peer := self.wire.transport.get_extra_info("peername")):
            raise HangupError("gone already")
        self.client = Peer(*peer[:2])
        self.trusted = self.setup.access.trusts(self.client.address)
        if not self.setup.settings.proxy_protocol:
            return
        if not self.trusted:
            log.warning("refused %s: with proxy_protocol, only trusted_networks may connect", peer[0])
            raise FarewellError("4.7.0 Not a trusted proxy")
        # From here on the words are the client's, which gains nothing from our trust in the balancer.
        source = await read_proxy_header(self.wire)
        self.client = Peer(*(source or peer[:2]), proxied=True)
        self.trusted = bool(source) and self.setup.access.trusts(self.client.address)

    @syntax("HELO hostname")
    async def smtp_HELO(self, hostname: str) -> None:
        self._greet(hostname, extended=False)
        self.say(Reply(250, self.hostname))

    @syntax("EHLO hostname")
    async def smtp_EHLO(self, hostname: str) -> None:
        self._greet(hostname, extended=True)
        hop = await self.setup.hop.extensions()
        lines = [self.hostname, "PIPELINING", self._size_offer((hop or {}).get("SIZE", ""))]
        lines += [name for name in PASSED_THROUGH if hop is None or name in hop]
        if self.setup.tls and not self.wire.secure:
            lines.append("STARTTLS")
        if self.trusted:
            lines.append(" ".join(["XFORWARD", *ATTRIBUTES]))
        self.say(Reply(250, "\n".join(lines)))

    @syntax("STARTTLS", when="tls_context")
    async def smtp_STARTTLS(self, arg: str) -> None:
        if arg:
            raise RefusalError(501, "5.5.4 Syntax: STARTTLS")
        if self.wire.secure:
            raise RefusalError(503, "5.5.1 TLS is already active")
        if not self.setup.tls:
            raise RefusalError(454, "4.7.0 TLS is not available")
        self.reset()
        self.greeted = False  # RFC 3207 section 4.2: nothing said in the clear counts any more.
        self.say(Reply(220, "2.0.0 Ready to start TLS"))
        try:
            await self.wire.start_tls(self.setup.tls, HANDSHAKE_SECONDS)
        except OSError as error:
            log.info("TLS handshake with %s failed: %s", self.client.address, error)
            raise HangupError(str(error)) from error

    def _size_offer(self, hop_limit: str) -> str:
        if self.setup.settings.after_queue:
            return "SIZE"  # Told a limit, the queue would bounce larger mail without offering it.
        limit = self.setup.settings.max_message_bytes
        if hop_limit.isdigit():
            limit = min(limit, int(hop_limit) or limit)  # RFC 1870 section 4: zero means no limit.
        return f"SIZE {limit}"

    def _greet(self, helo: str, *, extended: bool) -> None:
        if not helo:
            raise RefusalError(501, "5.5.4 Give your host name")
        self.reset()
        self.client.greet(helo, self.hostname, extended=extended)
        self.greeted = True
