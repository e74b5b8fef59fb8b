"""Our own users' mail: what a login proves, and the limits that stop a stolen one.

Each message is counted in the database before it is accepted, so no burst gets past a limit. While the
database is away, mail goes on uncounted, and the logins that were stopped stay so.
"""

import logging
import time
from collections.abc import Sequence
from functools import cached_property, partial

from spamguard.checks import hourly
from spamguard.checks.check import Check, Context, Found, Judgement, Objection, Scan, Title
from spamguard.checks.outgoing import store
from spamguard.checks.outgoing.settings import OUTGOING, OWN_LIMITS, Senders
from spamguard.checks.outgoing.store import Stop, Stops
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.envelope import Direction, Envelope
from spamguard.errors import UserError
from spamguard.message.addresses import senders_of
from spamguard.verdict import Action, Finding, Tier, Verdict

OUTGOING_SPAM = Finding("OUTGOING_SPAM", 0.0, "judged to be spam, but outgoing mail is never marked or held")
# Temporary, so that a server which queued the mail keeps it until the login is resumed.
_REPLY = (
    "4.7.1 This account is stopped, as it has sent spam or too much mail. Ask your postmaster to resume it"
)

log = logging.getLogger("spamguard")


class OutgoingCheck(Check):
    tier = Tier.LISTS
    sections = (OUTGOING, OWN_LIMITS)
    stores = (store.STORE, hourly.STORE)
    snapshots = (Stops,)
    titles = (
        Title(OUTGOING_SPAM.name, "Outgoing spam, sent on unmarked", "外发垃圾邮件（未加标记）"),
        Title("LOGIN_STOPPED", "The sender's login is stopped", "发件账号已被暂停"),
    )

    def prepare(self, scan: Scan) -> None:
        if login := scan.envelope.login:
            users = self._senders.users
            authors = senders_of("", scan.message.headers.get("from", ""), scan.raw)
            if len(authors) == 1 and users.is_address_of(author := authors.pop(), login):
                scan.logged_in_author = author

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        if scan.envelope.direction is Direction.INCOMING:
            return ()
        stop = scan.stored[Stops].by_login.get(self._senders.login_of(scan.envelope))
        return [(_stopped(stop),)] * len(judgements) if stop else ()

    def admit(self, context: Context, verdicts: Sequence[Verdict]) -> Objection:
        if context.envelope.direction is Direction.INCOMING:
            return None
        return self._admit(context, verdicts)

    @cached_property
    def _senders(self) -> Senders:
        return Senders(self.settings)

    async def _admit(self, context: Context, verdicts: Sequence[Verdict]) -> Finding | None:
        envelope = context.envelope
        login = self._senders.login_of(envelope)
        is_spam = [
            OUTGOING_SPAM in verdict.findings
            for recipient, verdict in zip(envelope.recipients, verdicts, strict=False)
            if self._senders.is_outside(recipient, login)
        ]
        if not (login and is_spam):
            return None
        work = partial(self._count, envelope, login, hourly.Count(len(is_spam), sum(is_spam)))
        try:
            stop = await context.query(work, hourly.WAIT_SECONDS)
        except (UserError, OSError) as error:
            log.warning("mail from %s goes on uncounted: %s", login, error)
            return None
        return _stopped(stop) if stop else None

    def _count(
        self, envelope: Envelope, login: str, more: hourly.Count, connection: Connection
    ) -> Stop | None:
        """The stop that was there already, if any. The message that reaches a limit still goes."""
        limit = partial(self._senders.limit, login=login)
        with writing(connection):
            if earlier := store.find(connection, login):
                return earlier
            is_repeated = more.spam and hourly.has_other_spam(
                connection, hourly.LOGIN, login, envelope.queue_id
            )
            hourly.add(connection, hourly.LOGIN, login, *more, envelope.queue_id)
            total, spam = hourly.count(connection, hourly.LOGIN, login)
            if total < limit("max_recipients") and not (is_repeated and spam >= limit("max_spam_recipients")):
                return None
            store.add(connection, stop := Stop(login, time.time(), envelope.client_address, total, spam))
        log.warning("the login %s is stopped: %s", login, stop.reason)
        return None


def _stopped(stop: Stop) -> Finding:
    return Finding(
        "LOGIN_STOPPED", 0.0, f"{stop.login} is stopped: {stop.reason}", Action.DEFER, reply=_REPLY
    )
