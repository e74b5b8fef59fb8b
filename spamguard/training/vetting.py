"""Which reports the site's model believes. Wherever there is a doubt, good mail wins.

Lowering a report's weight would not make it safe: a handful of newsletters, reported as spam at a
fiftieth of an example's weight, still get their like flagged. So a report counts in full or not at all.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from spamguard import reports
from spamguard.batches import in_batches
from spamguard.checks.near_copies import SETTINGS as CAMPAIGNS
from spamguard.checks.preferences.terms import is_heading
from spamguard.classifier.examples import Example
from spamguard.db.connection import Connection
from spamguard.history.search import audiences
from spamguard.message.addresses import senders_of
from spamguard.message.record import Message
from spamguard.reports import SITE
from spamguard.settings import Settings
from spamguard.training.fitting import Recipe, class_sizes
from spamguard.training.training_set import Mail, TrainingSet, keyed, latest

MAX_REPORTS = 50_000  # Of all users together, the latest. A fit takes memory for each.

_HELD_OUT = 0.3  # Of the good examples, to show how plainly good mail scores.
_PLAINLY_GOOD = 0.9  # This share of it. Spam that slips through hardly ever scores so low.
_MOST_DOUBTFUL = 0.1  # Of a user's spam reports. Past this, Junk is their bin for whatever bores them.
_LEANING = 0.1  # Of the way from zero, around which unfamiliar mail scores, to plainly good.


@dataclass(frozen=True)
class HeardReports:
    """Those that are considered at all: plain ratings, and few from each user."""

    by_user: dict[str, dict[bytes, Example]] = field(default_factory=dict)  # By digest, the latest first.
    called_good: set[bytes] = field(default_factory=set)  # By anybody, heard or not.
    audiences: dict[str, set[str]] = field(default_factory=dict)  # Of the authors of users' reported spam.
    quorum: int = 0  # So many users can speak for the others.

    @classmethod
    def of(cls, connection: Connection, settings: Settings) -> "HeardReports":
        """A middle rating is a matter of taste, and a heading is too little: neither teaches the site."""
        plain = [
            (report.user, report.digest, report.rating)
            for report in reports.everyone(connection)
            if report.rating in (reports.SPAM, reports.HAM) and not is_heading(report.digest)
        ]
        by_user: dict[str, dict[bytes, Example]] = defaultdict(dict)
        counts: Counter[tuple[str, int]] = Counter()
        room, room_each = MAX_REPORTS, settings.upkeep.reports_per_user
        called_spam: set[str] = set()
        for user, key, rating in reversed(plain):
            counts[user, rating] += 1
            is_heard = room and (user == reports.SITE or counts[user, rating] <= room_each)
            if is_heard and (report := reports.find(connection, user, key)) and report.rating == rating:
                by_user[user][key] = Example(report.is_spam, "a report", report.reported_at, report.record)
                room -= 1
                if report.is_spam and user != reports.SITE:
                    called_spam |= authors_of(report.message())
        called_good = {key for _, key, rating in plain if rating == reports.HAM}
        return cls(
            dict(by_user), called_good, audiences(connection, called_spam), CAMPAIGNS.of(settings).reporters
        )


def authors_of(message: Message) -> set[str]:
    return senders_of("", message.headers.get("from", ""))


class _SpamReport(NamedTuple):
    """A report of spam."""

    user: str
    key: bytes
    authors: set[str]
    leans_to_good: bool


def vetted(examples: Mapping[bytes, Example], heard: HeardReports, recipe: Recipe) -> TrainingSet:
    """No user adds more to a class than the site's examples hold. Only the postmaster overrules good ones."""
    sizes = class_sizes(examples.values())

    def reported(user: str, is_spam: bool) -> Mail:
        said = (pair for pair in heard.by_user[user].items() if pair[1].is_spam == is_spam)
        return dict(islice(said, None if user == SITE else sizes[is_spam]))

    good = {key: one for user in heard.by_user for key, one in reported(user, False).items()}
    called_spam = {user: mail for user in heard.by_user if (mail := reported(user, True))}
    overruled = called_spam.get(SITE, {}).keys() - heard.called_good
    standing = {key: one for key, one in examples.items() if key not in (good if one.is_spam else overruled)}
    spam: Mail = {}
    if called_spam:
        good_mail = _GoodMail(standing, good.values(), heard.called_good, recipe)
        credible = [report for user, mail in called_spam.items() for report in good_mail.credible(user, mail)]
        spam = {report.key: called_spam[report.user][report.key] for report in _agreed(credible, heard)}
    new = {key: one for key, one in (spam | good).items() if key not in standing}
    return TrainingSet(keyed(standing), keyed(new))


class _GoodMail:
    """What the site knows of its good mail, against which reports of spam are checked."""

    def __init__(
        self, examples: Mail, reported_good: Iterable[Example], called_good: set[bytes], recipe: Recipe
    ) -> None:
        ham = {key: one for key, one in examples.items() if not one.is_spam}
        self._good = called_good | ham.keys()
        self._good_senders = {
            sender for one in (*ham.values(), *reported_good) for sender in authors_of(one.message())
        }
        held_out = latest(ham, _HELD_OUT)
        self._model = TrainingSet(examples, {}).without(held_out).fit_once(recipe)
        margins = [margin for _, margin in self._judged(held_out)]
        self._plainly_good = min(0.0, float(np.quantile(margins or [0.0], _PLAINLY_GOOD)))

    def credible(self, user: str, called_spam: Mail) -> list[_SpamReport]:
        """Those of a user's spam reports that are not doubtful."""
        standing = list(self._not_doubtful(user, called_spam))
        is_credible = user == SITE or len(called_spam) - len(standing) <= _MOST_DOUBTFUL * len(called_spam)
        return standing if is_credible else []

    def _not_doubtful(self, user: str, called_spam: Mail) -> Iterator[_SpamReport]:
        for key, (message, margin) in zip(called_spam, self._judged(called_spam), strict=True):
            authors = authors_of(message)
            has_good_sender = user != SITE and not self._good_senders.isdisjoint(authors)
            if not (key in self._good or has_good_sender or margin < self._plainly_good):
                yield _SpamReport(user, key, authors, leans_to_good=margin < _LEANING * self._plainly_good)

    def _judged(self, mail: Mail) -> Iterator[tuple[Message, float]]:
        """Each message with its margin."""
        for batch in in_batches(map(Example.message, mail.values())):
            yield from self._model.readings(batch) if self._model else ((message, 0.0) for message in batch)


def _agreed(credible: Sequence[_SpamReport], heard: HeardReports) -> Iterator[_SpamReport]:
    """Those that are more than a taste, since a single report can get all of its sender's mail flagged.

    Short of a quorum, that takes proof that nobody else gets such mail. No record is no proof.
    """
    reporters: dict[str, set[str]] = defaultdict(set)
    for report in credible:
        for author in report.authors:
            reporters[author].add(report.user)

    def is_agreed(author: str) -> bool:
        is_unanimous = author in heard.audiences and heard.audiences[author] <= reporters[author]
        return is_unanimous or len(reporters[author]) >= heard.quorum

    for report in credible:
        is_shared = report.authors and all(map(is_agreed, report.authors))
        if report.user == SITE or (is_shared and not report.leans_to_good):
            yield report
