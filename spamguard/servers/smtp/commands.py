"""aiosmtpd's server, made safe for a relay: the connection and its command loop.

The stock loop answers our own faults with 500, cancels a delivery when the client hangs up, closes
without a 421, and spends a timer and several log calls on each command. This one replaces it.
"""
# ruff: noqa: N802 (aiosmtpd names the verbs' methods)

import asyncio
import logging
import ssl
from typing import AnyStr

from aiosmtpd.smtp import SMTP, syntax

from spamguard.errors import UserError
from spamguard.settings.address import Address
from spamguard.settings.servers import RelaySettings
from spamguard.smtp.client import IDENTITY
from spamguard.smtp.next_hop import next_hop, own_name, reading_pem
from spamguard.smtp.paths import Access
from spamguard.smtp.replies import OUR_FAULT, RefusalError, Reply
from spamguard.smtp.wire import HangupError, SilenceError, Wire, server_context

EVERY_INTERFACE = ("0.0.0.0", "::")

VERBS = "EHLO HELO STARTTLS XFORWARD MAIL RCPT DATA RSET NOOP VRFY HELP QUIT"
MAX_COMMAND_BYTES = 4096  # DSN parameters take a command past RFC 5321's 512 (RFC 3461 section 5.4).
MAX_UNKNOWN_COMMANDS = 10  # A peer that sends more is not speaking SMTP.
MAX_SPARE_COMMANDS = 1000  # Between two messages, beyond one for each recipient allowed.
MAX_UNREAD_REPLIES = 2**20  # Bytes; enough for any pipelined envelope.

log = logging.getLogger("spamguard")
logging.getLogger("mail.log").setLevel(logging.WARNING)  # aiosmtpd's lines about every connection.


class Setup:
    """The [relay] settings made ready for use, or refused if the relay cannot or must not run with them."""

    def __init__(self, settings: RelaySettings) -> None:
        _check_addresses(settings)
        self.settings = settings
        self.hostname = own_name(settings)
        self.access = Access(settings)
        self.tls = _server_tls(settings)
        self.hop = next_hop(settings)


def _check_addresses(settings: RelaySettings) -> None:
    if not settings.next_hop:
        raise UserError("The relay has no next hop: give --next-hop HOST:PORT, or set next_hop in [relay].")
    if not settings.listen:
        return
    listen, hop = Address.parse(settings.listen), Address.parse(settings.next_hop)
    if not settings.accept_domains and (settings.proxy_protocol or not listen.is_loopback):
        raise UserError(
            f"Other machines could send mail anywhere through {listen}: "
            'list your domains in [relay], as in accept_domains = ["example.com"].'
        )
    hosts = {address.host.replace("localhost", "127.0.0.1") for address in (listen, hop)}
    if listen.port == hop.port and (len(hosts) == 1 or (listen.host in EVERY_INTERFACE and hop.is_loopback)):
        raise UserError(f"The next hop {hop} is the relay itself: give the mail server's address.")


def _server_tls(settings: RelaySettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    with reading_pem(" and ".join(filter(None, (settings.tls_certificate, settings.tls_key)))):
        return server_context(settings.tls_certificate, settings.tls_key)


class FarewellError(HangupError):
    """We end the session, with this reason in a 421."""


class CommandLoop(SMTP):
    def __init__(self, setup: Setup) -> None:
        super().__init__(
            self,  # As the handler, which has no hooks.
            hostname=setup.hostname,
            tls_context=setup.tls,
            enable_SMTPUTF8=True,
            loop=asyncio.get_running_loop(),
        )
        self._smtp_methods = {verb: getattr(self, f"smtp_{verb}") for verb in VERBS.split()}
        self.setup = setup
        self.wire = Wire()
        self.commands_since_message = 0
        self._unknown_commands = 0

    def __dir__(self) -> list[str]:
        """aiosmtpd searches this four times on every connection, for verbs, hooks and AUTH mechanisms."""
        return []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.wire.connection_made(transport)
        transport.set_protocol(self.wire)

    @property
    def task(self) -> "asyncio.Task[None]":
        assert self._handler_coroutine
        return self._handler_coroutine

    def say(self, reply: Reply) -> None:
        if not self.wire.transport.is_closing():
            self.wire.transport.write(reply.encoded)

    def refuse(self, reply: Reply) -> None:
        """Behind a queue a 5xx of ours would become a bounce, so there the mail waits for the postmaster."""
        self.say(reply.deferred() if self.setup.settings.after_queue else reply)

    async def push(self, status: AnyStr) -> None:
        """How the verbs that we inherit answer."""
        self.say(Reply(int(status[:3]), str(status[4:])))

    async def converse(self) -> None:
        """Greet the client and obey its commands, until HangupError."""
        self.say(Reply(220, f"{self.hostname} ESMTP {IDENTITY}"))
        wire = self.wire
        while True:
            settings = self.setup.settings
            wire.allow(settings.client_timeout)
            line = await wire.line(MAX_COMMAND_BYTES)
            self.commands_since_message += 1
            if (
                self.commands_since_message > settings.max_recipients + MAX_SPARE_COMMANDS
                or wire.transport.get_write_buffer_size() > MAX_UNREAD_REPLIES
            ):
                raise FarewellError("4.7.0 Too many commands")
            verb, _, argument = line.decode("utf-8", "surrogateescape").partition(" ")
            try:
                if len(line) > MAX_COMMAND_BYTES:
                    raise RefusalError(500, "5.5.2 Line too long")
                await self._smtp_methods.get(verb.rstrip().upper(), self._unknown)(argument.strip(" \t\r"))
            except RefusalError as refusal:
                self.refuse(refusal.reply)
            except HangupError:
                raise
            except Exception:
                log.exception("fault in the relay; the client was told to retry")
                self.say(OUR_FAULT)
                raise FarewellError("4.3.0 Local problem") from None

    async def admit(self) -> None:
        """Before the greeting. Raises HangupError to turn the client away."""
        raise NotImplementedError

    def leave(self) -> None:
        """After the last command, and also if the client was turned away."""
        raise NotImplementedError

    async def _handle_client(self) -> None:
        try:
            await self.admit()
            await self.converse()
        except FarewellError as farewell:
            self.say(Reply(421, f"{farewell}, closing the connection"))
        except SilenceError:
            self.say(Reply(421, "4.4.2 Timed out, closing the connection"))
        except HangupError:
            pass
        finally:
            self.leave()
            self.wire.close()

    def _reset_timeout(self, duration: float | None = None) -> None:
        """The wire keeps the time."""

    async def _unknown(self, _: str) -> None:
        self._unknown_commands += 1
        if self._unknown_commands > MAX_UNKNOWN_COMMANDS:
            raise FarewellError("4.7.0 Too many unknown commands")
        raise RefusalError(500, "5.5.2 Command not recognized")

    @syntax("VRFY <address>")
    async def smtp_VRFY(self, arg: str) -> None:
        self.say(Reply(252, "2.0.0 Send the mail, and RCPT will tell"))

    @syntax("QUIT")
    async def smtp_QUIT(self, arg: str) -> None:
        self.say(Reply(221, "2.0.0 Bye"))
        raise HangupError("QUIT")
