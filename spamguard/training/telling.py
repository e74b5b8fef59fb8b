"""The words that best tell one user's wanted mail from their unwanted mail."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from spamguard.checks.preferences.terms import opening_words
from spamguard.reports import Report
from spamguard.training.selection import chi_square, information_gain


class Telling(NamedTuple):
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

    def telling(self, struck: Collection[bytes]) -> tuple[list[Telling], list[Telling]]:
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
        rows = list(map(Telling, map(bytes.decode, words), *columns))
        return [rows[at] for at in order if leanings[at] > 0], [rows[at] for at in order if leanings[at] < 0]
