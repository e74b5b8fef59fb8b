"""Which reports the site's model believes. The postmaster's word wins, and no one user's can spoil it.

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
from spamguard.checks.preferences.store import overruled_reports
from spamguard.checks.preferences.terms import is_heading
from spamguard.classifier import influence
from spamguard.classifier.examples import Example
from spamguard.classifier.influence import Influence, Refusal
from spamguard.db.connection import Connection
from spamguard.history.search import audiences
from spamguard.message.addresses import senders_of
from spamguard.message.record import Message
from spamguard.reports import SITE
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.training.fitting import Recipe, class_sizes
from spamguard.training.training_set import Mail, TrainingSet, keyed, latest

MAX_REPORTS = 50_000  # Of all users together, the latest. A fit takes memory for each.

_HELD_OUT = 0.3  # Of the examples, to show how plain mail of each class scores.
_PLAINLY_GOOD = 0.9  # This share of good mail. Spam that slips through hardly ever scores so low.
_PLAIN_SPAM = 0.75  # This share of spam. Good mail that is flagged seldom scores so high.
_MOST_DOUBTFUL_SPAM = 0.1  # Of a user's spam reports. Past this, Junk is their bin for whatever bores them.
_MOST_DOUBTFUL_GOOD = 0.25  # Of their good ones. Past this, they empty Junk into a folder.
_FEW = 2  # So many doubtful reports of good mail show nothing of a user.
_LEANING = 0.1  # Of the way from zero, around which unfamiliar mail scores, to plainly good.


@dataclass(frozen=True)
class HeardReports:
    """Those that are considered at all: plain ratings, and few from each user who is not muted."""

    by_user: dict[str, dict[bytes, Example]] = field(default_factory=dict)  # By digest, the latest first.
    called_good: dict[str, set[bytes]] = field(default_factory=dict)  # By user, heard or not.
    audiences: dict[str, set[str]] = field(default_factory=dict)  # Of the authors of users' reported spam.
    quorum: int = 0  # So many users can speak for the others.

    @classmethod
    def of(cls, connection: Connection, settings: Settings) -> "HeardReports":
        """A middle rating is a matter of taste, and a heading is too little: neither teaches the site."""
        users = Users(settings.aliases)
        muted = {name for user in influence.muted(connection) for name in users.names(users.of_login(user))}
        overruled = {user: overruled_reports(connection, user) for user in reports.users(connection)}
        plain = [
            (report.user, report.digest, report.rating)
            for report in reports.everyone(connection)
            if report.rating in (reports.SPAM, reports.HAM)
            and not (is_heading(report.digest) or report.user in muted)
            and report.digest not in overruled.get(report.user, ())
        ]
        by_user: dict[str, dict[bytes, Example]] = defaultdict(dict)
        called_good: dict[str, set[bytes]] = defaultdict(set)
        counts: Counter[tuple[str, int]] = Counter()
        room, room_each = MAX_REPORTS, settings.upkeep.reports_per_user
        called_spam: set[str] = set()
        for user, key, rating in reversed(plain):
            counts[user, rating] += 1
            if rating == reports.HAM and (user == SITE or room_each):
                called_good[user].add(key)
            is_heard = user == SITE or (room > 0 and counts[user, rating] <= room_each)
            if is_heard and (report := reports.find(connection, user, key)) and report.rating == rating:
                by_user[user][key] = Example(report.is_spam, "a report", report.reported_at, report.record)
                room -= 1
                if report.is_spam and user != SITE:
                    called_spam |= authors_of(report.message())
        quorum = CAMPAIGNS.of(settings).reporters
        return cls(dict(by_user), dict(called_good), audiences(connection, called_spam), quorum)


def authors_of(message: Message) -> set[str]:
    return senders_of("", message.headers.get("from", ""))


class JudgedReport(NamedTuple):
    """A report, with what the examples make of its message."""

    user: str
    key: bytes
    example: Example
    authors: set[str]
    margin: float

    @property
    def pull(self) -> float:
        """Its hinge loss, which is about how far it moves a fit."""
        return max(0.0, 1 - self.margin if self.example.is_spam else 1 + self.margin)


@dataclass(frozen=True)
class Vetted:
    examples: Mail
    believed: list[JudgedReport]  # Each user's of a class together, the latest first.
    refusals: dict[str, Refusal]

    @property
    def training_set(self) -> TrainingSet:
        return TrainingSet(self.examples, keyed({one.key: one.example for one in self.believed}))

    def with_share(self, user: str, share: float) -> "Vetted":
        """With only the latest of this user's reports of each class."""
        own = [
            [one for one in self.believed if one.user == user and one.example.is_spam == is_spam]
            for is_spam in (False, True)
        ]
        dropped = {one.key for said in own for one in said[int(share * len(said)) :]}
        believed = [one for one in self.believed if one.user != user or one.key not in dropped]
        is_silenced = len(dropped) == sum(map(len, own))
        return Vetted(
            self.examples, believed, self.refusals | ({user: Refusal.COSTS_OTHERS} if is_silenced else {})
        )

    def heaviest(self, least_pull: float) -> list[str]:
        """The users whose reports pull so hard, the hardest first. The postmaster is not among them."""
        pulls: dict[str, float] = defaultdict(float)
        for report in self.believed:
            if report.user != SITE:
                pulls[report.user] += report.pull
        return sorted((user for user in pulls if pulls[user] >= least_pull), key=lambda user: -pulls[user])

    def influences(self) -> list[Influence]:
        counts = Counter((report.user, report.example.is_spam) for report in self.believed)
        return [
            Influence(user, counts[user, False], counts[user, True], self.refusals.get(user, ""))
            for user in {user for user, _ in counts}.union(self.refusals)
        ]


class Vetting:
    """Checks reports against what no user can spoil: the examples, the starter, and the postmaster's word."""

    def __init__(self, examples: Mapping[bytes, Example], heard: HeardReports, recipe: Recipe) -> None:
        self._heard, said = heard, heard.by_user.get(SITE, {})
        self._examples = {
            key: one for key, one in examples.items() if said.get(key, one).is_spam == one.is_spam
        }
        self._labels = {key: one.is_spam for key, one in {**examples, **said}.items()}
        self._good: dict[str, list[JudgedReport]] = {}
        self._spam: dict[str, list[JudgedReport]] = {}
        self._good_senders: set[str] = set()
        self._plainly_good, self._plain_spam = 0.0, 0.0
        if heard.by_user:
            self._judge(recipe)

    def vetted(self) -> Vetted:
        refusals: dict[str, Refusal] = {}
        believed_good = self._believed_good(refusals)
        # Even where it is not learned, a credible user's word keeps mail from being learned as spam.
        vouching = [user for user in self._heard.called_good if user not in refusals]
        good_keys = {key for user in vouching for key in self._heard.called_good[user]}
        senders = self._good_senders.union(
            *(one.authors for user in vouching for one in self._good.get(user, ()))
        )
        believed = [*self._believed_spam(good_keys, senders, refusals), *believed_good]
        believed = [one for one in believed if one.key not in self._examples]
        return Vetted(keyed(self._examples), believed, refusals)

    def _judge(self, recipe: Recipe) -> None:
        """No user adds more to a class than the site's examples hold."""
        held_out = latest(self._examples, _HELD_OUT)
        model = TrainingSet(self._examples, {}).without(held_out).fit_once(recipe)

        def readings(mail: Iterable[Example]) -> Iterator[tuple[Message, float]]:
            for batch in in_batches(map(Example.message, mail)):
                yield from model.readings(batch) if model else ((message, 0.0) for message in batch)

        def margin_at(share: float, is_spam: bool) -> float:
            found = readings(one for one in held_out.values() if one.is_spam == is_spam)
            return float(np.quantile([margin for _, margin in found] or [0.0], share))

        self._plainly_good = min(0.0, margin_at(_PLAINLY_GOOD, is_spam=False))
        self._plain_spam = max(0.0, margin_at(1 - _PLAIN_SPAM, is_spam=True))
        if any(one.is_spam for said in self._heard.by_user.values() for one in said.values()):
            ham = (one.message() for one in self._examples.values() if not one.is_spam)
            self._good_senders = {author for message in ham for author in authors_of(message)}
        sizes = class_sizes(self._examples.values())
        for user, said in self._heard.by_user.items():
            for is_spam, by_user in ((False, self._good), (True, self._spam)):
                of_class = (pair for pair in said.items() if pair[1].is_spam == is_spam)
                mail: Mail = dict(islice(of_class, None if user == SITE else sizes[is_spam]))
                by_user[user] = [
                    JudgedReport(user, key, mail[key], authors_of(message), margin)
                    for key, (message, margin) in zip(mail, readings(mail.values()), strict=True)
                ]

    def _believed_good(self, refusals: dict[str, Refusal]) -> list[JudgedReport]:
        """It takes a quorum to call a sender of plain spam good, and the postmaster to relabel an example."""
        reporters = _reporters(one for said in self._good.values() for one in said)

        def is_doubtful(report: JudgedReport) -> bool:
            has_quorum = any(len(reporters[author]) >= self._heard.quorum for author in report.authors)
            return self._labels.get(report.key, report.margin > self._plain_spam and not has_quorum)

        believed = []
        for user, said in self._good.items():
            standing = [one for one in said if not is_doubtful(one)]
            if len(said) - len(standing) > max(_FEW, _MOST_DOUBTFUL_GOOD * len(said)):
                refusals[user] = Refusal.CALLS_SPAM_GOOD
            else:
                believed += standing
        return believed

    def _believed_spam(
        self,
        good_keys: set[bytes],
        good_senders: set[str],
        refusals: dict[str, Refusal],
    ) -> Iterator[JudgedReport]:
        def is_doubtful(report: JudgedReport) -> bool:
            is_good = not self._labels.get(report.key, report.key not in good_keys)
            return is_good or report.margin < self._plainly_good or bool(good_senders & report.authors)

        credible = []
        for user, said in self._spam.items():
            standing = [one for one in said if not is_doubtful(one)]
            if user == SITE:
                yield from (one for one in said if one.margin >= self._plainly_good)
            elif len(said) - len(standing) > _MOST_DOUBTFUL_SPAM * len(said):
                refusals.setdefault(user, Refusal.CALLS_GOOD_SPAM)
            else:
                credible += standing
        yield from self._agreed(credible)

    def _agreed(self, credible: Sequence[JudgedReport]) -> Iterator[JudgedReport]:
        """Those that are more than a taste, since a single report can get all of its sender's mail flagged.

        Short of a quorum, that takes proof that nobody else gets such mail. No record is no proof.
        """
        reporters, heard = _reporters(credible), self._heard

        def is_agreed(author: str) -> bool:
            is_unanimous = author in heard.audiences and heard.audiences[author] <= reporters[author]
            return is_unanimous or len(reporters[author]) >= heard.quorum

        for report in credible:
            leans_to_good = report.margin < _LEANING * self._plainly_good
            if report.authors and all(map(is_agreed, report.authors)) and not leans_to_good:
                yield report


def _reporters(said: Iterable[JudgedReport]) -> dict[str, set[str]]:
    """Who has reported each author."""
    reporters: dict[str, set[str]] = defaultdict(set)
    for report in said:
        for author in report.authors:
            reporters[author].add(report.user)
    return reporters
