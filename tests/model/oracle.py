"""Random models, and their joint tables listed straight from the definition."""

import numpy as np

from sklearn_compmodel.domain import GAP, Domain, Variable
from sklearn_compmodel.model import CompositionalModel
from sklearn_compmodel.tables import Marginal

SIZES = (2, 3, 4, 5, 2, 3, 1, 2)
COVERS = {
    "general": [(2, 0), (1,), (3, 1, 0), (2, 4, 3), (6, 1, 4), (5, 6, 0, 4), (7, 5, 2)],
    "decomposable": [(0, 1, 2), (3, 2, 1), (3, 4), (5, 6, 2, 3), (7, 0)],
    "redundant and partial": [(3, 1), (4, 0, 1), (0, 3), (7, 4, 3)],
    "empty": [],
}


def make_domain(sizes):
    return Domain(
        tuple(
            Variable(f"v{v}", tuple(f"s{i}" for i in range(size)))
            for v, size in enumerate(sizes)
        )
    )


def random_model(cover, sizes=SIZES, base=1000, seed=0):
    """Return a stored model whose tables disagree with each other."""
    rng = np.random.default_rng(seed)
    marginals = []
    for variables in cover:
        shape = [sizes[v] for v in variables]
        numerators = rng.multinomial(base, rng.dirichlet(np.ones(np.prod(shape))))
        marginals.append(Marginal(tuple(variables), numerators.reshape(shape)))
    return CompositionalModel.from_marginals(marginals, make_domain(sizes))


def random_cover(n_variables, n_parents, seed=0):
    rng = np.random.default_rng(seed)
    order = rng.permutation(n_variables)
    return [
        (*rng.permutation(order[:i])[:n_parents].tolist(), int(order[i]))
        for i in range(n_variables)
    ]


def listed_joint(model, without=()):
    """Compose the tables, after summing some variables out of each."""
    sizes = model.domain.sizes
    joint, seen = np.ones([1] * len(sizes)), set(without)
    for part in model.distributions:
        variables = [model.domain.index(name) for name in part.names]
        shape = [size if v in variables else 1 for v, size in enumerate(sizes)]
        table = part.probabilities.transpose(np.argsort(variables)).reshape(shape)
        table = table.sum(axis=tuple(without), keepdims=True)
        shared = table.sum(axis=tuple(set(variables) - seen), keepdims=True)
        joint = joint * table / np.where(shared > 0, shared, 1)
        seen.update(variables)
    joint = joint * np.ones([1 if v in without else n for v, n in enumerate(sizes)])
    return joint / joint.sum()


def given_row(joint, row):
    """Return the joint with 0 in every cell that contradicts a row."""
    index = tuple(slice(None) if state < 0 else state for state in row)
    result = np.zeros_like(joint)
    result[index] = joint[index]
    return result


def marginal_of(joint, variables):
    table = np.einsum(joint, range(joint.ndim), list(variables))
    return table / table.sum()


def random_rows(sizes, n_rows, share=None, seed=0):
    """Return rows with a share of gaps, by default from none to all."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(sizes, size=(n_rows, len(sizes))).astype(np.int8, order="F")
    share = np.linspace(0, 1, n_rows)[:, None] if share is None else share
    codes[rng.random(codes.shape) < share] = GAP
    return codes
