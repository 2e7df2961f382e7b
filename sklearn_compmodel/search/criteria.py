"""What the search maximises, worked out from count tables."""

from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from ..counting import group_sums
from ..tables import Conditional

Floats = NDArray[np.float64]

import os

LINK = float(os.environ.get("LINK", 1))
DLINK = float(os.environ.get("DLINK", 0.8))
DDF = float(os.environ.get("DDF", 1.0))
_LOOKUP_LIMIT = 2**18
_STEPS = int(
    os.environ.get("STEPS", 2)
)  # The Dirichlet prior puts 1 / _STEPS of a row in each cell.


class Criterion:
    """The paper's criterion: the information that the parents give about a child.

    A family's score is the sum of `cell_scores` over its cells, less that of
    `context_scores` over its parents' states. A link must also repay its cost.
    """

    link_cost = 0.0

    def __init__(self, unit: int) -> None:
        self.unit = unit

    def cell_scores(self, counts: NDArray[Any]) -> Floats:
        """Return each cell's term."""
        rows = counts / self.unit
        return xlogy(rows, rows)

    def context_scores(self, counts: NDArray[Any], n_states: NDArray[Any]) -> Floats:
        """Return the term of each state of the parents."""
        return self.cell_scores(counts)

    def fit(self, table: NDArray[Any], smoothed: Conditional) -> float:
        """Return the score of a table whose smoothed form is known."""
        cells, contexts = self.cell_scores(table), self.cell_scores(table.sum(axis=-1))
        return float(cells.sum() - contexts.sum())

    def smoothed_link_cost(self, degrees_of_freedom: NDArray[Any]) -> Floats:
        """Return what `fit` must gain from a parent to make it worth having."""
        return np.zeros(np.shape(degrees_of_freedom))

    def family_scores(
        self, counts: NDArray[np.int64], shapes: Sequence[tuple[int, ...]]
    ) -> Floats:
        """Score (cells x subsets of rows) counts, as (families x subsets).

        The families' cells come one after another, each with its child last.
        """
        widths = np.array([shape[-1] for shape in shapes])
        n_contexts = np.array([np.prod(shape[:-1], dtype=int) for shape in shapes])
        family = np.repeat(np.arange(len(shapes)), n_contexts)
        context = np.repeat(np.arange(len(family)), widths[family])
        totals = group_sums(counts, context, len(family))
        scores = group_sums(self.cell_scores(counts), context, len(family))
        scores -= self.context_scores(totals, widths[family, None])
        return group_sums(scores, family, len(shapes))

    def table_scores(self, tables: Sequence[NDArray[np.int64]]) -> Floats:
        """Score whole tables."""
        if not tables:
            return np.empty(0)
        counts = np.concatenate([table.ravel() for table in tables])
        return self.family_scores(counts[:, None], [t.shape for t in tables])[:, 0]


class PredictiveCriterion(Criterion):
    """A Dirichlet marginal likelihood, and leave-one-out fit for smoothed tables."""

    def __init__(self, unit: int, weight: int, sizes: Sequence[int]) -> None:
        super().__init__(unit)
        self.link_cost = LINK * log(len(sizes))
        self._log_n = log(len(sizes))
        self._lookup = None
        if unit == 1 and weight * _STEPS < _LOOKUP_LIMIT:
            self._lookup = gammaln(np.arange(weight * _STEPS + max(sizes) + 1) / _STEPS)

    def _log_rising(self, counts: NDArray[Any], n_cells: NDArray[Any] | int) -> Floats:
        prior = np.divide(n_cells, _STEPS)
        if self._lookup is None:
            return gammaln(counts / self.unit + prior) - gammaln(prior)
        positions = counts * _STEPS
        positions += n_cells
        terms = self._lookup.take(positions)
        terms -= self._lookup[n_cells]
        return terms

    def cell_scores(self, counts: NDArray[Any]) -> Floats:
        """Return each cell's term."""
        return self._log_rising(counts, 1)

    def context_scores(self, counts: NDArray[Any], n_states: NDArray[Any]) -> Floats:
        """Return the term of each state of the parents."""
        return self._log_rising(counts, n_states)

    def fit(self, table: NDArray[Any], smoothed: Conditional) -> float:
        """Return the score of a table whose smoothed form is known."""
        return smoothed.fit

    def smoothed_link_cost(self, degrees_of_freedom: NDArray[Any]) -> Floats:
        """Return what `fit` must gain from a parent to make it worth having."""
        return DLINK * self._log_n + DDF * (degrees_of_freedom - 1.0)
