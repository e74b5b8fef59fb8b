"""The client's side of each SMTP command, on one connection to the next hop."""

import asyncio
import secrets
import ssl
from collections.abc import Awaitable

from spamguard.settings.address import Address
from spamguard.settings.servers import RelaySettings
from spamguard.smtp.data import encode_data
from spamguard.smtp.paths import ATTRIBUTES, Origin, Path, xforward_commands
from spamguard.smtp.replies import Reply, split_reply
from spamguard.smtp.wire import HangupError, Wire

# Ends our greeting, so that we know ourselves under any name. A host name would not do: the next hop
# is usually on this machine and shares it.
IDENTITY = f"spamguard {secrets.token_hex(4)}"

# "Bad sequence" and "TLS or login required" are about how we talk to the hop, not about the mail.
OUR_MISTAKES = (503, 530)
NO_UTF8 = Reply(451, "4.6.7 The next hop does not take addresses beyond ASCII")


class HopError(Exception):
    """The next hop is down, slow or not making sense. The connection is of no further use."""


class HopConnection:
    def __init__(self, wire: Wire, settings: RelaySettings) -> None:
        self.greeting = ""
        self.extensions: dict[str, str] = {}
        self.refused = False  # Servers count a session's errors and punish them, so it is not passed on.
        self._wire = wire
        self._settings = settings
        self._xforward: list[str] = []
        self._in_transaction = False
        self._unanswered = False

    @classmethod
    async def open(
        cls, address: Address, settings: RelaySettings, hostname: str, tls: ssl.SSLContext | None
    ) -> "HopConnection":
        try:
            async with asyncio.timeout(settings.next_hop_timeout):
                _, wire = await asyncio.get_running_loop().create_connection(Wire, *address)
                connection = cls(wire, settings)
                try:
                    await connection._introduce(hostname)
                    if tls:
                        await connection._start_tls(tls, address.host)
                        await connection._hello(hostname)
                except BaseException:
                    wire.transport.abort()
                    raise
        except (OSError, HangupError) as error:
            # asyncio's own words for a refusal are "[Errno 111] Connect call failed".
            cause = "Connection refused" if isinstance(error, ConnectionRefusedError) else str(error)
            raise HopError(cause or "timed out") from error
        return connection

    @property
    def reusable(self) -> bool:
        return not (self.refused or self._unanswered or self._wire.ended or self._wire.buffer)

    async def mail(self, origin: Origin, sender: Path) -> Reply:
        """Start a transaction, dropping any that is open."""
        if not self._can_spell(sender):
            return NO_UTF8
        if self._in_transaction and not (reply := await self._ask("RSET")).ok:
            raise self._fail(f"answered RSET with {reply}")
        self._in_transaction = True
        commands = xforward_commands(origin, self._xforward) if self._xforward else []
        mail = f"MAIL FROM:{sender.spelled_for(self.extensions)}"
        # A refusal of XFORWARD is let pass, as in Postfix: it affects only the hop's log.
        if commands and "PIPELINING" in self.extensions:
            await self._ask("\r\n".join([*commands, mail]))
            for _ in commands:
                reply = await self._reply()
            return self._judged(reply)
        for command in commands:
            await self._ask(command)
        return self._judged(await self._ask(mail))

    async def rcpt(self, recipient: Path) -> Reply:
        if not self._can_spell(recipient):
            return NO_UTF8
        return self._judged(await self._ask(f"RCPT TO:{recipient.spelled_for(self.extensions)}"))

    async def data(self) -> Reply | None:
        """Ask for leave to send the text. Returns the refusal, if there is one."""
        reply = await self._ask("DATA")
        if reply.ok:  # Taken at its word, this would pass for a delivery.
            raise self._fail(f"answered DATA with {reply}")
        return None if reply.code == 354 else self._judged(reply)

    async def text(self, message: bytes) -> Reply:
        self._send(self._settings.next_hop_data_timeout, *encode_data(message))
        reply = self._judged(await self._reply())
        self._in_transaction = False
        return reply

    def close(self) -> None:
        if self._unanswered or self._wire.ended:
            self._wire.transport.abort()  # Whatever is still unsent, a final dot above all, stays unsent.
        else:
            self._wire.transport.write(b"QUIT\r\n")
        self._wire.close()

    async def _introduce(self, hostname: str) -> None:
        self._wire.allow(self._settings.next_hop_timeout)
        greeting = await self._reply()
        if greeting.code != 220:
            raise HopError(f"greeted us with {greeting}")
        if greeting.text.endswith(IDENTITY):
            raise HopError("it is this relay itself; point next_hop at the mail server")
        self.greeting = str(greeting)
        await self._hello(hostname)

    async def _hello(self, hostname: str) -> None:
        reply = await self._ask(f"EHLO {hostname}")
        offers = reply.text.upper().split("\n")[1:]
        if reply.permanent:  # RFC 5321 section 3.2: a server from before ESMTP.
            reply, offers = await self._ask(f"HELO {hostname}"), []
        if not reply.ok:
            raise HopError(f"answered our hello with {reply}")
        self.refused = False
        self.extensions = {name: rest for name, _, rest in (offer.partition(" ") for offer in offers)}
        self._xforward = [name for name in ATTRIBUTES if name in self.extensions.get("XFORWARD", "").split()]

    async def _start_tls(self, tls: ssl.SSLContext, name: str) -> None:
        if "STARTTLS" not in self.extensions or (await self._ask("STARTTLS")).code != 220:
            raise HopError("it does not offer STARTTLS, which next_hop_tls requires")
        await self._wire.start_tls(tls, self._settings.next_hop_timeout, name)

    def _can_spell(self, path: Path) -> bool:
        return path.address.isascii() or "SMTPUTF8" in self.extensions

    def _ask(self, command: str) -> Awaitable[Reply]:
        self._send(self._settings.next_hop_timeout, f"{command}\r\n".encode("utf-8", "surrogateescape"))
        return self._reply()

    def _send(self, seconds: float, *pieces: bytes) -> None:
        wire = self._wire
        if wire.buffer:  # It would be taken for the answer to this command.
            raise self._fail(f"spoke out of turn: {wire.buffer[:80]!r}")
        if wire.ended or wire.transport.is_closing():
            raise self._fail(str(wire.ended or "connection closed"))
        wire.transport.writelines(pieces)
        wire.allow(seconds)

    async def _reply(self) -> Reply:
        wire = self._wire
        self._unanswered = True
        try:
            while not (wire.buffer and (found := split_reply(wire.buffer))):
                await wire.more()
        except (HangupError, ValueError) as error:
            raise self._fail(str(error)) from error
        self._unanswered = False
        reply, wire.buffer = found
        if reply.code >= 400:
            self.refused = True
            if reply.code == 421:
                raise self._fail(f"is closing: {reply}")
        return reply

    def _judged(self, reply: Reply) -> Reply:
        """The hop's answer about the mail, fit to be our own."""
        if reply.code in OUR_MISTAKES or 300 <= reply.code < 400:
            raise self._fail(f"answered {reply}")
        return reply

    def _fail(self, cause: str) -> HopError:
        self._wire.end(HangupError(cause))
        self.close()
        return HopError(cause)
