"""Count every two-way table at once, in the rows and in draws from the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr
from sklearn.base import BaseEstimator

from ... import columns
from ..._typing import Floats
from ...columns.encoding import columns_of
from ...domain import Names
from ..inputs import checked_batches
from ..prediction import coded_blocks, working_memory
from ..state import FittedState, fitted_state
from .groups import Groups, group_states, most_groups
from .report import FitCheck

# All pairs of so many groups take 18 MB an array.
_MOST_GROUPS = 1500
# Rows times pairs of groups, and states to draw from: each a few seconds' work.
_MOST_PRODUCTS, _MOST_STATES = 2**36, 2**27
_LEAST_ROWS, _MOST_ROWS = 2**12, 2**20
# The draws' own noise then widens a standard error by 5%.
_DRAWS_A_ROW = 10
_BLOCK_ROWS = 2**12


def check_fit(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    variables: Names | None,
) -> FitCheck:
    """Compare the two-way tables. A density model ignores y."""
    state = fitted_state(estimator)
    model, y = state.model, y if state.supervised else None
    batches = checked_batches(estimator, X, y, sample_weight)
    chosen, n_left_out = _choose(state, y is not None, variables)
    found = [columns_of(model.domain)[v] for v in chosen]
    most_rows = min(_MOST_PRODUCTS // sum(map(most_groups, found)) ** 2, _MOST_ROWS)
    n_rows = batches.map(_n_rows).total(sum)
    n_draws = min(_DRAWS_A_ROW * n_rows, _MOST_STATES // sum(model.domain.sizes))
    n_draws = int(np.clip(n_draws, _LEAST_ROWS, most_rows))
    drawn = model.sample_codes(n_draws, np.random.default_rng(0))
    groups = {
        v: group_states(column, np.bincount(drawn[:, v], minlength=len(column.states)))
        for v, column in zip(chosen, found, strict=True)
    }
    seen, squares = batches.map(
        _sum_batch,
        state.for_workers(),
        groups,
        most_rows // len(batches) + 1,
        working_memory(),
    ).total(sum)
    sizes = [len(own.labels) for own in groups.values()]
    shares = _compare(
        seen, squares, _pair_sums(drawn, groups) / n_draws, n_draws, sizes
    )
    labels = {model.domain.names[v]: own.labels for v, own in groups.items()}
    return FitCheck(labels, *shares, n_left_out)


def _choose(
    state: FittedState, has_y: bool, variables: Names | None
) -> tuple[list[int], int]:
    """Return the variables to check, and how many more there was no room for."""
    found = columns_of(state.model.domain)
    if variables is not None:
        chosen = state.model.domain.positions(variables)
        if state.n_features in chosen and not has_y:
            raise ValueError(f"Checking {found[-1].name!r} needs y.")
        if sum(most_groups(found[v]) for v in chosen) > _MOST_GROUPS:
            raise ValueError(
                f"variables have over {_MOST_GROUPS} groups of states. Name fewer."
            )
        order = np.array(chosen, np.intp)
    else:
        order = np.random.default_rng(0).permutation(state.n_features)
        order = np.append([state.n_features] * has_y, order).astype(np.intp)
    if len(order) < 2:
        raise ValueError(f"Two-way tables need two variables, not {len(order)}.")
    has_room = np.cumsum([most_groups(found[v]) for v in order]) <= _MOST_GROUPS
    chosen = order[has_room].tolist()
    return sorted(chosen) if variables is None else chosen, len(order) - len(chosen)


def _n_rows(batch: columns.Batch) -> int:
    values, unit = batch.weights
    return batch.table.n_rows if values is None else int(values.sum()) // unit


def _sum_batch(
    batch: columns.Batch,
    state: FittedState,
    groups: dict[int, Groups],
    most_rows: int,
    memory: float,
) -> Floats:
    """Return the weight of each pair of groups, and the variance of that weight."""
    n_groups = sum(len(own.labels) for own in groups.values())
    sums, (values, unit) = np.zeros((2, n_groups, n_groups)), batch.weights
    weights = np.ones(batch.table.n_rows) if values is None else values / unit
    if not weights.any():
        return sums
    # A whole weight is so many independent rows, and any other is one row.
    variances = weights if unit == 1 else weights**2
    if np.count_nonzero(weights) > most_rows:
        chances = np.minimum(1, weights * most_rows / weights.sum())
        is_kept = np.random.default_rng(0).random(len(weights)) < chances
        variances = variances + weights**2 * (1 / chances.clip(1e-300) - 1)
        scale = is_kept / chances.clip(1e-300)
        weights, variances = weights * scale, variances * scale
    for rows, codes in coded_blocks(state, batch.table, batch.y, memory=memory):
        kept = np.flatnonzero(weights[rows])
        own = _pair_sums(codes[kept], groups, weights[rows][kept])
        sums[0] += own
        if variances is not weights:
            own = _pair_sums(codes[kept], groups, variances[rows][kept])
        sums[1] += own
    return sums


def _pair_sums(
    codes: NDArray[Any], groups: dict[int, Groups], weights: Floats | None = None
) -> Floats:
    """Return the weight of the rows in each pair of groups. A gap is in none."""
    starts = np.cumsum([0, *(len(own.labels) for own in groups.values())])
    sums = np.zeros((starts[-1], starts[-1]))
    for first in range(0, len(codes), _BLOCK_ROWS):
        block = codes[first : first + _BLOCK_ROWS]
        roots = np.ones(len(block)) if weights is None else weights[first:]
        roots, rows = np.sqrt(roots[: len(block)]), np.arange(len(block))
        marks = np.zeros((starts[-1], len(block)), np.float32)
        for start, (v, own) in zip(starts, groups.items(), strict=False):
            states = block[:, v]
            marks[start + own.of_state[states.clip(0)], rows] = roots * (states >= 0)
        sums += marks @ marks.T
    return sums


def _compare(
    seen: Floats, squares: Floats, modelled: Floats, n_draws: int, sizes: Sequence[int]
) -> tuple[Floats, Floats, Floats]:
    """Return observed and modelled shares, and their distance in standard errors.

    The distance is the signed root of a likelihood ratio. Unlike a difference over
    its standard error, that is near normal in cells of few rows too.
    """
    starts = np.cumsum(sizes) - sizes

    def of_table(cells: Floats) -> Floats:
        totals = np.add.reduceat(np.add.reduceat(cells, starts), starts, axis=1)
        return totals.repeat(sizes, axis=0).repeat(sizes, axis=1).clip(1e-300)

    total, total_squares = of_table(seen), of_table(squares)
    observed = seen / total
    # Weights differ between cells. One typical row more steadies a cell of few.
    typical = total_squares / total
    inside = (squares + typical**2) / (seen + typical)
    outside = (total_squares - squares + typical**2) / (total - seen + typical)
    n_rows = total / ((1 - modelled) * inside + modelled * outside)
    pooled = (n_rows * observed + n_draws * modelled) / (n_rows + n_draws)
    pooled = pooled.clip(1e-15, 1 - 1e-15)
    deviance = sum(
        2 * n * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
        for n, shares in ((n_rows, observed), (n_draws, modelled))
    )
    z = np.sign(observed - modelled) * np.sqrt(np.maximum(deviance, 0))
    return observed, modelled, z
