"""The part of a session that comes before any mail: PROXY, EHLO, HELO and STARTTLS."""
# ruff: noqa: N802 (aiosmtpd names the verbs' methods)

from aiosmtpd.smtp import syntax

from spamguard.doors.smtp.client import Client
from spamguard.doors.smtp.proxy import read_proxy_header
from spamguard.doors.smtp.replies import RefusalError, Reply
from spamguard.doors.smtp.server import FarewellError, Server, log
from spamguard.doors.smtp.wire import HangupError
from spamguard.doors.smtp.xforward import ATTRIBUTES

# We convert nothing and send no reports, so we offer these only if the next hop does. The sender then
# adapts as it would without us.
PASSED_THROUGH = ("8BITMIME", "SMTPUTF8", "DSN")
HANDSHAKE_SECONDS = 30.0


class GreetingServer(Server):
    client: Client
    trusted = False
    greeted = False

    def reset(self) -> None:
        """Forget the transaction (RFC 5321 section 4.1.1.5)."""
        raise NotImplementedError

    async def identify_client(self) -> None:
        if not (peer := self.wire.transport.get_extra_info("peername")):
            raise HangupError("gone already")
        self.client = Client(*peer[:2])
        self.trusted = self.setup.access.trusts(self.client.address)
        if not self.setup.settings.proxy_protocol:
            return
        if not self.trusted:
            log.warning("refused %s: with proxy_protocol, only trusted_networks may connect", peer[0])
            raise FarewellError("4.7.0 Not a trusted proxy")
        # From here on the words are the client's, which gains nothing from our trust in the balancer.
        source = await read_proxy_header(self.wire)
        self.client = Client(*(source or peer[:2]), proxied=True)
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
