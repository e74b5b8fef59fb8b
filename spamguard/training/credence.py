"""Which reports the site's model believes. Wherever there is a doubt, good mail wins.

Lowering a report's weight would not make it safe: a handful of newsletters, reported as spam at a
fiftieth of an example's weight, still get their like flagged. So a report counts in full or not at all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from spamguard.batches import in_batches
from spamguard.classifier.examples import Example
from spamguard.message.record import Message
from spamguard.reports import SITE
from spamguard.training.lessons import Lessons, Mail, keyed, latest
from spamguard.training.recipe import Recipe
from spamguard.training.testimony import Testimony, authors_of
from spamguard.training.training import class_sizes

_HELD_OUT = 0.3  # Of the good examples, to show how plainly good mail scores.
_PLAINLY_GOOD = 0.9  # This share of it. Spam that slips through hardly ever scores so low.
_MOST_DOUBTFUL = 0.1  # Of a user's spam reports. Past this, Junk is their bin for whatever bores them.
_LEANING = 0.1  # Of the way from zero, around which unfamiliar mail scores, to plainly good.


class _Charge(NamedTuple):
    """A report of spam."""

    user: str
    key: bytes
    authors: set[str]
    leans_to_good: bool


def lessons_from(examples: Mapping[bytes, Example], testimony: Testimony, recipe: Recipe) -> Lessons:
    """No user adds more to a class than the site's examples hold. Only the postmaster overrules good ones."""
    sizes = class_sizes(examples.values())

    def reported(user: str, is_spam: bool) -> Mail:
        said = (pair for pair in testimony.by_user[user].items() if pair[1].is_spam == is_spam)
        return dict(islice(said, None if user == SITE else sizes[is_spam]))

    good = {key: one for user in testimony.by_user for key, one in reported(user, False).items()}
    accused = {user: mail for user in testimony.by_user if (mail := reported(user, True))}
    overruled = accused.get(SITE, {}).keys() - testimony.called_good
    standing = {key: one for key, one in examples.items() if key not in (good if one.is_spam else overruled)}
    spam: Mail = {}
    if accused:
        defence = _Defence(standing, good.values(), testimony.called_good, recipe)
        charges = [charge for user, mail in accused.items() for charge in defence.charges(user, mail)]
        spam = {charge.key: accused[charge.user][charge.key] for charge in _upheld(charges, testimony)}
    new = {key: one for key, one in (spam | good).items() if key not in standing}
    return Lessons(keyed(standing), keyed(new))


class _Defence:
    """Speaks for reported mail, from what the site knows of its good mail."""

    def __init__(
        self, examples: Mail, reported_good: Iterable[Example], called_good: set[bytes], recipe: Recipe
    ) -> None:
        ham = {key: one for key, one in examples.items() if not one.is_spam}
        self._good = called_good | ham.keys()
        self._good_senders = {
            sender for one in (*ham.values(), *reported_good) for sender in authors_of(one.message())
        }
        held_out = latest(ham, _HELD_OUT)
        self._model = Lessons(examples, {}).without(held_out).fit_once(recipe)
        margins = [margin for _, margin in self._judged(held_out)]
        self._plainly_good = min(0.0, float(np.quantile(margins or [0.0], _PLAINLY_GOOD)))

    def charges(self, user: str, accused: Mail) -> list[_Charge]:
        """Those of a user's spam reports that are not doubtful."""
        standing = list(self._not_doubtful(user, accused))
        is_credible = user == SITE or len(accused) - len(standing) <= _MOST_DOUBTFUL * len(accused)
        return standing if is_credible else []

    def _not_doubtful(self, user: str, accused: Mail) -> Iterator[_Charge]:
        for key, (message, margin) in zip(accused, self._judged(accused), strict=True):
            authors = authors_of(message)
            has_good_sender = user != SITE and not self._good_senders.isdisjoint(authors)
            if not (key in self._good or has_good_sender or margin < self._plainly_good):
                yield _Charge(user, key, authors, leans_to_good=margin < _LEANING * self._plainly_good)

    def _judged(self, mail: Mail) -> Iterator[tuple[Message, float]]:
        """Each message with its margin."""
        for batch in in_batches(map(Example.message, mail.values())):
            yield from self._model.readings(batch) if self._model else ((message, 0.0) for message in batch)


def _upheld(charges: Sequence[_Charge], testimony: Testimony) -> Iterator[_Charge]:
    """Those that are more than a taste, since a single report can get all of its sender's mail flagged.

    Short of a quorum, that takes proof that nobody else gets such mail. No record is no proof.
    """
    accusers: dict[str, set[str]] = defaultdict(set)
    for charge in charges:
        for author in charge.authors:
            accusers[author].add(charge.user)

    def is_agreed(author: str) -> bool:
        is_unanimous = author in testimony.audiences and testimony.audiences[author] <= accusers[author]
        return is_unanimous or len(accusers[author]) >= testimony.quorum

    for charge in charges:
        is_shared = charge.authors and all(map(is_agreed, charge.authors))
        if charge.user == SITE or (is_shared and not charge.leans_to_good):
            yield charge
