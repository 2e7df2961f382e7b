"""How strongly a fitted model links pairs of variables, in bits."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..estimator.attribution import typical_rows
from ..factors import Inputs, Network
from ..model import CompositionalModel, Distribution
from ..tables import newcomers, smoothed_tables

Link = tuple[int, int, float]


def link_strengths(model: CompositionalModel) -> dict[tuple[str, str], float]:
    """Add up what tables and terms give each pair, whose earlier variable is first."""
    links = list(_of_tables(model))
    if model.network.terms:
        codes = typical_rows(model)
        for child in model.network.terms:
            links += _of_terms(model.network, child, codes)
    names, rank = model.domain.names, np.argsort(model.network.order)
    strengths: dict[tuple[str, str], float] = defaultdict(float)
    for a, b, bits in links:
        first, second = (a, b) if rank[a] < rank[b] else (b, a)
        strengths[names[first], names[second]] += bits
    return dict(strengths)


def _of_tables(model: CompositionalModel) -> Iterator[Link]:
    scopes = [marginal.variables for marginal in model.marginals]
    tables = smoothed_tables(model.marginals)
    for scope, is_new, table in zip(scopes, newcomers(scopes), tables, strict=True):
        axes = {str(axis): range(size) for axis, size in enumerate(table.shape)}
        joint = Distribution(axes, table)
        for i, j in combinations(range(len(scope)), 2):
            if is_new[i] or is_new[j]:
                rest = [axis for axis in range(len(scope)) if axis not in (i, j)]
                bits = joint.mutual_information(i, j, given=rest, unit="bits")
                yield scope[i], scope[j], bits


def _of_terms(network: Network, child: int, codes: NDArray[Any]) -> Iterator[Link]:
    """A mild effect holds half the variance of what it adds to the logarithms."""
    terms, outputs = network.terms[child], network.outputs[child]
    chances = np.exp(network.log_conditional(codes, child))
    surprises = outputs[codes[:, child]] - chances @ outputs
    inputs = Inputs(network.contrasts, terms.inputs)
    dense, sparse = inputs.design(codes)
    values = dense if sparse is None else np.vstack([dense, sparse.toarray().T])
    values -= values.mean(axis=1, keepdims=True)
    values *= terms.coefficients[inputs.order] @ surprises.T
    variables = network.contrasts.variables(terms.inputs[inputs.order])
    holders, _ = (variables >= 0).nonzero()
    parents, places = np.unique(variables[variables >= 0], return_inverse=True)
    holds = csr_array(
        (np.ones(len(places), bool), (places, holders)), (len(parents), len(values))
    )
    bits = np.square(holds @ values).mean(axis=1) / (2 * log(2))
    for parent, strength in zip(parents.tolist(), bits.tolist(), strict=True):
        yield parent, child, strength
