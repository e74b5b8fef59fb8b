"""A user's report, which takes effect at once. This is the only way by which reports come and go.

What the checks derive from reports changes in the same transaction, so forgetting one is exact.
"""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spamguard import reports
from spamguard.checks.check import ReportTaker
from spamguard.checks.preferences.store import overruled_reports
from spamguard.checks.preferences.terms import heading_digest
from spamguard.checks.registry import CHECKS
from spamguard.containers.reading import read_example
from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.message.record import Message, digest, is_gtube, packed
from spamguard.reports import HAM, Report
from spamguard.settings import Settings
from spamguard.settings.users import Users

if TYPE_CHECKING:
    from spamguard.quarantine.release import Courier
    from spamguard.quarantine.store import Copy
    from spamguard.smtp.replies import Reply

log = logging.getLogger("spamguard")


class ReportsTaken(NamedTuple):
    news: int  # Messages of which it had not been said before.
    tests: int  # GTUBE messages, which were passed over.


def report(connection: Connection, settings: Settings, user: str, raw: bytes, rating: int | None) -> bool:
    """Rate a message from 1 (spam) to 5 (wanted), or forget it with None. False if that was so already.

    `user` is a name as `Users.of` gives it, or `reports.SITE`.
    """
    return bool(report_all(connection, settings, user, [raw], rating).news)


def report_all(
    connection: Connection, settings: Settings, user: str, raws: Sequence[bytes], rating: int | None
) -> ReportsTaken:
    """`report` for a few messages in one transaction."""
    # Before the transaction: an image can take seconds, and mail for the quarantine would wait.
    read = [(raw, read_example(raw, settings)) for raw in raws]
    read = [(raw, message) for raw, message in read if not (rating and is_gtube(raw, message))]
    messages = [message for _, message in read]
    takers = [_takers(*pair) if rating else [] for pair in read]
    keys = list(map(digest, messages))
    with writing(connection):
        _make_way(connection, user, keys, rating)
        news = sum(_rate(connection, user, *one, rating) for one in zip(keys, messages, takers, strict=True))
        if news:
            _settle(connection, settings, user)
    return ReportsTaken(news, len(raws) - len(read))


def report_heading(
    connection: Connection, settings: Settings, user: str, heading: Message, rating: int | None
) -> bool:
    """`report` for mail of which only the sender and subject are left. It changes this profile alone."""
    with writing(connection):
        _make_way(connection, user, [key := heading_digest(heading)], rating)
        if is_news := _rate(connection, user, key, heading, [], rating):
            _settle(connection, settings, user)
    return is_news


def release(connection: Connection, settings: Settings, courier: "Courier", copy: "Copy") -> "Reply | None":
    """Deliver a quarantined copy, which is a report of good mail. The result is that of `send_on`."""
    from spamguard.quarantine.release import send_on

    reply, text = send_on(connection, settings, courier, copy)
    try:
        if reply and reply.ok:
            report(connection, settings, Users(settings.aliases).of(copy.to.user), text, HAM)
    except UserError as error:
        log.warning("%s was delivered, but not learned as good mail: %s", copy.id, error)
    return reply


def rating_of(connection: Connection, settings: Settings, user: str, mail: bytes | Message) -> int | None:
    """What stands of a whole message, or of a heading."""
    key = digest(read_example(mail, settings)) if isinstance(mail, bytes) else heading_digest(mail)
    standing = reports.find(connection, user, key)
    return standing.rating if standing else None


def forget(connection: Connection, settings: Settings, user: str, key: bytes) -> bool:
    """Take back the report with this digest, for whoever no longer has the message. False if none."""
    with writing(connection):
        if standing := reports.find(connection, user, key):
            _withdraw(connection, [standing])
            _settle(connection, settings, user)
    return standing is not None


def erase(connection: Connection, settings: Settings, user: str) -> int:
    """Forget all of a user's reports. Returns how many there were."""
    with writing(connection):
        _withdraw(connection, standing := list(reports.of_user(connection, user)))
        _settle(connection, settings, user)
    return len(standing)


def expire(connection: Connection, settings: Settings) -> int:
    """Forget the reports that are too old, a user at a time so that others can write. Returns how many."""
    cutoff, expired = expiry_time(connection) - settings.reports.keep_days * DAY_SECONDS, 0
    for user in reports.users_with_older(connection, cutoff):
        with writing(connection):
            _withdraw(connection, old := reports.older(connection, user, cutoff))
            _settle(connection, settings, user)
        expired += len(old)
    return expired


def _takers(raw: bytes, message: Message) -> list[ReportTaker]:
    return [taker for check in CHECKS if (taker := check.read_report(raw, message))]


def _make_way(connection: Connection, user: str, keys: Iterable[bytes], rating: int | None) -> None:
    """To repeat a report that a later one has overruled is to have the last word again."""
    if rating is not None:
        overruled = overruled_reports(connection, user).intersection(keys)
        _withdraw(connection, [old for key in overruled if (old := reports.find(connection, user, key))])


def _rate(
    connection: Connection,
    user: str,
    key: bytes,
    message: Message,
    takers: Sequence[ReportTaker],
    rating: int | None,
) -> bool:
    earlier = reports.find(connection, user, key)
    if rating == (earlier.rating if earlier else None):
        return False
    if earlier:
        _withdraw(connection, [earlier])
    if rating is not None:
        reports.add(connection, new := Report(user, key, rating, time.time(), packed(message)))
        for take in takers:
            take(connection, new)
    return True


def _settle(connection: Connection, settings: Settings, user: str) -> None:
    _withdraw(connection, reports.beyond(connection, user, settings.reports.max_per_user))
    for check in CHECKS:
        check.reports_changed(connection, settings, user)


def _withdraw(connection: Connection, standing: Iterable[Report]) -> None:
    for withdrawn in standing:
        reports.remove(connection, withdrawn)
        for check in CHECKS:
            check.withdraw_report(connection, withdrawn)
