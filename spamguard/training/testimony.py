"""The reports that get a hearing when the site's model is fitted: plain ratings, and few from each user."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from spamguard import reports
from spamguard.checks.near_copies import SETTINGS as CAMPAIGNS
from spamguard.checks.preferences.terms import is_heading
from spamguard.classifier.examples import Example
from spamguard.db.connection import Connection
from spamguard.history.search import audiences
from spamguard.message.addresses import senders_of
from spamguard.message.record import Message
from spamguard.settings import Settings

MAX_REPORTS = 50_000  # Of all users together, the latest. A fit takes memory for each.


@dataclass(frozen=True)
class Testimony:
    by_user: dict[str, dict[bytes, Example]] = field(default_factory=dict)  # By digest, the latest first.
    called_good: set[bytes] = field(default_factory=set)  # By anybody, heard or not.
    audiences: dict[str, set[str]] = field(default_factory=dict)  # Of the authors of users' reported spam.
    quorum: int = 0  # So many users can speak for the others.

    @classmethod
    def of(cls, connection: Connection, settings: Settings) -> "Testimony":
        """A middle rating is a matter of taste, and a heading is too little: neither teaches the site."""
        plain = [
            (report.user, report.digest, report.rating)
            for report in reports.everyone(connection)
            if report.rating in (reports.SPAM, reports.HAM) and not is_heading(report.digest)
        ]
        by_user: dict[str, dict[bytes, Example]] = defaultdict(dict)
        counts: Counter[tuple[str, int]] = Counter()
        room, room_each = MAX_REPORTS, settings.upkeep.reports_per_user
        accused: set[str] = set()
        for user, key, rating in reversed(plain):
            counts[user, rating] += 1
            is_heard = room and (user == reports.SITE or counts[user, rating] <= room_each)
            if is_heard and (report := reports.find(connection, user, key)) and report.rating == rating:
                by_user[user][key] = Example(report.is_spam, "a report", report.reported_at, report.record)
                room -= 1
                if report.is_spam and user != reports.SITE:
                    accused |= authors_of(report.message())
        called_good = {key for _, key, rating in plain if rating == reports.HAM}
        return cls(
            dict(by_user), called_good, audiences(connection, accused), CAMPAIGNS.of(settings).reporters
        )


def authors_of(message: Message) -> set[str]:
    return senders_of("", message.headers.get("from", ""))
