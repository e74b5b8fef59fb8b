"""TELL: what a client reports, and whether it may speak for that user."""

import logging
import os
import pwd
import socket
import struct

from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.message.edit import split_separator
from spamguard.pipeline import feedback
from spamguard.reports import HAM, SPAM
from spamguard.servers.spamd import replies
from spamguard.servers.spamd.request import BadRequestError, Request
from spamguard.settings import Settings
from spamguard.settings.users import Users, is_address_or_login
from spamguard.site import connect

MAX_USER_CHARACTERS = 254  # RFC 5321 section 4.5.3.1.3, without the brackets.

_CREDENTIALS = struct.Struct("iII")  # unix(7): the peer's process, user and group.
_RATINGS = {"spam": SPAM, "ham": HAM}

log = logging.getLogger("spamguard")


def account_of(client: socket.socket) -> int:
    """The Unix account at the other end of a Unix socket, as the kernel knows it."""
    credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[1])


def take(home: Home, settings: Settings, request: Request, account: int | None) -> bytes:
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
    return replies.told(rating, is_news)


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


def is_trusted(settings: Settings, account: int) -> bool:
    if account in (0, os.geteuid()):  # They can write to the database in any case.
        return True
    return not {_login(account), str(account)}.isdisjoint(settings.reports.trusted_accounts)


def _login(account: int) -> str:
    try:
        return pwd.getpwuid(account).pw_name
    except KeyError:
        return str(account)


def _check_right(settings: Settings, account: int, user: str) -> None:
    if not is_trusted(settings, account) and Users(settings.aliases).of(login := _login(account)) != user:
        raise BadRequestError(
            f"the account {login} may not report for {user}; "
            "make it that user's login in [aliases], or add it to trusted_accounts under [reports]",
            os.EX_NOPERM,
        )
