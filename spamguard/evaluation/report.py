"""The findings of an evaluation. `Evaluation` is what `--json` prints."""

import heapq
import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from spamguard.classifier.model import About
from spamguard.evaluation.measures import Estimate, Scores, measure, reaching
from spamguard.message.record import Message
from spamguard.verdict import Policy

MAX_SHOWN_CHARACTERS = 100  # Of a sender or a subject.

_THRESHOLDS = (0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 15.0, 20.0)


class Scored(Struct, gc=False):
    """What a model made of a message, in a few hundred bytes, so that a mailbox need not stay in memory."""

    source: str
    sender: str
    subject: str
    score: float
    is_spam: bool | None  # None where the mail has no labels.
    learned: bool  # The model was trained on this message, or on a copy.

    @classmethod
    def of(cls, message: Message, source: str, score: float, is_spam: bool, learned: bool) -> "Scored":
        sender, subject = message.headers.get("from", ""), message.subject
        name = source.encode(errors="backslashreplace").decode()
        return cls(
            name, sender[:MAX_SHOWN_CHARACTERS], subject[:MAX_SHOWN_CHARACTERS], score, is_spam, learned
        )


def scores_of(outcomes: Iterable[Scored], is_spam: bool | None) -> Scores:
    return np.sort(np.array([one.score for one in outcomes if one.is_spam is is_spam], np.float64))


class Fitted(Struct):
    kind: str
    version: str
    ham: int
    spam: int


class Tested(Struct):
    ham: int
    spam: int
    unlabelled: int
    learned: int | None  # How many of them the model was trained on, if that is known.

    @property
    def total(self) -> int:
        return self.ham + self.spam + self.unlabelled


class Confusion(Struct):
    threshold: float
    flagged: int  # With or without a label.
    ham_accepted: int
    ham_flagged: int
    spam_missed: int
    spam_caught: int


class Learning(Struct):
    """What went on during a replay."""

    user: str | None  # Who corrected the mistakes. None is the postmaster.
    refit_every: int  # Messages.
    corrections: int = 0
    new_models: int = 0


class Online(Struct):
    learning: Learning
    frozen: Confusion  # Of the first model on the same mail, with no corrections.


class Evaluation(Struct):
    live: bool
    model: Fitted
    tested: Tested
    tag_at: float
    reject_at: float | None
    confusion: Confusion  # At tag_at.
    measures: dict[str, Estimate]
    thresholds: list[Confusion]
    flagged_ham: list[Scored]  # The highest scores first.
    missed_spam: list[Scored]  # The lowest first.
    flagged_unlabelled: list[Scored]  # The lowest first, since those are the doubtful ones.
    online: Online | None = None


def report_on(
    outcomes: Sequence[Scored], about: About, policy: Policy, listed: int, *, live: bool, knows_learned: bool
) -> Evaluation:
    """`listed` is the most messages in each list."""
    ham, spam, unlabelled = (scores_of(outcomes, label) for label in (False, True, None))

    def confusion(threshold: float) -> Confusion:
        wrong, caught = reaching(ham, threshold), reaching(spam, threshold)
        flagged = wrong + caught + reaching(unlabelled, threshold)
        return Confusion(threshold, flagged, len(ham) - wrong, wrong, len(spam) - caught, caught)

    def worst(is_spam: bool | None, is_flagged: bool) -> list[Scored]:
        found = (o for o in outcomes if o.is_spam is is_spam and (o.score >= policy.tag_at) == is_flagged)
        pick = heapq.nlargest if is_spam is False else heapq.nsmallest
        return pick(listed, found, key=lambda one: one.score)

    learned = sum(one.learned for one in outcomes) if knows_learned else None
    thresholds = sorted({*_THRESHOLDS, policy.tag_at, policy.reject_at} - {math.inf})
    return Evaluation(
        live=live,
        model=Fitted(about.kind, about.version, about.ham, about.spam),
        tested=Tested(len(ham), len(spam), len(unlabelled), learned),
        tag_at=policy.tag_at,
        reject_at=policy.reject_at if policy.reject_at < math.inf else None,
        confusion=confusion(policy.tag_at),
        measures=measure(ham, spam, policy.tag_at),
        thresholds=[confusion(threshold) for threshold in thresholds],
        flagged_ham=worst(is_spam=False, is_flagged=True),
        missed_spam=worst(is_spam=True, is_flagged=False),
        flagged_unlabelled=worst(is_spam=None, is_flagged=True),
    )
