"""Intervals for a model's shares that allow for its bias as well as for chance.

Refits show how an answer varies, but all of them shrink toward the same simpler model.
Only the rows themselves can show that bias. Shares are compared as angles, the arcsine
of their root, on which a share of n rows has the variance 1 / 4n whatever its size.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, softmax, stdtrit

from .._typing import Floats
from ..domain import Condition
from ..inference.arrays import Codes
from ..model import CompositionalModel
from ..rows import CountTable

# Beforehand, the scale of a bias is log-uniform: from the answer's own standard error
# up to this angle, which takes a share from 50% to 70%. Its tails reach further.
_LARGE_BIAS = 0.2
_N_SCALES = 12
# Even a model that copies the rows' share is smoothed and rounded, so at least this
# part of that share's variance shows as a gap between the two.
_LEAST_NOISE = 0.25
# Equal rows with gaps get draws of their own, up to so many: an error of 0.1% at most.
_MOST_DRAWS = 2**18


class Direct(NamedTuple):
    """Shares among the rows of a subgroup, and how many rows each is worth."""

    shares: Floats
    n_rows: Floats


class Respondents(NamedTuple):
    """The rows, from which shares are counted without a model.

    Attributes
    ----------
    codes : ndarray of shape (n_records, n_variables)
        Gaps are drawn from the model, since those who answered may be a biased sample.
    is_known : ndarray of shape (n_records, n_variables)
    weights, squares : ndarray of shape (n_records,)
        The weights of a record's rows, and their squares, added up.
    sizes : tuple of int
    """

    codes: Codes
    is_known: NDArray[np.bool_]
    weights: Floats
    squares: Floats
    sizes: tuple[int, ...]

    @classmethod
    def of(
        cls,
        model: CompositionalModel,
        codes: Codes,
        counts: CountTable,
        weights: Floats,
    ) -> "Respondents":
        """Complete records, each of which stands for some rows of one weight."""
        gapped = counts * (codes < 0).any(axis=1)
        n_draws = np.ceil(gapped * min(1, _MOST_DRAWS / (gapped.sum() + 1))).clip(1)
        record = np.repeat(np.arange(len(codes)), n_draws.astype(np.intp))
        codes, counts = codes[record], (counts / n_draws)[record]
        return cls(
            model.complete_codes(codes, np.arange(len(codes))),
            codes >= 0,
            counts * weights[record],
            counts * weights[record] ** 2,
            model.domain.sizes,
        )

    def shares(self, variables: Sequence[int], condition: Condition) -> Direct:
        """Return the shares of some variables' joint states in a subgroup."""
        inside = np.ones(len(self.codes))
        for v, state in condition.known.items():
            inside *= self.codes[:, v] == state
        for v, allowed in condition.allowed.items():
            inside *= allowed[self.codes[:, v]]
        shape = [self.sizes[v] for v in variables]
        cells = np.ravel_multi_index(tuple(self.codes[:, variables].T), shape)

        def table(weights: Floats) -> NDArray[Any]:
            return np.bincount(cells, weights, prod(shape)).reshape(shape)

        seen = inside * self.is_known[:, [*variables, *condition.variables]].all(axis=1)
        if not (seen @ self.weights):
            return Direct(np.zeros(shape), np.zeros(shape))
        counts = table(inside * self.weights)
        n_rows = _worth(table(seen * self.weights), table(seen * self.squares))
        return Direct(counts / counts.sum(), n_rows)


def _worth(weights: Floats, squares: Floats) -> Floats:
    """Return the number of unweighted rows that would tell each share as precisely."""
    shares, squares = weights / weights.sum(), squares / weights.sum() ** 2
    usual = squares.sum()
    # The mean weight within and outside each cell, as if each had one usual row more.
    within = (squares + usual**2) / (shares + usual)
    outside = (usual - squares + usual**2) / (1 - shares + usual)
    return 1 / (within * (1 - shares) + outside * shares)


def interval_of(
    answer: Floats, refits: Sequence[Floats], direct: Direct, confidence: float
) -> tuple[Floats, Floats]:
    """Return bounds around a model's shares, given those of its refits on halves."""
    angle, n_rows = _angle(answer), direct.n_rows
    spread = sum((_angle(refit) - angle) ** 2 for refit in refits) / len(refits)
    # Half a row of the model's own keeps empty cells, and subgroups, off the edge.
    gap = _angle((n_rows * direct.shares + answer / 2) / (n_rows + 0.5)) - angle
    of_direct = 1 / (4 * n_rows + np.finfo(float).eps)
    # The rows' share errs as the model's does, plus noise that the model has left out.
    own = np.minimum(spread, (1 - _LEAST_NOISE) * of_direct)
    shift, doubt = _bias(gap, of_direct - own, np.sqrt(np.mean(spread)))
    level = (1 + confidence) / 2
    reach = np.sqrt(stdtrit(len(refits), level) ** 2 * own + ndtri(level) ** 2 * doubt)
    low, high = (_share(angle + shift + sign * reach) for sign in (-1, 1))
    return np.minimum(low, answer), np.maximum(high, answer)


def _bias(gap: Floats, noise: Floats, least: float) -> tuple[Floats, Floats]:
    """Return the posterior mean and variance of what is real in each noisy gap."""
    least = np.clip(least, np.finfo(float).eps, _LARGE_BIAS)
    scales = np.geomspace(least, _LARGE_BIAS, _N_SCALES)
    variances = scales**2 + noise[..., None]
    gap = gap[..., None]
    chances = softmax(-(np.log(variances) + gap**2 / variances) / 2, axis=-1)
    real = scales**2 / variances
    mean = (chances * real * gap).sum(axis=-1, keepdims=True)
    squares = real * noise[..., None] + (real * gap - mean) ** 2
    return mean[..., 0], (chances * squares).sum(axis=-1)


def _angle(shares: Floats) -> Any:
    return np.arcsin(np.sqrt(shares.clip(0, 1)))


def _share(angles: Floats) -> Floats:
    return np.sin(angles.clip(0, np.pi / 2)) ** 2
