"""The inputs that a target's terms start from, and the contrasts that may join them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from ..._typing import Matrix, Numbers
from ...factors import MAX_DEGREE, NO_CONTRAST, Contrasts, Inputs
from ..settings import Settings
from .target_rows import Evidence

Products = NDArray[np.int64]

HANDFUL = 10
"""A state is rare with fewer rows, which cannot tell a log-odds to within 0.6."""

# Waves draw a feature's trend, and their variance falls with this power of their
# order. Finer detail comes cheaper as thresholds, which the rounds admit.
_OWN_WAVES, _DAMPING = 5, 2.0
# Products take a scale's trend and bend, and a variable's commonest states.
_SMOOTH_FACTORS, _COMMON_STATES = 2, 16
# Thresholds that a round tries for the average scale, and contrasts in all. They
# bound a round's time, and later rounds draw others.
_CUTS, _MOST_FACTORS = 8, 400
# The share of those draws that ignores how much a variable has mattered so far.
_EXPLORATION = 0.2


def alone(numbers: Any) -> Products:
    """Return products of one contrast each."""
    products = np.full((len(numbers), MAX_DEGREE), NO_CONTRAST)
    products[:, 0] = numbers
    return products


class Features:
    """The features that a target may depend on, and the contrasts that they offer.

    Attributes
    ----------
    counts : dict of int to ndarray
        The weight of each state, for the features that are allowed and not constant.
    max_degree : int
        The most features in one product.
    forbidden : ndarray of shape (n_pairs, 2)
        Variables that share no product, both ways round.
    steady : ndarray
        The contrasts that any round may multiply by. Thresholds are drawn afresh.
    """

    def __init__(
        self, evidence: Evidence, contrasts: Contrasts, settings: Settings
    ) -> None:
        self.contrasts = contrasts
        self._variables = settings.variables.variables
        target = len(contrasts.sizes) - 1
        self.max_degree = min(MAX_DEGREE, (settings.max_marginal_size or 2**31) - 1)
        pairs = np.array(settings.forbidden, np.intp).reshape(-1, 2)
        self.forbidden = np.vstack([pairs, pairs[:, ::-1]])
        barred = set(self.forbidden[self.forbidden[:, 0] == target, 1].tolist())
        self.counts = {}
        for v in range(target if self.max_degree else 0):
            counts = np.bincount(
                evidence.codes[:, v], evidence.weights, contrasts.sizes[v]
            )
            if v not in barred and np.count_nonzero(counts) > 1:
                self.counts[v] = counts
        self.steady = np.concatenate(
            [np.zeros(0, np.intp), *map(self._steady_factors, self.counts)]
        )
        self._scales = np.array([v for v in self.counts if contrasts.n_ordered[v]], int)
        self._cut_chances = np.concatenate(
            [np.zeros(0), *map(self._chances_of_cuts, self._scales.tolist())]
        )

    def own_term(self, variable: int) -> tuple[Numbers, NDArray[Any]]:
        """Return the contrasts of a feature's own term, and their damping."""
        contrasts, counts = self.contrasts, self.counts[variable]
        states = contrasts.indicators(variable, np.arange(len(counts)))
        trust = self._trust(variable)
        if len(counts) == 2:
            # One indicator does the work of two, and has the variance of both.
            rarer = [counts.argmin()]
            return states[rarer], 2 * trust[rarer]
        n_ordered, n_waves = contrasts.n_ordered[variable], contrasts.n_waves[variable]
        smooth = contrasts.smooth(variable)
        waves = smooth[: min(n_waves, _OWN_WAVES)]
        numbers = np.concatenate([waves, smooth[n_waves:], states[n_ordered:]])
        orders = np.append(np.arange(len(waves)) + 1.0, np.ones(len(smooth) - n_waves))
        return numbers, np.append(orders**-_DAMPING, trust[n_ordered:])

    def _trust(self, variable: int) -> NDArray[Any]:
        """Return 1 for each state, but less for a gap too rare to be an answer."""
        counts, gap = self.counts[variable], self._variables[variable].missing_state
        trust = np.ones(len(counts))
        if gap is not None:
            trust[gap] = min((counts[gap] + 1) / HANDFUL, 1) ** 4
        return trust

    def rough_terms(
        self, codes: NDArray[Any], residuals: Matrix, doubts: Matrix
    ) -> list[tuple[Numbers, NDArray[Any]]]:
        """Return a term of single states for each scale that acts like a code.

        There the (outputs x rows) residuals of neighbouring states differ by twice
        what chance gives, and by three standard errors more.
        """
        terms, n_rows = [], len(codes)
        by_row = np.ascontiguousarray(np.vstack([residuals, doubts]).T)
        ones, starts = np.ones(n_rows, np.float32), np.arange(n_rows + 1)
        for v in self._scales.tolist():
            n_ordered, shape = (
                self.contrasts.n_ordered[v],
                (len(self.counts[v]), n_rows),
            )
            sums = csc_array((ones, codes[:, v], starts), shape) @ by_row
            slopes, curvature = np.split(sums[:n_ordered], 2, axis=1)
            jumps = np.diff(slopes / np.sqrt(curvature + 1), axis=0)
            expected = (curvature / (curvature + 1)).sum()
            if np.square(jumps).sum() / 2 > 2 * expected + 3 * np.sqrt(3 * expected):
                numbers = self.contrasts.indicators(v, np.arange(n_ordered))
                terms.append((numbers, np.ones(n_ordered)))
        return terms

    def _steady_factors(self, variable: int) -> Numbers:
        n_ordered = self.contrasts.n_ordered[variable]
        counts = self.counts[variable][n_ordered:]
        common = np.argsort(-counts, kind="stable")[:_COMMON_STATES]
        states = n_ordered + common[counts[common] > 2]
        states = states[self._trust(variable)[states] == 1]
        smooth = self.contrasts.smooth(variable)[:_SMOOTH_FACTORS]
        return np.append(smooth, self.contrasts.indicators(variable, states))

    def _chances_of_cuts(self, variable: int) -> NDArray[Any]:
        """Share a scale's draws half by the rows beside each cut, and half evenly."""
        counts = self.counts[variable][: self.contrasts.n_ordered[variable]]
        beside = 1 / (1 / (counts[1:] + 1) + 1 / (counts[:-1] + 1))
        return (beside / beside.sum() + 1 / len(beside)) / 2

    def factors(self, interest: NDArray[Any], rng: np.random.Generator) -> Numbers:
        """Draw a round's contrasts in order, by the interest in each variable."""

        def favour(variables: Numbers) -> NDArray[Any]:
            mean = interest[np.unique(variables)].sum() / max(len(set(variables)), 1)
            return _EXPLORATION + (1 - _EXPLORATION) * interest[variables] / (mean or 1)

        n_cuts = self.contrasts.n_ordered[self._scales] - 1
        scales = self._scales.repeat(n_cuts)
        cuts = np.arange(len(scales)) - (n_cuts.cumsum() - n_cuts).repeat(n_cuts)
        # A systematic sample, which spreads evenly along each scale.
        due = (_CUTS * self._cut_chances * favour(scales)).cumsum() + rng.random()
        is_drawn = np.diff(np.floor(due), prepend=0) > 0
        drawn = scales[is_drawn], cuts[is_drawn]
        numbers = np.concatenate(
            [self.steady, self.contrasts.above(*drawn), self.contrasts.up_to(*drawn)]
        )
        waits = rng.exponential(1 / favour(self.contrasts.variables(numbers)))
        return np.sort(numbers[waits.argsort()[:_MOST_FACTORS]])

    def values(self, products: Products, codes: NDArray[Any]) -> Matrix:
        """Return the (products x rows) values of some products, which may repeat."""
        inputs = Inputs(self.contrasts, products)
        return inputs.design(codes, np.float32).listed()[inputs.order.argsort()]
