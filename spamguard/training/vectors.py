"""One view of the examples as weighted vectors, built a few rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spamguard.classifier.model import MASS_POWER
from spamguard.training.columns import Columns
from spamguard.training.dataset import Floats, Group, Rows, in_runs

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SAMPLE = 2000  # Examples, to find a typical one among.


@dataclass
class Vectors:
    columns: Columns
    fitted: Rows  # The site's examples that the model is made from.
    mass: Floats  # For each column.
    base_mass: float
    reference_margin: float  # The fraction of the usual margin that reference mail need reach.

    def of(self, rows: Rows) -> "csr_array":
        from scipy.sparse import vstack

        return vstack(list(self._in_runs(rows)), format="csr")

    def margins_needed(self, rows: Rows) -> Floats:
        return np.where(self.columns.data.groups[rows] == Group.REFERENCE, self.reference_margin, 1.0)

    def margins(self, rows: Rows, weights: Floats) -> Floats:
        short_weights = weights.astype(np.float32)
        return np.concatenate([vectors @ short_weights for vectors in self._in_runs(rows)])

    def bucket_weights(self, weights: Floats) -> Floats:
        """What the scorer needs, from a learner's weights for these vectors."""
        return np.asarray(self.gain * weights * np.sqrt(self.mass))

    @cached_property
    def gain(self) -> float:
        """Makes a typical vector of length one, so that one cost suits every view and every site."""
        sample = self.fitted[:: 1 + len(self.fitted) // _SAMPLE]
        totals = np.concatenate([self._masses(some).sum(axis=1) for some in in_runs(sample)])
        return float(np.median(totals + self.base_mass) ** (MASS_POWER - 0.5))

    def _in_runs(self, rows: Rows) -> Iterator["csr_array"]:
        """Scaled as the scorer scales them, times the gain.

        Learners ask for a margin of one, so an example that needs less is lengthened.
        """
        for some in in_runs(rows):
            vectors = self._masses(some)
            divisors = (vectors.sum(axis=1) + self.base_mass) ** MASS_POWER
            scale = self.gain / divisors / self.margins_needed(some)
            np.sqrt(vectors.data, out=vectors.data)
            vectors.data *= np.repeat(scale.astype(np.float32), np.diff(vectors.indptr))
            yield vectors

    def _masses(self, rows: Rows) -> "csr_array":
        matrix = self.columns.matrix(rows)
        matrix.data = self._short_mass.take(matrix.indices)
        return matrix

    @cached_property
    def _short_mass(self) -> NDArray[np.float32]:
        return self.mass.astype(np.float32)
