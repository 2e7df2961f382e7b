"""Network structures as lists of arcs: the Chow-Liu tree, and one way to score any."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import entr

from ..data import codes

Arcs = list[tuple[str, str]]

PSEUDO_COUNT = 0.5


def chow_liu(train: pd.DataFrame) -> Arcs:
    """Return the tree of greatest likelihood, for binary columns."""
    ones = codes(train).astype(np.float32)
    both = (ones.T @ ones).astype(float) / len(ones)
    first, second = np.diag(both)[:, None], np.diag(both)[None, :]
    cells = [both, first - both, second - both, 1 - first - second + both]
    joint = sum(entr(cell.clip(0)) for cell in cells)
    information = np.diag(joint)[:, None] + np.diag(joint) - joint
    # Costs stay below zero, because a cost of zero would mean no edge.
    tree = minimum_spanning_tree(np.triu(-1 - information, k=1))
    order, parent = breadth_first_order(tree, 0, directed=False)
    return [(train.columns[parent[v]], train.columns[v]) for v in order[1:]]


def smoothed_log_likelihood(
    arcs: Iterable[tuple[str, str]], train: pd.DataFrame, test: pd.DataFrame
) -> float:
    """Return a structure's mean test log-likelihood, with half a count a cell."""
    parents: dict[str, list[str]] = {name: [] for name in train}
    for tail, head in arcs:
        parents[head].append(tail)
    total = 0.0
    for name, given in parents.items():
        family = [*given, name]
        shape = [len(train[v].cat.categories) for v in family]
        cells = np.ravel_multi_index(codes(train[family]).T, shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        table = counts + PSEUDO_COUNT
        table /= table.sum(axis=-1, keepdims=True)
        total += np.log(table[tuple(codes(test[family]).T)]).mean()
    return float(total)
