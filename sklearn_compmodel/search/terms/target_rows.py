"""What each record is worth as evidence about a target, and the folds that hold it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from ..._typing import Matrix
from ...hashing import content_keys
from ...rows.sample import Sample

# Fewer distinct records are a table of frequencies, whose counts are all real.
_FEWEST_RECORDS = 40
# Chance seldom repeats a record this many times as often as independence would.
_SURPRISE = 4
# Weights past so many medians are popular records, and say nothing of the others.
_WIDEST_SPREAD = 3


class Evidence(NamedTuple):
    """Records with the target last, weighted by the independent rows they stand for.

    Attributes
    ----------
    codes : ndarray of shape (n_records, n_variables)
    weights : ndarray of shape (n_records,)
    n_draws : ndarray of shape (n_records,)
        The parts of each weight that may go to different folds.
    root : ndarray of shape (n_states,)
        The logarithms of the target's shares under these weights.
    """

    codes: NDArray[np.signedinteger]
    weights: Matrix
    n_draws: NDArray[np.int64]
    root: Matrix

    def of_commonest(self, n_classes: int) -> Evidence:
        """Return the records of the commonest classes, which are numbered anew."""
        if n_classes >= len(self.root):
            return self
        counts = np.bincount(self.codes[:, -1], self.weights, len(self.root))
        classes = np.sort(np.argsort(-counts, kind="stable")[:n_classes])
        rows = np.isin(self.codes[:, -1], classes)
        codes = np.asfortranarray(self.codes[rows])
        codes[:, -1] = classes.searchsorted(codes[:, -1])
        root = log_softmax(self.root[classes])
        return Evidence(codes, self.weights[rows], self.n_draws[rows], root)

    def held_out(self, n_parts: int, rng: np.random.Generator) -> Matrix:
        """Deal the weights into (parts x records), each state of the target evenly."""
        shares = np.zeros((n_parts, len(self.codes)), np.float32)
        order = np.lexsort([self.codes[:, -1], self.n_draws > 1])
        shares[np.arange(len(order)) % n_parts, order] = 1
        split = np.flatnonzero(self.n_draws > 1)
        dealt = rng.multinomial(self.n_draws[split], np.full(n_parts, 1 / n_parts))
        shares[:, split] = dealt.T / self.n_draws[split]
        return shares * self.weights


def weigh(sample: Sample, root: Matrix, by_class: bool) -> Evidence:
    """Divide out the factor by which rows were copied or weighted.

    A factor that is common to a class only shifts its intercept, so the terms that
    are fitted without it serve the weighted shares too.
    """
    codes, weights = sample.codes, sample.weights
    is_copy = _are_copies(sample)
    votes = np.where(is_copy, weights, np.minimum(weights, 1))
    classes = codes[:, -1].astype(np.intp) * by_class
    counts = np.bincount(classes)
    middles = (counts.cumsum() - counts // 2 - 1).clip(0)
    medians = votes[np.lexsort([votes, classes])[middles]]
    votes = np.minimum(votes, _WIDEST_SPREAD * medians[classes])
    # Kish's effective number of rows is the total weight over this factor.
    sums = np.array([np.bincount(classes, votes**k, len(root)) for k in (1, 2)])
    sums[:, sums[0] == 0] = sums.sum(axis=1, keepdims=True)
    factors = sums[1] / sums[0]
    weights = (weights / factors[classes]).astype(np.float32)
    root = log_softmax(root - np.log(factors)).astype(np.float32)
    n_draws = np.where(is_copy, 1, np.rint(weights).clip(1)).astype(np.int64)
    return Evidence(codes, weights, n_draws, root)


def _are_copies(sample: Sample) -> NDArray[Any]:
    """Find the records whose weight is no sign that they were drawn that often.

    Their features are too improbable for it, and never have another target.
    """
    features, weights = sample.codes[:, :-1], sample.weights.astype(np.float64)
    if len(features) < _FEWEST_RECORDS or (weights <= 1).all():
        return np.zeros(len(features), bool)
    log_expected = np.full(len(features), np.log(weights.sum()))
    for column in features.T:
        log_expected += np.log(np.bincount(column, weights)[column] / weights.sum())
    _, cells, n_targets = np.unique(
        content_keys(features), return_inverse=True, return_counts=True
    )
    return (n_targets[cells] == 1) & (np.log(weights / _SURPRISE) > log_expected)
