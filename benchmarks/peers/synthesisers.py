"""Two usual ways to make synthetic rows, for frames of floats and categories."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

LEAF_ROWS = 5


def _numbers(frame: pd.DataFrame) -> NDArray[np.float64]:
    """Return categories as their codes, and gaps as less than any value."""
    coded = frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    return coded.fillna(coded.min() - coded.std() - 1).fillna(0).to_numpy(float)


def _picked(frame: pd.DataFrame, rows: NDArray[np.intp]) -> pd.DataFrame:
    """Return a frame whose every cell comes from the given row of its column."""
    return pd.DataFrame({c: frame[c].array[rows[:, j]] for j, c in enumerate(frame)})


def copula(train: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    """Draw from a Gaussian copula on the columns' own values. Ties rank at random."""
    rng = np.random.default_rng(0)
    numbers = _numbers(train)
    order = np.lexsort([rng.random(numbers.shape), numbers], axis=0)
    scores = norm.ppf((order.argsort(axis=0) + 0.5) / len(train))
    drawn = rng.multivariate_normal(scores.mean(axis=0), np.corrcoef(scores.T), n_rows)
    ranks = (norm.cdf(drawn) * len(train)).astype(int).clip(max=len(train) - 1)
    return _picked(train, np.take_along_axis(order, ranks, axis=0))


def trees(train: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    """Draw each column from a leaf of a tree on the earlier ones, as synthpop does."""
    rng = np.random.default_rng(0)
    numbers = _numbers(train)
    rows = np.empty((n_rows, train.shape[1]), np.intp)
    rows[:, 0] = rng.integers(len(train), size=n_rows)
    for j, dtype in list(enumerate(train.dtypes))[1:]:
        kind = DecisionTreeClassifier if dtype == "category" else DecisionTreeRegressor
        tree = kind(min_samples_leaf=LEAF_ROWS, random_state=0)
        leaves = tree.fit(numbers[:, :j], numbers[:, j]).apply(numbers[:, :j])
        order = leaves.argsort()
        reached = tree.apply(np.take_along_axis(numbers[:, :j], rows[:, :j], axis=0))
        bounds = (
            leaves[order].searchsorted(reached, side) for side in ("left", "right")
        )
        rows[:, j] = order[rng.integers(*bounds)]
    return _picked(train, rows)
