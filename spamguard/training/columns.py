"""Some buckets of one view as the columns of a matrix, which is what scikit-learn fits."""

from typing import TYPE_CHECKING

import numpy as np

from spamguard.training.dataset import Dataset, Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEFT_OUT = -1


class Columns:
    def __init__(self, data: Dataset, view: int, buckets: Rows) -> None:
        """`buckets` are in order, and counted from the view's start."""
        self.data, self._span, self._count = data, data.span(view), len(buckets)
        self._of_bucket = np.full(self._span.stop - self._span.start, _LEFT_OUT, np.int32)
        self._of_bucket[buckets] = np.arange(len(buckets))

    def lengths(self, rows: Rows) -> Rows:
        """How many features each of these examples has in the whole view."""
        return self.data.lengths(rows, self._span)

    def matrix(self, rows: Rows) -> "csr_array":
        """Which of them each example has."""
        from scipy.sparse import csr_array

        columns = self._of_bucket.take(self.data.buckets(rows, self._span))
        starts = np.append(0, self.lengths(rows)).cumsum(dtype=np.int32)
        matrix = csr_array((columns != _LEFT_OUT, columns, starts), (len(rows), self._count))
        if not matrix.data.all():
            matrix.eliminate_zeros()
        return matrix
