"""In how many examples of each group each bucket occurs, counted in one pass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamguard.training.dataset import Dataset, Group, Rows, in_runs

Counts = NDArray[np.int32]


@dataclass(frozen=True)
class Tally:
    counts: Counts  # A row for each group, a column for each bucket.
    sizes: list[int]  # Of the groups.

    @classmethod
    def of(cls, data: Dataset, rows: Rows) -> "Tally":
        counts = np.zeros((len(Group), data.features.edges[-1]), np.int32)
        one = np.int32(1)  # With another type than the counts', `add.at` takes its slow path.
        for group in Group:
            for some in in_runs(rows[data.groups[rows] == group]):
                np.add.at(counts[group], data.buckets(some, data.whole), one)
        return cls(counts, np.bincount(data.groups[rows], minlength=len(Group)).tolist())

    def seen(self) -> NDArray[np.bool_]:
        return np.asarray(self.counts.any(axis=0))

    def only(self, buckets: Rows | slice) -> "Tally":
        return Tally(self.counts[:, buckets], self.sizes)

    def of_groups(self, *groups: Group) -> tuple[Counts, int]:
        """Each bucket's count in these groups together, and their size."""
        counts = self.counts[list(groups)].sum(axis=0, dtype=np.int32)
        return counts, sum(self.sizes[group] for group in groups)
