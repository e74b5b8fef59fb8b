"""Feature selection: keeping the features whose presence says most about the class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamguard.training.dataset import Floats, Group
from spamguard.training.tally import Counts, Tally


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

    def choose(self, tally: Tally) -> NDArray[np.bool_]:
        """For each bucket, whether it is among the best."""
        seen = np.flatnonzero(tally.seen())
        among = tally.only(seen)
        ham = among.of_groups(Group.HAM, Group.OLDER_HAM, Group.REFERENCE)
        merit = MEASURES[self.measure](*ham, *among.of_groups(Group.SPAM))
        chosen = np.zeros(tally.counts.shape[1], np.bool_)
        chosen[seen[np.argsort(-merit, kind="stable")[: self.count]]] = True
        return chosen
