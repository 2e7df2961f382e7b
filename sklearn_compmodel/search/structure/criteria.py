"""What the search maximises, worked out from count tables."""

from collections.abc import Sequence
from math import log, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from ..._typing import Floats
from ...rows import summing_matrix
from ..smoothing import Conditional

# Charging a Dirichlet score all the cost of naming a link would drop real links.
_LINK_CHARGE = 0.67
# Even among few variables, choosing a strength flatters a link.
_LEAST_SURPRISE = 3.0
# Up to so many rows, listing the log-gamma function is quicker than calling it.
_LOOKUP_LIMIT = 2**17


class Criterion:
    """The paper's criterion: the information that the parents give about a child.

    A family's score is the sum of `cell_scores` over its cells, less that of
    `context_scores` over its parents' states. A link must also repay `link_cost`, or
    `smoothed_link_cost` where it is judged by `fit`. Both follow from `surprise`, the
    nats that it takes to name a link.
    """

    surprise = 0.0

    def __init__(self, unit: int) -> None:
        self.unit = unit

    @property
    def link_cost(self) -> float:
        """What a link must add to a family's score."""
        return _LINK_CHARGE * self.surprise

    @property
    def smoothed_link_cost(self) -> float:
        """What it must add to `fit`, in which leaving a row out has charged a nat."""
        return max(self.surprise - 1, 0.0)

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

    def price_links(self, best_gains: Floats) -> None:
        """Set the costs of a link, given each variable's best gain from one parent."""

    def family_scores(
        self, parts: Sequence[NDArray[Any]], shapes: Sequence[tuple[int, ...]]
    ) -> list[Floats]:
        """Score matrices of (cells x subsets of rows) counts, as (families x subsets).

        The families' cells come one after another, each with its child last.
        """
        widths, family, context = layout_of(shapes)
        by_context = summing_matrix(context, len(family), parts[0].dtype)
        by_cell, by_family = (
            summing_matrix(f, len(shapes)) for f in (family[context], family)
        )
        return [
            by_cell @ self.cell_scores(counts)
            - by_family @ self.context_scores(by_context @ counts, widths[:, None])
            for counts in parts
        ]

    def table_scores(self, tables: Sequence[NDArray[np.int64]]) -> Floats:
        """Score whole tables."""
        widths, family, context = layout_of([table.shape for table in tables])
        counts = np.concatenate([table.ravel() for table in tables])
        totals = np.add.reduceat(counts, widths.cumsum() - widths)
        cells = np.bincount(family[context], self.cell_scores(counts))
        contexts = np.bincount(family, self.context_scores(totals, widths))
        return np.subtract(cells, contexts, dtype=np.float64)


def layout_of(shapes: Sequence[tuple[int, ...]]) -> tuple[NDArray[np.int32], ...]:
    """Return each context's number of cells and its family, and each cell's context."""
    n_contexts = [prod(shape[:-1]) for shape in shapes]
    family = np.arange(len(shapes), dtype=np.int32).repeat(n_contexts)
    widths = np.array([shape[-1] for shape in shapes], dtype=np.int32)[family]
    return widths, family, np.arange(len(family), dtype=np.int32).repeat(widths)


class PredictiveCriterion(Criterion):
    """A Dirichlet marginal likelihood, and leave-one-out fit for smoothed tables."""

    def __init__(self, unit: int, weight: int, sizes: Sequence[int]) -> None:
        super().__init__(unit)
        self._log_gammas = None
        if unit == 1 and weight < _LOOKUP_LIMIT:
            self._log_gammas = gammaln(np.arange(2 * weight + max(sizes) + 1) / 2)
            self._cell_scores = self._log_gammas[1::2] - self._log_gammas[1]

    def cell_scores(self, counts: NDArray[Any]) -> Floats:
        """Return each cell's term."""
        if self._log_gammas is None:
            return self.context_scores(counts, np.array(1))
        return self._cell_scores.take(counts)

    def context_scores(self, counts: NDArray[Any], n_states: NDArray[Any]) -> Floats:
        """Return the term of each state of the parents, with half a row a cell."""
        if self._log_gammas is None:
            return gammaln(counts / self.unit + n_states / 2) - gammaln(n_states / 2)
        terms = self._log_gammas.take(np.intp(2) * counts + n_states)
        terms -= self._log_gammas[n_states]
        return terms

    def fit(self, table: NDArray[Any], smoothed: Conditional) -> float:
        """Return the score of a table whose smoothed form is known."""
        return smoothed.fit

    def price_links(self, best_gains: Floats) -> None:
        """Charge for naming a link: the fewer clear links, the dearer another.

        Among many columns of noise, some pairs always look linked.
        """
        n_pairs = max(len(best_gains) * (len(best_gains) - 1) / 2, 1)
        n_clear = np.count_nonzero(best_gains > log(n_pairs))
        self.surprise = max(log(n_pairs / (1 + n_clear)), _LEAST_SURPRISE)
