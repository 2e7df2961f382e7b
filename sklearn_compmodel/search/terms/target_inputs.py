"""The inputs that a target's terms start from, and the search for more of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...factors import MAX_DEGREE, NO_CONTRAST, Contrasts, Inputs
from ..settings import Settings
from .likelihood import Matrix
from .target_rows import Evidence

Products = NDArray[np.int64]

_OWN_WAVES = 5
_DAMPING = 2.6
_SMOOTH_FACTORS = 2
_COMMON_STATES = 16
_FEWEST_ROWS = 3
_CUTS = 5
_MOST_FACTORS = 400
_CHILDREN = 3
_SWAPS = 0.3
_ROWS_A_STATE = 8
CURVATURE_FLOOR = 0.25
DEGREE_COST = 0.15


def alone(numbers: Any) -> Products:
    """Return products of one contrast each."""
    products = np.full((len(numbers), MAX_DEGREE), NO_CONTRAST)
    products[:, 0] = numbers
    return products


def hurdles(products: Products) -> Matrix:
    """Return how much more evidence each product needs than a single contrast."""
    degrees = (products != NO_CONTRAST).sum(axis=1)
    return (1 + DEGREE_COST * (degrees - 1)).astype(np.float32)


class Proposal(NamedTuple):
    """A product that one fold's residuals ask for, and the output that does."""

    product: tuple[int, ...]
    output: int
    curvature: float


class Features:
    """The features that a target may depend on, and the contrasts that they offer.

    Attributes
    ----------
    own : ndarray of shape (n_own, MAX_DEGREE)
        The constant, and then the inputs of each feature's own term.
    groups : ndarray of shape (n_own,)
        Inputs of one group share a prior variance. The constant's is 0.
    damping : ndarray of shape (n_own,)
        Each input's share of that variance.
    """

    def __init__(
        self, evidence: Evidence, contrasts: Contrasts, settings: Settings
    ) -> None:
        self._codes, self._contrasts = evidence.codes, contrasts
        target = len(contrasts.sizes) - 1
        self.max_degree = min(
            MAX_DEGREE, (settings.max_marginal_size or MAX_DEGREE + 1) - 1
        )
        pairs = np.array(settings.forbidden, np.intp).reshape(-1, 2)
        self._forbidden = np.vstack([pairs, pairs[:, ::-1]])
        barred = set(self._forbidden[self._forbidden[:, 0] == target, 1].tolist())
        self.counts = {
            v: counts
            for v in range(target if self.max_degree else 0)
            if v not in barred
            for counts in [
                np.bincount(self._codes[:, v], evidence.weights, contrasts.sizes[v])
            ]
            if np.count_nonzero(counts) > 1
        }
        groups = [(np.array([NO_CONTRAST]), np.ones(1))]
        groups += [group for v in self.counts for group in self._own_groups(v)]
        numbers, damping = zip(*groups, strict=True)
        self.own = alone(np.concatenate(numbers))
        self.groups = np.arange(len(groups)).repeat([len(n) for n in numbers])
        self.damping = np.concatenate(damping).astype(np.float32)
        self._steady = np.concatenate(
            [np.zeros(0, np.intp), *map(self._steady_factors, self.counts)]
        )
        self._lay_out_scales()

    def _own_groups(self, variable: int) -> Iterator[tuple[Any, Any]]:
        contrasts, counts = self._contrasts, self.counts[variable]
        n_ordered, n_waves = contrasts.n_ordered[variable], contrasts.n_waves[variable]
        if len(counts) == 2:
            # One indicator does the work of two, and has the variance of both.
            yield [contrasts.indicators(variable, counts.argmin())], [2.0]
            return
        smooth = contrasts.smooth(variable)
        waves = smooth[: min(n_waves, _OWN_WAVES)]
        states = contrasts.indicators(variable, np.arange(len(counts)))
        numbers = np.concatenate([waves, smooth[n_waves:], states[n_ordered:]])
        damping = np.ones(len(numbers))
        damping[: len(waves)] = np.arange(1.0, len(waves) + 1) ** -_DAMPING
        yield numbers, damping
        if n_ordered > 64:
            yield states[:n_ordered], np.ones(n_ordered)

    def _steady_factors(self, variable: int) -> NDArray[np.intp]:
        """Return the contrasts that every round may multiply an input by."""
        n_ordered = self._contrasts.n_ordered[variable]
        counts = self.counts[variable][n_ordered:]
        common = np.argsort(-counts, kind="stable")[:_COMMON_STATES]
        states = n_ordered + common[counts[common] >= _FEWEST_ROWS]
        smooth = self._contrasts.smooth(variable)[:_SMOOTH_FACTORS]
        return np.append(smooth, self._contrasts.indicators(variable, states))

    def _lay_out_scales(self) -> None:
        """Chain the cuts of all ordered features, the nth from n to n + 1."""
        n_ordered = self._contrasts.n_ordered
        self._scales = np.array([v for v in self.counts if n_ordered[v]], np.intp)
        places = [np.zeros(0)]
        for n, v in enumerate(self._scales.tolist()):
            counts = self.counts[v][: n_ordered[v]]
            # Cuts are drawn by rows and by states alike, so the tails get some too.
            chances = counts[1:] * counts[:-1] / (counts[1:] + counts[:-1] + 1) + 1e-9
            chances = (chances / chances.sum() + 1 / len(chances)) / 2
            places.append(n + chances.cumsum())
        self._cut_places = np.concatenate(places)
        n_cuts = n_ordered[self._scales] - 1
        self._first_cuts = n_cuts.cumsum() - n_cuts

    def factors(self, interest: Matrix, rng: np.random.Generator) -> NDArray[np.intp]:
        """Draw a round's contrasts, by the `interest` in each variable if too many."""
        n_scales = len(self._scales)
        places = (np.arange(_CUTS) + rng.uniform(0.01, 0.99, (n_scales, 1))) / _CUTS
        scale = np.arange(n_scales)[:, None]
        cuts = self._cut_places.searchsorted(scale + places) - self._first_cuts[scale]
        variables = self._scales[scale]
        above = self._contrasts.above(variables, cuts)
        up_to = self._contrasts.up_to(variables, cuts)
        numbers = np.unique(np.concatenate([self._steady, above, up_to], axis=None))
        chances = interest[self._contrasts.variables(numbers)]
        keys = rng.exponential(size=len(numbers)) / (
            chances + chances.mean() / 4 + 1e-9
        )
        return np.sort(numbers[keys.argsort()[:_MOST_FACTORS]])

    def can_grow(self, products: Products) -> NDArray[np.bool_]:
        """Say which of the own inputs may be part of a longer product."""
        return np.isin(products[:, 0], self._steady)

    def values(self, products: Products, rows: Any = slice(None)) -> Matrix:
        """Return the (products x rows) values of some products."""
        used, places = np.unique(products, return_inverse=True)
        inputs = Inputs(self._contrasts, alone(used))
        table, sparse = inputs.design(self._codes[rows], np.float32)
        if sparse is not None:
            table = np.vstack([table, sparse.T.toarray()])
        places = inputs.order.argsort()[places]
        values = table[places[:, 0]]
        for numbers, column in zip(products.T[1:], places.T[1:], strict=True):
            at = np.flatnonzero(numbers != NO_CONTRAST)
            values[at] *= table[column[at]]
        return values

    def parents(
        self, products: Products, worth: Matrix, factors: Any, n: int, rng: Any
    ) -> tuple[Products, NDArray[np.intp]]:
        """Draw products to extend, and an output for each, by their worth to it."""
        keys = (np.sqrt(worth) * rng.exponential(size=worth.shape)).ravel()
        best = np.argsort(-keys)[: min(n, np.count_nonzero(keys))]
        outputs, at = np.divmod(best, len(products))
        parents = products[at]
        # Without one of its contrasts, a product can trade that for a better one.
        degrees = (parents != NO_CONTRAST).sum(axis=1)
        swaps = (degrees > 1) & (rng.random(len(at)) < _SWAPS)
        swaps |= degrees == self.max_degree
        parents[swaps, rng.integers(degrees[swaps])] = NO_CONTRAST
        # Two features may matter together though neither does alone.
        blind = rng.permutation(factors)[: n // 4 * (self.max_degree > 1)]
        lone = rng.permutation(len(worth))[: n // 4]
        parents = np.vstack([parents, alone(blind), alone([NO_CONTRAST] * len(lone))])
        guesses = rng.choice(outputs if len(outputs) else lone, len(blind))
        return -np.sort(-parents, axis=1), np.concatenate([outputs, guesses, lone])

    def proposals(
        self,
        parents: Products,
        outputs: NDArray[np.intp],
        factors: NDArray[np.intp],
        slopes: Matrix,
        curvature: Matrix,
        threshold: float,
    ) -> Iterator[Proposal]:
        """Yield the (parents x factors) products that pass a threshold, best first."""
        scores = np.abs(slopes) / np.sqrt(curvature + CURVATURE_FLOOR)
        scores /= hurdles(parents)[:, None] + DEGREE_COST
        inside = self._contrasts.variables(parents)
        variables, firsts, owners = np.unique(
            self._contrasts.variables(factors), return_index=True, return_inverse=True
        )
        # A variable's contrasts are near twins, so only its best one is offered.
        best = np.maximum.reduceat(scores, firsts, axis=1)
        best[(inside[:, :, None] == variables).any(axis=1)] = np.inf
        for a, b in self._forbidden.tolist():
            best[np.ix_((inside == a).any(axis=1), variables == b)] = np.inf
        scores *= scores == best[:, owners]
        columns = np.argsort(-scores, axis=1)[:, :_CHILDREN]
        rows, columns = (
            np.arange(len(parents)).repeat(columns.shape[1]),
            columns.ravel(),
        )
        found = scores[rows, columns]
        order = np.argsort(-found)[: np.count_nonzero(found > threshold)]
        rows, columns = rows[order], columns[order]
        products = parents[rows]
        products[:, -1] = factors[columns]
        return map(
            Proposal,
            map(tuple, (-np.sort(-products, axis=1)).tolist()),
            outputs[rows].tolist(),
            (curvature[rows, columns] + CURVATURE_FLOOR).tolist(),
        )
