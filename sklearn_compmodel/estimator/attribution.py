"""What each feature adds to the log-odds of a target, which is the last variable."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..model import CompositionalModel

Floats = NDArray[np.float64]

# A mean over so many rows is within about 2% of a row's own spread.
N_TYPICAL_ROWS = 2048
# Shares of rows by entries that are held at once. A wide model has 100,000 entries.
_BLOCK_SHARES = 2**23


def typical_rows(model: CompositionalModel) -> NDArray[Any]:
    """Return seeded draws of the model, which stand in for the rows of its fit."""
    return model.sample_codes(N_TYPICAL_ROWS, np.random.default_rng(0))


def feature_shares(
    model: CompositionalModel, codes: NDArray[Any], rivals: NDArray[Any]
) -> Floats:
    """Split the log-odds of each row's two rival states among the features.

    The features of an entry of the cover share it evenly. A last column has the
    entries that hold the target alone.
    """
    target = len(model.domain) - 1
    owners = [
        [v for v in entry.variables if v != target] or [target]
        for entry in model.entries
    ]
    sizes = np.array(list(map(len, owners)), np.intp)
    split = csr_array(
        (
            np.repeat(1 / sizes, sizes),
            np.array([v for own in owners for v in own], np.intp),
            np.append(0, sizes.cumsum()),
        ),
        shape=(len(owners), target + 1),
    )
    shares = np.empty((len(codes), target + 1))
    step = max(1, _BLOCK_SHARES // max(1, len(owners)))
    for start in range(0, len(codes), step):
        rows = slice(start, start + step)
        terms = model.log_odds_terms(codes[rows], target, rivals[rows])
        shares[rows] = terms[:, : len(owners)] @ split
    return shares


def typical_shares(model: CompositionalModel) -> Floats:
    """Return each feature's mean share of each class's log-odds against the first."""
    codes = typical_rows(model)
    means = np.zeros((model.domain.sizes[-1], len(model.domain)))
    for state in range(1, len(means)):
        rivals = np.tile([state, 0], (len(codes), 1))
        means[state] = feature_shares(model, codes, rivals).mean(axis=0)
    return means


def importances(model: CompositionalModel) -> Floats:
    """Return how far each feature moves the log-odds, as shares of 1.

    It is the mean difference between two rows in the feature's share of the log-odds
    of the first row's target against another state, drawn by its frequency.
    """
    n_features, n_states = len(model.domain) - 1, model.domain.sizes[-1]
    if n_states < 2:
        return np.zeros(n_features)
    codes = typical_rows(model)
    # Half a row each lets a state that was never drawn be a rival.
    counts = np.bincount(codes[:, -1], minlength=n_states) + 0.5
    own, ends = counts[codes[:, -1]], counts.cumsum()
    drawn = np.random.default_rng(1).random(len(codes)) * (ends[-1] - own)
    others = ends.searchsorted(drawn + own * (drawn >= ends[codes[:, -1]] - own))
    rivals = np.column_stack([codes[:, -1], others.clip(max=n_states - 1)])
    first, second = (
        feature_shares(model, rows, rivals)[:, :-1]
        for rows in (codes, np.roll(codes, 1, axis=0))
    )
    moves = np.abs(first - second).mean(axis=0)
    return moves / (moves.sum() or 1)
