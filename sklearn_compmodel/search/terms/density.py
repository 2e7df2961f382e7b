"""Refine the tables of a density model with terms over pairs of variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix
from ...factors import MAX_DEGREE, NO_CONTRAST, Inputs
from ...rows.sample import Sample
from .basis import Basis, Kind, block_sums
from .evidence import evident_variances
from .offsets import Offsets
from .solution import Solution
from .solver import Solver

# Children are fitted together up to so many outputs, which is wide enough for fast
# products, or up to so many (states x records) cells, which bounds the memory.
_OUTPUTS, _CELLS = 256, 2**24
# Most (states and outputs x records) cells of all children, which bounds the time.
_PASS_CELLS = 2**26
# Most (inputs x records) cells. Wider designs get fewer records.
_DESIGN_CELLS = 2**26
# The prior variance that a term starts from. Updates leave a smaller one too slowly.
_FIRST_VARIANCE = 0.2
# Under the variance that the evidence gives, a battery of scales loses a tenth of its
# correlations. A wider one for slopes keeps them, and fits new rows as well.
_SLOPE_WIDENING = 2.5
# Variances are found on so many records, if the sample is several times as long.
_FIRST_RECORDS, _LONG = 2**12, 2
# Variances need many updates to reach a tight link, and few steps in between. They
# end once the children's losses move by less than this share.
_ROUNDS, _PASSES, _SETTLED = 10, 3, 5e-4


def fit_density(
    offsets: Offsets, parents: Mapping[int, NDArray[np.intp]], sample: Sample
) -> Iterator[Solution]:
    """Yield the terms of children on the given earlier variables."""
    children = np.array(list(parents), np.intp)
    n_cells = (offsets.contrasts.sizes + offsets.n_outputs)[children].sum()
    sample = sample.first(max(_PASS_CELLS // n_cells, _LONG * _FIRST_RECORDS))
    costs = np.maximum(
        offsets.n_outputs[children] / _OUTPUTS,
        offsets.contrasts.sizes[children] * len(sample.codes) / _CELLS,
    )
    turns = (costs.cumsum() - costs).astype(int)
    for turn in np.unique(turns):
        chosen = {child: parents[child] for child in children[turns == turn].tolist()}
        yield from _fit_together(offsets, chosen, sample)


def _fit_together(
    offsets: Offsets, parents: Mapping[int, NDArray[np.intp]], sample: Sample
) -> Iterator[Solution]:
    inputs = offsets.inputs
    inputs = inputs[np.isin(inputs.variables, np.concatenate(list(parents.values())))]
    if not len(inputs):
        return
    products = np.vstack([np.full(MAX_DEGREE, NO_CONTRAST), inputs.products])
    layout = Inputs(offsets.contrasts, products)
    inputs, products = inputs[layout.order[1:] - 1], products[layout.order]
    sample = sample.first(_DESIGN_CELLS // layout.n_dense)
    is_long = len(sample.codes) > _LONG * _FIRST_RECORDS
    first = sample.first(_FIRST_RECORDS) if is_long else sample
    groups, outputs = offsets.children(list(parents), first)
    solver = Solver(layout.design(first.codes, np.float32), groups)
    children = list(dict.fromkeys(outputs.variables.tolist()))
    n_sources = max(len(offsets.rank), 1 + max(map(max, parents.values())))
    is_parent = np.zeros((len(children), n_sources), bool)
    for marks, child in zip(is_parent, children, strict=True):
        marks[parents[child]] = True
    allowed = is_parent[solver.owner[outputs.starts]][:, inputs.blocks.variables]
    before = solver.losses
    prior = _solve_by_evidence(solver, outputs, inputs, allowed)
    # New rows give back what the prior has held off of these rows' noise.
    noise = np.square(solver.coefficients) / np.maximum(prior, np.float32(1e-20))
    gains = before - solver.losses - np.bincount(solver.owner, noise.sum(axis=1))
    gains = gains.clip(0) * sample.weights.sum() / first.weights.sum()
    if is_long:
        groups = offsets.children(list(parents), sample)[0]
        solver.use_rows(layout.design(sample.codes, np.float32), groups)
        solver.solve(prior, 2 * _PASSES)
    for at, child in enumerate(children):
        own = solver.owner == at
        coefficients = solver.coefficients[own].T
        kept = np.flatnonzero(coefficients.any(axis=1) | (products[:, 0] < 0))
        yield Solution(
            child,
            float(solver.scales[at]),
            products[kept],
            outputs.numbers[own] - offsets.contrasts.starts[child],
            coefficients[kept],
            solver.means[kept],
            solver.curvature[own].T[kept],
            float(gains[at]),
            offsets.rules.get(child, ()),
        )


def _solve_by_evidence(
    solver: Solver, outputs: Basis, inputs: Basis, allowed: NDArray[np.bool_]
) -> Matrix:
    """Fit the coefficients, and by MacKay's updates each block's prior variance.

    A variance is drawn toward that of the child's like blocks, and that toward the
    variance of all like blocks. Return the last prior.
    """
    damping = outputs.damping[:, None] * inputs.damping
    row_kinds, kinds = outputs.blocks.kinds[:, None], inputs.blocks.kinds
    variances = np.full(allowed.shape, _FIRST_VARIANCE)
    are_slopes = (row_kinds == Kind.SLOPE) & (kinds == Kind.SLOPE)
    widths = allowed * np.where(are_slopes, _SLOPE_WIDENING, 1)
    rows = np.arange(len(row_kinds))[:, None]
    pools = [(key * len(Kind) + kinds).ravel() for key in (row_kinds, rows)]
    trust = _trust(
        np.bincount(pools[1], allowed.ravel())[pools[1]].reshape(allowed.shape)
    )
    prior = np.empty_like(solver.coefficients)
    prior[:, 0] = 1e4 * outputs.damping  # as good as free
    for at in range(_ROUNDS):
        by_output = (widths * variances).astype("f").repeat(outputs.lengths, axis=0)
        prior[:, 1:] = by_output.repeat(inputs.lengths, axis=1) * damping
        before = solver.losses
        determined = solver.solve(prior, _PASSES)[:, 1:]
        if at and np.abs(before - solver.losses).sum() < _SETTLED * before.sum():
            break
        squares = np.square(solver.coefficients[:, 1:]) / damping
        sums = [block_sums(each, outputs, inputs) for each in (squares, determined)]
        pooled = [
            [np.bincount(pool, each.ravel())[pool].reshape(each.shape) for each in sums]
            for pool in pools
        ]
        levels = ((total, count, trust) for total, count in [*pooled, sums])
        variances = evident_variances(_FIRST_VARIANCE, *levels)
    return prior


def _trust(n_members: Matrix) -> Matrix:
    """Return how many coefficients a pool counts for in each member's variance.

    Hundreds of faint terms are best alike. Among a few, a tight one must stand out.
    """
    return np.log(2 + n_members)
