"""The spamd protocol, for spamc, Exim and spamass-milter: one request on each connection.

Closing the connection ends the reply. codec does no I/O. TELL takes a user's report.
"""

import asyncio
import logging
import os
import pwd
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.message.edit import split_separator
from spamguard.pipeline import batching, feedback
from spamguard.pipeline.delivery import Abilities
from spamguard.reports import HAM, SPAM
from spamguard.servers import Service
from spamguard.servers.listener import Client, Listener, ProtocolError
from spamguard.servers.spamd import codec
from spamguard.servers.spamd.codec import BadRequestError, Request, RequestReader, Verb, envelope_of
from spamguard.settings import Settings
from spamguard.settings.address import Address, listening_address
from spamguard.settings.servers import SpamdSettings
from spamguard.settings.users import Users, is_address_or_login
from spamguard.site import connect

_ABILITIES = Abilities("spamd")  # The client keeps the mail.
MAX_REPORTS_PER_ACCOUNT = 20  # At one time. Dovecot allows a user 10 sessions from each address.

MAX_USER_CHARACTERS = 254  # RFC 5321 section 4.5.3.1.3, without the brackets.

_CREDENTIALS = struct.Struct("iII")  # unix(7): the peer's process, user and group.
_RATINGS = {"spam": SPAM, "ham": HAM}

log = logging.getLogger("spamguard")


class SpamdServer(Listener):
    name = "spamd"
    # One at a time, each message would be judged before the next is read.
    accepts_at_once = batching.MAX_SIZE

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        # A thread of their own, so that a flood of reports cannot keep mail from the quarantine.
        self._reporter = ThreadPoolExecutor(1)

    async def converse(self, client: Client) -> None:
        try:
            if reply := await self._answer(client):
                await client.write(reply)
        except BadRequestError as error:
            await client.write(codec.failure(error.status))
            raise ProtocolError(str(error)) from error

    async def _answer(self, client: Client) -> bytes:
        """Apart from the writing, so that a request is not kept in memory while its reply is being read."""
        own: SpamdSettings = getattr(self.service.pipeline.settings, self.name)
        reader = RequestReader(own.max_message_bytes)
        try:
            return await self._read_and_answer(client, reader, own)
        except BadRequestError as error:
            if reader.verb is Verb.TELL:  # Dovecot moves the message all the same, so nobody else will know.
                self.service.refused_reports[str(error)] += 1
            raise

    async def _read_and_answer(self, client: Client, reader: RequestReader, own: SpamdSettings) -> bytes:
        request, size = None, 0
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
        told = (self.service.home, self.service.pipeline.settings, request, _account(client))
        return await asyncio.get_running_loop().run_in_executor(self._reporter, _take_report, *told)

    async def _reply_to(self, request: Request) -> bytes:
        match request.verb:
            case Verb.PING:
                return codec.PONG
            case Verb.SKIP:
                return b""
            case Verb.HEADERS if b"\0" in request.message:
                # spamc would wipe the rest of the body as it appends it. Refused, it passes the original.
                raise BadRequestError("spamc --headers would damage a message with NUL bytes", os.EX_DATAERR)
        _, message = split_separator(request.message)
        outcome = await self.service.pipeline.handle(_ABILITIES, envelope_of(request, message), message)
        if outcome.refusal:
            self.service.publish(outcome, outcome.refused)
            return codec.failure(os.EX_TEMPFAIL)
        reply = codec.answer(request, outcome.deliveries[0])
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
            or _is_trusted(self.service.pipeline.settings, account)
            or self.capacity.admits_stranger(client.share, b"%d" % account, MAX_REPORTS_PER_ACCOUNT)
        ):
            reason = f"uid {account} has {MAX_REPORTS_PER_ACCOUNT} reports under way already"
            self.service.refused_reports[reason] += 1
            raise ProtocolError(reason)
        await super().converse(client)

    async def _reply_to(self, request: Request) -> bytes:
        if request.verb is not Verb.PING:
            raise BadRequestError(
                f"{request.verb} is for [spamd]; only TELL is taken here", os.EX_UNAVAILABLE
            )
        return codec.PONG


def _account(client: Client) -> int | None:
    """The Unix account at the other end of a Unix socket, as the kernel knows it."""
    if client.host:
        return None
    credentials = client.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[1])


def _take_report(home: Home, settings: Settings, request: Request, account: int | None) -> bytes:
    """Store the report, and return the reply. It waits for the database. Over TCP there is no `account`."""
    rating, user = _rating(request), Users(settings.aliases).of(request.user)
    if len(user) > MAX_USER_CHARACTERS or not (is_address_or_login(user) and user.isprintable()):
        raise BadRequestError(f"TELL needs one address or login as its User, not {request.user[:40]!r}")
    if account is not None:
        _check_right(settings, account, user)
    _, message = split_separator(request.message)
    if not message.strip():
        raise BadRequestError("TELL came without a message", os.EX_DATAERR)
    try:
        with connect(home) as connection:
            is_news = feedback.report(connection, settings, user, message, rating)
    except UserError as error:
        raise BadRequestError(str(error), os.EX_TEMPFAIL) from error
    said = "forget" if rating is None else request.told["message-class"]
    log.info("report from %s: %s%s", user, said, "" if is_news else ", which was so already")
    return codec.told(rating, is_news)


def _rating(request: Request) -> int | None:
    """None to forget. What is asked of "remote" is passed over: we report to no outside service."""
    sets, removes = (
        "local" in map(str.strip, request.told.get(name, "").split(",")) for name in ("set", "remove")
    )
    if sets == removes:
        raise BadRequestError("TELL needs either `Set: local` or `Remove: local`")
    if removes:
        return None
    if (rating := _RATINGS.get(request.told.get("message-class", ""))) is None:
        raise BadRequestError("Message-class must be spam or ham")
    return rating


def _is_trusted(settings: Settings, account: int) -> bool:
    if account in (0, os.geteuid()):  # They can write to the database in any case.
        return True
    return not {_login(account), str(account)}.isdisjoint(settings.reports.trusted_accounts)


def _login(account: int) -> str:
    try:
        return pwd.getpwuid(account).pw_name
    except KeyError:
        return str(account)


def _check_right(settings: Settings, account: int, user: str) -> None:
    if (
        not _is_trusted(settings, account)
        and Users(settings.aliases).of_login(login := _login(account)) != user
    ):
        raise BadRequestError(
            f"the account {login} may not report for {user}; "
            "make it that user's login in [aliases], or add it to trusted_accounts under [reports]",
            os.EX_NOPERM,
        )
