"""Synthetic rows of codes, and ways to learn from them."""

import numpy as np

from sklearn_compmodel.domain import Domain, Variable
from sklearn_compmodel.model import CompositionalModel
from sklearn_compmodel.rows import LocalRows
from sklearn_compmodel.search import Settings, learn

SIZES = (2, 3, 4, 5, 2, 3, 2, 3)
PARENTS = [(), (), (0, 1), (2,), (), (1, 3, 4), (5,), ()]


def network_rows(n_rows, seed=0):
    """Sample a fixed network. Also return each row's true log-probability."""
    tables, rng = np.random.default_rng(5), np.random.default_rng(seed)
    codes, log_truth = np.zeros((n_rows, len(SIZES)), np.int8), np.zeros(n_rows)
    for child, parents in enumerate(PARENTS):
        table = tables.dirichlet([0.6] * SIZES[child], [SIZES[p] for p in parents])
        chances = np.broadcast_to(
            table[tuple(codes[:, parents].T)], (n_rows, SIZES[child])
        )
        codes[:, child] = (chances.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
        log_truth += np.log(chances[np.arange(n_rows), codes[:, child]])
    return codes, log_truth


def trait_rows(n_rows, n_columns, seed=0):
    """Sample yes-or-no answers that all follow one hidden trait."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(n_rows, 1))
    return (trait + rng.normal(size=(n_rows, n_columns)) > 0.3).astype(np.int8)


def learn_codes(codes, sizes=SIZES, **settings):
    """Return what is learned, and the model that it stands for."""
    names = tuple(f"x{at}" for at in range(len(sizes)))
    learned = learn(LocalRows(codes, sizes), Settings(names, **settings))
    states = (tuple(range(size)) for size in sizes)
    domain = Domain(tuple(map(Variable, names, states)))
    return learned, CompositionalModel.from_marginals(learned.factors, domain)


def share_a_marginal(learned, *variables):
    return any(set(variables) <= set(m.variables) for m in learned.factors)
