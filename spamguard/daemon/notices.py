"""Telling the postmaster by mail that a login is stopped.

Every worker looks, and the database decides which of them sends. A notice that fails is tried again.
"""

import logging
import shlex
import socket
import threading
import time
from email.message import EmailMessage

from spamguard import site
from spamguard.checks.outgoing import store
from spamguard.checks.outgoing.settings import postmaster
from spamguard.checks.outgoing.store import Stop, Stops
from spamguard.daemon.health import route
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.quarantine.release import CLAIM_SECONDS, Courier, automatic_mail
from spamguard.servers import Service

_TEXT = """\
spamguard stopped the login {login} at {when}, because
{reason}.
Its last message came from {client}. All its mail is now deferred.

The password may have been stolen. To see what was sent, run:

    spamguard history --login {quoted} --since 2h

If the user did not send it, change the password, end the user's sessions,
and delete what is left in the mail server's queue. Then run:

    spamguard outgoing resume {quoted}

If the mail was good, give the user higher limits in [outgoing_limit].
"""

log = logging.getLogger("spamguard")


class StopNotices:
    def __init__(self, service: Service) -> None:
        self._service = service

    def send_due(self, connection: Connection) -> None:
        """A poller's task. The sending has a thread of its own, since a mail server may take minutes."""
        now = time.time()
        if any(stop.notice_at <= now for stop in self._service.pipeline.stored[Stops].by_login.values()):
            with writing(connection):
                due = store.claim_notices(connection, CLAIM_SECONDS)
            if due:
                threading.Thread(target=self._send_all, args=(due,), name="notices", daemon=True).start()

    def _send_all(self, due: list[Stop]) -> None:
        try:
            with site.connect(self._service.home) as connection:
                for stop in due:
                    if problem := self._send(connection, stop):
                        log.error("the postmaster was not told that %s is stopped: %s", stop.login, problem)
                    with writing(connection):
                        store.note_notice(connection, stop, problem)
        except Exception:
            log.exception("the postmaster may not have been told of a stopped login")

    def _send(self, connection: Connection, stop: Stop) -> str:
        """Returns why it could not be sent, if so."""
        settings = self._service.pipeline.settings
        address = postmaster(settings)
        try:
            courier = Courier(route(self._service.home, settings), connection)
            return courier.tell(address, _notice(address, stop))
        except UserError as error:
            return str(error)


def _notice(address: str, stop: Stop) -> EmailMessage:
    login = "".join(character if character.isprintable() else "?" for character in stop.login)
    to = address if "@" in address else f"{address}@{socket.gethostname()}"
    when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(stop.stopped_at))
    text = _TEXT.format(
        login=login,
        quoted=shlex.quote(login),
        when=when,
        reason=stop.reason,
        client=stop.client or "this machine",
    )
    # An encoded word in the login would be decoded, perhaps to a line end.
    subject = "A login is stopped: " + login.replace("=?", "= ?")
    return automatic_mail("spamguard", to, subject, text)
