"""Feature selection: the features, or a user's words, whose presence says most about the class."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.preferences.terms import opening_words
from spamguard.reports import Report
from spamguard.training.dataset import Counts, ExampleGroup, FeatureCounts, Floats


def chi_square(in_ham: Counts, ham: int, in_spam: Counts, spam: int) -> Floats:
    """Pearson's statistic of each feature's table of present or absent against ham or spam."""
    observed, expected = _tables(in_ham, ham, in_spam, spam)
    return np.asarray(((observed - expected) ** 2 / expected).sum(axis=(0, 1)))


def information_gain(in_ham: Counts, ham: int, in_spam: Counts, spam: int) -> Floats:
    """The mutual information, in nats, of each feature's presence and the class."""
    from scipy.special import xlogy

    observed, expected = _tables(in_ham, ham, in_spam, spam)
    return np.asarray(xlogy(observed, observed / expected).sum(axis=(0, 1)) / (ham + spam))


def _tables(in_ham: Counts, ham: int, in_spam: Counts, spam: int) -> tuple[Floats, Floats]:
    observed = np.array([[in_ham, in_spam], [ham - in_ham, spam - in_spam]], np.float64)
    expected = observed.sum(axis=1, keepdims=True) * observed.sum(axis=0, keepdims=True) / (ham + spam)
    # A feature of every example is never expected to be absent, and must score 0 rather than 0/0.
    return observed, np.maximum(expected, np.finfo(np.float64).tiny)


MEASURES = {"chi2": chi_square, "ig": information_gain}


@dataclass(frozen=True)
class Selection:
    measure: str
    count: int

    def choose(self, counted: FeatureCounts) -> NDArray[np.bool_]:
        """For each bucket, whether it is among the best."""
        seen = np.flatnonzero(counted.seen())
        among = counted.only(seen)
        ham = among.of_groups(ExampleGroup.HAM, ExampleGroup.OLDER_HAM, ExampleGroup.REFERENCE)
        merit = MEASURES[self.measure](*ham, *among.of_groups(ExampleGroup.SPAM))
        chosen = np.zeros(counted.counts.shape[1], np.bool_)
        chosen[seen[np.argsort(-merit, kind="stable")[: self.count]]] = True
        return chosen


class RankedWord(NamedTuple):
    word: str
    in_wanted: int
    in_unwanted: int
    chi_square: float
    gain: float


class WordCounts:
    """In how many wanted and unwanted messages each word stands. One pass serves both measures."""

    def __init__(self, reports: Iterable[Report]) -> None:
        self.wanted = self.unwanted = self.neutral = 0
        self._in_wanted: Counter[bytes] = Counter()
        self._in_unwanted: Counter[bytes] = Counter()
        for report in reports:
            if report.is_good:
                self.wanted += 1
                self._in_wanted.update(opening_words(report.message()))
            elif report.is_spam:
                self.unwanted += 1
                self._in_unwanted.update(opening_words(report.message()))
            else:
                self.neutral += 1

    def telling(self, struck: Collection[bytes]) -> tuple[list[RankedWord], list[RankedWord]]:
        """For wanted mail and for unwanted, by the sum of a word's ranks under the two measures.

        While only one kind has been rated, both measures are 0, and the commonest word comes first.
        """
        words = sorted((self._in_wanted.keys() | self._in_unwanted.keys()).difference(struck))
        if not words:
            return [], []
        good, bad = (
            np.array([counts[word] for word in words], np.int32)
            for counts in (self._in_wanted, self._in_unwanted)
        )
        table = good, self.wanted, bad, self.unwanted
        chi, gain = chi_square(*table), information_gain(*table)
        ranks = np.sort(chi).searchsorted(chi) + np.sort(gain).searchsorted(gain)
        leanings = good / max(self.wanted, 1) - bad / max(self.unwanted, 1)
        order = np.lexsort((-(good + bad), -ranks))
        columns = good.tolist(), bad.tolist(), chi.tolist(), gain.tolist()
        rows = list(map(RankedWord, map(bytes.decode, words), *columns))
        return [rows[at] for at in order if leanings[at] > 0], [rows[at] for at in order if leanings[at] < 0]
