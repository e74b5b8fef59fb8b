"""From a user's rated mail to weighted terms: a TF-IDF centroid for each sender and list.

One centroid for all unwanted mail would resemble none of it, as one newsletter has little in common with
the next.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.preferences.extracts import Rated
from spamguard.checks.preferences.profile import FULL_WEIGHT, TOPIC, TOPIC_TERMS
from spamguard.checks.preferences.terms import TERM, TERM_COUNT, Terms
from spamguard.durations import DAY_SECONDS
from spamguard.reports import HAM, SPAM

MAX_REPORTS = 1000  # The newest. With MAX_TOPICS, it bounds the time that a report and a message take.
MAX_TOPICS = 100  # The strongest.
MILD_WORTH = 0.6  # Of a rating of 2 or 4, or a neutral one, beside one at either end.
MIN_AUTHORS = 3  # Of unwanted replies, before it is the list that is unwanted and not somebody on it.


class _Subject(NamedTuple):
    source: int
    side: int
    is_list: bool


def faded(seconds: float, half_life_days: int) -> float:
    """By whole days, so that a message scored twice gets the same score."""
    return float(0.5 ** (max(seconds, 0) // DAY_SECONDS / half_life_days))


def topics_of(rated: Sequence[Rated], struck: Terms, half_life_days: int) -> NDArray[np.void]:
    """`rated` is newest first."""

    def worth(report: Rated, now: float) -> float:
        return (1.0 if report.rating in (SPAM, HAM) else MILD_WORTH) * faded(now - report.at, half_life_days)

    groups = _grouped(rated[:MAX_REPORTS])
    now = rated[0].at if rated else 0.0
    chosen = sorted(groups, key=lambda one: -sum(worth(report, now) for report in groups[one]))[:MAX_TOPICS]
    worths = [[worth(report, groups[one][0].at) for report in groups[one]] for one in chosen]
    counts = [_counted(groups[one], each) for one, each in zip(chosen, worths, strict=True)]
    topics_with = np.zeros(TERM_COUNT, np.uint16)
    for terms, _ in counts:
        topics_with[terms] += 1
    is_heeded = np.ones(TERM_COUNT, np.bool_)
    is_heeded[struck] = False

    topics = np.zeros(len(chosen), TOPIC)
    for place, (subject, each, (terms, frequencies)) in enumerate(zip(chosen, worths, counts, strict=True)):
        # Out of a fixed number, so that a new report moves no topic that shares no word with it.
        weights = frequencies * (1 + np.log(MAX_TOPICS / topics_with[terms])) * is_heeded[terms]
        vector = _unit_vector(terms, weights)
        at, has_replies = int(groups[subject][0].at), any(one.extract.is_reply for one in groups[subject])
        topics[place] = (*vector, subject.source, at, sum(each), subject.side, subject.is_list, has_replies)
    return topics


def _grouped(rated: Sequence[Rated]) -> dict[_Subject, list[Rated]]:
    """Spam comes through lists too, but joins no conversation: only a reply can speak against its list."""
    groups: dict[_Subject, list[Rated]] = defaultdict(list)
    for report in rated:
        extract = report.extract
        groups[_Subject(extract.sender, report.side, False)].append(report)
        if extract.mailing_list and (extract.is_reply or report.side >= 0):
            groups[_Subject(extract.mailing_list, report.side, True)].append(report)
    return {
        subject: group
        for subject, group in groups.items()
        if not (subject.is_list and subject.side < 0)
        or len({report.extract.sender for report in group}) >= MIN_AUTHORS
    }


def _counted(group: Sequence[Rated], worths: Sequence[float]) -> tuple[Terms, NDArray[np.float64]]:
    """Each term, and the summed worth of the reports that have it."""
    each = [report.extract.terms for report in group]
    terms, places = np.unique(np.frombuffer(b"".join(each), TERM), return_inverse=True)
    repeated = np.repeat(worths, [len(one) // TERM.itemsize for one in each])
    return terms, np.bincount(places, repeated).astype(np.float64)


def _unit_vector(terms: Terms, weights: NDArray[np.float64]) -> tuple[Terms, NDArray[np.float64]]:
    """The heaviest terms, filled up with weightless ones."""
    best = np.argsort(-weights, kind="stable")[:TOPIC_TERMS]
    kept, scaled = np.zeros(TOPIC_TERMS, TERM), np.zeros(TOPIC_TERMS)
    kept[: len(best)], scaled[: len(best)] = terms[best], weights[best]
    return kept, (scaled * FULL_WEIGHT / (np.linalg.norm(scaled) or 1)).round()
