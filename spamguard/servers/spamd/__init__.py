"""The spamd protocol, for spamc, Exim and spamass-milter: one request on each connection.

Closing the connection ends the reply. request and replies do no I/O, and tell takes users' reports.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from spamguard.errors import UserError
from spamguard.message.edit import split_separator
from spamguard.pipeline import batching
from spamguard.pipeline.delivery import Abilities
from spamguard.servers import Service
from spamguard.servers.client import Client, ProtocolError
from spamguard.servers.listener import Listener
from spamguard.servers.spamd import replies, tell
from spamguard.servers.spamd.request import BadRequestError, Request, RequestReader, Verb, envelope_of
from spamguard.settings import Settings
from spamguard.settings.address import Address, listening_address
from spamguard.settings.listener import SpamdSettings

_ABILITIES = Abilities("spamd")  # The client keeps the mail.
MAX_REPORTS_PER_ACCOUNT = 20  # At one time. Dovecot allows a user 10 sessions from each address.


class SpamdServer(Listener):
    name = "spamd"
    accepts_at_once = (
        batching.MAX_SIZE
    )  # One at a time, each message would be judged before the next is read.

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        # A thread of their own, so that a flood of reports cannot keep mail from the quarantine.
        self._reporter = ThreadPoolExecutor(1)

    async def converse(self, client: Client) -> None:
        try:
            if reply := await self._answer(client):
                await client.write(reply)
        except BadRequestError as error:
            await client.write(replies.failure(error.status))
            raise ProtocolError(str(error)) from error

    async def _answer(self, client: Client) -> bytes:
        """Apart from the writing, so that a request is not kept in memory while its reply is being read."""
        own: SpamdSettings = getattr(self.service.pipeline.settings, self.name)
        reader, request, size = RequestReader(own.max_message_bytes), None, 0
        while not request:
            data = await client.read()
            request = reader.feed(data) if data else reader.end()
            if not (data or request):
                return b""
            size = len(request.message) if request else size + len(data)  # It may have been inflated.
            if not self.capacity.grants(client.share, size, own.max_message_bytes):
                raise BadRequestError("there are too many large messages at once", os.EX_TEMPFAIL)
        if request.verb is Verb.TELL:
            return await self._take(request, client, own)
        return await self._reply_to(request)

    async def _take(self, request: Request, client: Client, own: SpamdSettings) -> bytes:
        if client.host and not own.tell_over_tcp:
            raise BadRequestError(
                f"TELL over TCP is off; use a Unix socket, or set tell_over_tcp under [{self.name}]",
                os.EX_NOPERM,
            )
        return await asyncio.get_running_loop().run_in_executor(
            self._reporter,
            tell.take,
            self.service.home,
            self.service.pipeline.settings,
            request,
            _account(client),
        )

    async def _reply_to(self, request: Request) -> bytes:
        match request.verb:
            case Verb.PING:
                return replies.PONG
            case Verb.SKIP:
                return b""
            case Verb.HEADERS if b"\0" in request.message:
                # spamc would wipe the rest of the body as it appends it. Refused, it passes the original.
                raise BadRequestError("spamc --headers would damage a message with NUL bytes", os.EX_DATAERR)
        _, message = split_separator(request.message)
        outcome = await self.service.pipeline.handle(_ABILITIES, envelope_of(request, message), message)
        if outcome.refusal:
            self.service.publish(outcome, outcome.refused)
            return replies.failure(os.EX_TEMPFAIL)
        reply = replies.answer(request, outcome.deliveries[0])
        # What then becomes of the message is the client's choice.
        self.service.publish(outcome, f"answered-{request.verb}")
        return reply


class ReportServer(SpamdServer):
    """Takes reports and nothing else, so that accounts which may report need not be able to scan."""

    name = "reports"

    @classmethod
    def check(cls, settings: Settings) -> None:
        own = settings.reports
        if isinstance(listening_address(own.listen or ""), Address) and not own.tell_over_tcp:
            raise UserError(
                "Over TCP anyone can report in any user's name: "
                "give [reports] the path of a Unix socket, or set tell_over_tcp = true there."
            )
        super().check(settings)

    async def converse(self, client: Client) -> None:
        """Every local account may be able to connect, so none that is not trusted gets every connection."""
        account = _account(client)
        if not (
            account is None
            or tell.is_trusted(self.service.pipeline.settings, account)
            or self.capacity.admits_stranger(client.share, b"%d" % account, MAX_REPORTS_PER_ACCOUNT)
        ):
            raise ProtocolError(f"uid {account} has {MAX_REPORTS_PER_ACCOUNT} reports under way already")
        await super().converse(client)

    async def _reply_to(self, request: Request) -> bytes:
        if request.verb is not Verb.PING:
            raise BadRequestError(
                f"{request.verb} is for [spamd]; only TELL is taken here", os.EX_UNAVAILABLE
            )
        return replies.PONG


def _account(client: Client) -> int | None:
    return None if client.host else tell.account_of(client.socket)
