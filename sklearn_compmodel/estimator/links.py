"""How strongly a fitted model links pairs of variables, in bits.

A link has two parts: what the answers tell of each other among those who gave both,
and what the rest of it owes to blanks.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import entr

from .._typing import Floats
from ..domain import gaps_of
from ..factors import Inputs, Network
from ..model import CompositionalModel
from ..tables import newcomers, smoothed_tables
from .attribution import typical_rows

Strengths = dict[tuple[str, str], float]
Link = tuple[int, int, float, float]
"""Two variables, their nats among those who answered both, and the nats of blanks."""

# A link among fewer rows fades, since it tells of the smoothing more than of them.
_FEW_ROWS = 30


def link_strengths(model: CompositionalModel) -> tuple[Strengths, Strengths]:
    """Return the links of answers, and those of blanks. The earlier name is first."""
    links = list(_of_tables(model))
    if model.network.terms:
        codes = typical_rows(model)
        is_answer = ~gaps_of(model.domain, codes).T
        # The last row is that of an input's padding.
        is_answer = np.vstack([is_answer, np.ones(len(codes), bool)])
        for child in model.network.terms:
            links += _of_terms(model.network, child, codes, is_answer)
    names, rank = model.domain.names, np.argsort(model.network.order)
    answers: Strengths = defaultdict(float)
    blanks: Strengths = defaultdict(float)
    for a, b, of_answers, of_blanks in links:
        pair = (names[a], names[b]) if rank[a] < rank[b] else (names[b], names[a])
        answers[pair] += of_answers / log(2)
        if any(model.domain[v].missing_state is not None for v in (a, b)):
            blanks[pair] += max(of_blanks, 0) / log(2)
    return dict(answers), dict(blanks)


def _of_tables(model: CompositionalModel) -> Iterator[Link]:
    scopes = [marginal.variables for marginal in model.marginals]
    tables = smoothed_tables(model.marginals)
    # A blank is the last state, and so the last step.
    answers = [slice(None if v.missing_state is None else -1) for v in model.domain]
    for stored, is_new, table in zip(
        model.marginals, newcomers(scopes), tables, strict=True
    ):
        for i, j in combinations(range(table.ndim), 2):
            if is_new[i] or is_new[j]:
                a, b = stored.variables[i], stored.variables[j]
                everyone = np.moveaxis(table, (i, j), (0, 1))
                answered = everyone[answers[a], answers[b]]
                nats = _information(answered)
                share = max(answered.sum(), min(_FEW_ROWS / stored.base, 1))
                if answered.size == everyone.size:
                    share = 1
                yield a, b, nats / share, _information(everyone) - nats


def _information(table: Floats) -> float:
    """Return the information of two axes given the others, times the table's sum."""
    first, second, rest = table.sum(axis=1), table.sum(axis=0), table.sum(axis=(0, 1))
    apart = entr(first).sum() + entr(second).sum()
    return max(0.0, float(apart - entr(table).sum() - entr(rest).sum()))


def _of_terms(
    network: Network, child: int, codes: NDArray[Any], is_answer: NDArray[np.bool_]
) -> Iterator[Link]:
    """A mild effect holds half the variance of what it adds to the logarithms."""
    terms, outputs = network.terms[child], network.outputs[child]
    inputs = Inputs(network.contrasts, terms.inputs)
    values = inputs.design(codes).listed()
    variables = network.contrasts.variables(terms.inputs[inputs.order])
    holders, _ = (variables >= 0).nonzero()
    parents, places = np.unique(variables[variables >= 0], return_inverse=True)
    holds = csr_array(
        (np.ones(len(places), bool), (places, holders)), (len(parents), len(values))
    )

    def half_squares(chances: Floats, counts: NDArray[Any]) -> Floats:
        """Sum over the rows that count for each input, against given chances."""
        surprises = outputs[codes[:, child]] - chances @ outputs
        means = (values * counts).sum(axis=1) / counts.sum(axis=1).clip(1)
        added = (values - means[:, None]) * counts
        added *= terms.coefficients[inputs.order] @ surprises.T
        return np.square(holds @ added).sum(axis=1) / 2

    chances = np.exp(network.log_conditional(codes, child))
    everyone = answered = half_squares(chances, is_answer[-1:])
    if not is_answer[[child, *parents]].all():
        if (blank := network.domain[child].missing_state) is not None:
            chances[:, blank] = 0
            chances /= chances.sum(axis=1, keepdims=True).clip(1e-300)
        counts = is_answer[variables].all(axis=1) & is_answer[child]
        answered = half_squares(chances, counts)
    n_answered = (is_answer[parents] & is_answer[child]).sum(axis=1).clip(_FEW_ROWS)
    for parent, own, whole, n in zip(
        parents.tolist(),
        answered.tolist(),
        everyone.tolist(),
        n_answered.tolist(),
        strict=True,
    ):
        yield parent, child, own / n, (whole - own) / len(codes)
