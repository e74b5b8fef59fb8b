"""A user's report, which takes effect at once. This is the only way by which reports come and go.

What is derived from reports changes in the same transaction, so forgetting one is exact.
"""

import time
from collections.abc import Iterable, Sequence

from spamguard import fingerprints, profiles
from spamguard.checks.lists.links import hosts_of
from spamguard.checks.lists.senders import senders_of
from spamguard.durations import DAY_SECONDS
from spamguard.images import hashes_in
from spamguard.message.parse import parse
from spamguard.message.record import Message
from spamguard.policy import owners
from spamguard.profiles.headings import heading_digest, is_heading
from spamguard.settings import Settings
from spamguard.store import correspondents, link_hosts, reports
from spamguard.store.connection import Connection
from spamguard.store.database import writing
from spamguard.store.examples import digest, packed
from spamguard.store.reports import Report


def report(connection: Connection, settings: Settings, user: str, raw: bytes, rating: int | None) -> bool:
    """Rate a message from 1 (spam) to 5 (wanted), or forget it with None. False if that was so already.

    `user` is a name as `Users.of` gives it, or `reports.SITE`.
    """
    return bool(report_all(connection, settings, user, [raw], rating))


def report_all(
    connection: Connection, settings: Settings, user: str, raws: Sequence[bytes], rating: int | None
) -> int:
    """`report` for a few messages in one transaction. Returns for how many it was news."""
    # Before the transaction: an image can take seconds, and mail for the quarantine would wait.
    messages = [(_read(settings, raw), [] if rating is None else hashes_in(raw)) for raw in raws]
    with writing(connection):
        news = sum(_rate(connection, user, digest(one), one, images, rating) for one, images in messages)
        if news:
            _settle(connection, settings, user)
    return news


def report_heading(
    connection: Connection, settings: Settings, user: str, heading: Message, rating: int | None
) -> None:
    """`report` for mail of which only the sender and subject are left. It changes this profile alone."""
    with writing(connection):
        if _rate(connection, user, heading_digest(heading), heading, [], rating):
            _settle(connection, settings, user)


def rating_of(connection: Connection, settings: Settings, user: str, mail: bytes | Message) -> int | None:
    """What stands of a whole message, or of a heading."""
    key = digest(_read(settings, mail)) if isinstance(mail, bytes) else heading_digest(mail)
    standing = reports.find(connection, user, key)
    return standing.rating if standing else None


def forget(connection: Connection, settings: Settings, user: str, key: bytes) -> None:
    """Take back the report with this digest, for whoever no longer has the message."""
    with writing(connection):
        if standing := reports.find(connection, user, key):
            _withdraw(connection, [standing])
            profiles.rebuild(connection, settings, user)


def erase(connection: Connection, user: str) -> int:
    """Forget all of a user's reports, and their profile. Returns how many reports there were."""
    with writing(connection):
        standing = list(reports.of_user(connection, user))
        _withdraw(connection, standing)
        profiles.erase(connection, user)
    return len(standing)


def expire(connection: Connection, settings: Settings) -> int:
    """Forget the reports that are too old, a user at a time so that others can write. Returns how many."""
    cutoff, expired = time.time() - settings.reports.keep_days * DAY_SECONDS, 0
    for user in reports.users_with_older(connection, cutoff):
        with writing(connection):
            old = reports.older(connection, user, cutoff)
            _withdraw(connection, old)
            profiles.rebuild(connection, settings, user)
        expired += len(old)
    return expired


def _rate(
    connection: Connection, user: str, key: bytes, message: Message, images: list[int], rating: int | None
) -> bool:
    earlier = reports.find(connection, user, key)
    if rating == (earlier.rating if earlier else None):
        return False
    if earlier:
        _withdraw(connection, [earlier])
    if rating is not None:
        reports.add(connection, new := Report(user, key, rating, time.time(), packed(message)))
        if not is_heading(key):
            _spread(connection, new, message, images)
    return True


def _spread(connection: Connection, new: Report, message: Message, images: list[int]) -> None:
    """To all that goes by reports, besides the profile."""
    fingerprints.note(connection, new, images)
    if new.is_good:
        link_hosts.vouch_as(connection, _owner(new.user), new.digest, hosts_of(message.links))
    elif new.is_spam:
        correspondents.bar(connection, new, senders_of("", message.headers.get("from", "")))


def _settle(connection: Connection, settings: Settings, user: str) -> None:
    _withdraw(connection, reports.beyond(connection, user, settings.reports.max_per_user))
    profiles.rebuild(connection, settings, user)


def _withdraw(connection: Connection, standing: Iterable[Report]) -> None:
    for withdrawn in standing:
        reports.remove(connection, withdrawn)
        fingerprints.drop(connection, withdrawn)
        correspondents.unbar(connection, withdrawn)
        link_hosts.vouch_as(connection, _owner(withdrawn.user), withdrawn.digest, ())


def _owner(user: str) -> str:
    return owners.SITE if user == reports.SITE else owners.of_user(user)


def _read(settings: Settings, raw: bytes) -> Message:
    """A long message is cut at the same place in its body, whatever delivery did to its header and lines."""
    header, blank_line, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    limit, tag = settings.scan.max_bytes, settings.marks.subject_tag.strip()
    message = parse(header[:limit] + blank_line + body[:limit], tag, unwrap=True)
    if header.lower().count(b"subject:") > 1:
        message.subject = message.subject.replace(tag, "")  # Each of several subjects gets the tag.
    return message
