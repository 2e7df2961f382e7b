"""Choose the strengths of smoothing, by leaving rows out.

`tables.levels` says what a strength means. This is only how one is picked.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from ..tables.levels import (
    DEFAULT_STRENGTH,
    ROOT_PSEUDOCOUNT,
    STRENGTHS,
    Level,
    Levels,
    Positions,
    flat,
)

# Where the counts cannot tell strengths apart, a middling one is the safest.
_STRENGTH_LOG_PRIOR = -0.05 * (np.log2(STRENGTHS[:, None]) - 3) ** 2


class Conditional(NamedTuple):
    """A smoothed table, with the settings and the fit that go with it.

    Attributes
    ----------
    probabilities : ndarray
        Of the child, which is the last axis, given the parents.
    left_out : ndarray
        What each would be without one of the cell's own rows.
    root : ndarray
        What each would be without any parents.
    strengths : tuple of int
        A position in `STRENGTHS` for each parent.
    fit : float
        The leave-one-out log-likelihood of the rows.
    """

    probabilities: Floats
    left_out: Floats
    root: Floats
    strengths: tuple[int, ...]
    fit: float


# The first three fields of `Conditional`, for all cells of a level.
_Estimate = tuple[Floats, ...]


def smooth_conditionals(
    rows: Sequence[NDArray[Any]],
    numerators: Sequence[NDArray[Any]] | None = None,
    tuned: bool = True,
    leave_out: bool = True,
) -> list[Conditional]:
    """Smooth each table into the conditional distribution of its last axis.

    Parameters
    ----------
    rows : sequence of ndarray
        Exact tables, in rows.
    numerators : sequence of ndarray, optional
        What is stored of them, if not the tables themselves.
    tuned : bool
        False for the default strengths, and not those that fit `rows` best.
    leave_out : bool
        False if `rows` are counts to be expected of new data, not the tables' own.
    """
    if not rows:
        return []
    layout = Levels([table.shape for table in rows])
    exact = layout.sums(rows)
    stored = exact if numerators is None else layout.sums(numerators)
    starts = layout.levels[0].starts
    one_row = np.add.reduceat(stored[0], starts) / np.add.reduceat(exact[0], starts)
    one_row *= leave_out
    chosen = np.zeros((len(rows), len(layout.levels)), np.intp)
    results: list[Any] = [None] * len(rows)
    for depth, level in enumerate(layout.levels):
        cells, n = stored[depth], level.n_tables
        own = np.minimum(cells, one_row[:n].repeat(level.n_cells))
        if depth == 0:
            # Later levels treat the root as known: a row weighs on all cells alike.
            estimate: _Estimate = (level.root(cells),) * 3
            padded = cells + ROOT_PSEUDOCOUNT
            left_out = (padded - own) / (level.totals(padded) - own)
        else:
            estimate, chosen[:n, depth] = _condition(
                level, estimate, cells, exact[depth], own, tuned
            )
            left_out = estimate[1]
        if ending := list(layout.ending(depth)):
            fits = _fits(level, exact[depth], left_out)[-len(ending) :]
            codes = chosen[n - len(ending) : n, 1 : depth + 1].tolist()
            for (at, start), used, fit in zip(ending, codes, fits, strict=True):
                results[at] = _cut(estimate, start, rows[at], used, fit)
    return results


def extend_conditionals(
    rows: Sequence[NDArray[Any]], before: Sequence[Conditional]
) -> list[Conditional]:
    """Smooth exact tables, given how they were smoothed without their last parent."""
    if not rows:
        return []
    level, cells = Level([table.shape for table in rows]), flat(rows)
    coarse = tuple(map(flat, list(zip(*before, strict=True))[:3]))
    estimate, chosen = _condition(level, coarse, cells, cells, np.minimum(cells, 1))
    return [
        _cut(estimate, start, table, (*old.strengths, strength), fit)
        for start, table, old, strength, fit in zip(
            level.starts.tolist(),
            rows,
            before,
            chosen.tolist(),
            _fits(level, cells, estimate[1]),
            strict=True,
        )
    ]


def _condition(
    level: Level,
    before: _Estimate,
    cells: Floats,
    rows: Floats,
    own: Floats,
    tuned: bool = True,
) -> tuple[_Estimate, Positions]:
    """Condition on a level's new parent, and return the strengths chosen.

    `rows` are the exact counts that the `cells` stand for, and `own` is what one of
    them adds to its cell.
    """
    coarse, left_out, root = (part.take(level.coarse) for part in before)
    prior = level.prior(cells, coarse, root)
    shrunk = own / prior.support
    own_prior = prior.inherited * (1 - shrunk) / (1 - prior.inherited * shrunk)
    own_prior *= left_out / coarse
    own_prior += prior.floor
    others, others_total = cells - own, prior.totals - own
    codes = np.full(level.n_tables, DEFAULT_STRENGTH)
    if tuned:
        codes = _best_strengths(level, rows, others, others_total, own_prior)
    strengths = STRENGTHS[codes].repeat(level.n_cells)
    left_out = (others + strengths * own_prior) / (others_total + strengths)
    return (prior.blend(cells, strengths), left_out, root), codes


def _best_strengths(level: Level, rows: Floats, *terms: Floats) -> Positions:
    seen = np.flatnonzero(rows)
    others, others_total, prior = (t[seen].astype(np.float32) for t in terms)
    strengths = STRENGTHS[:, None].astype(np.float32)
    fits = strengths * prior
    fits += others
    fits /= others_total + strengths
    np.log(fits, out=fits)
    fits *= rows[seen].astype(np.float32)
    by_table = np.add.reduceat(fits, seen.searchsorted(level.starts), axis=1)
    return (by_table + _STRENGTH_LOG_PRIOR).argmax(axis=0)


def _fits(level: Level, rows: Floats, left_out: Floats) -> list[float]:
    return np.add.reduceat(rows * np.log(left_out), level.starts).tolist()


def _cut(
    estimate: _Estimate,
    start: int,
    table: NDArray[Any],
    strengths: Sequence[int],
    fit: float,
) -> Conditional:
    """Take one table out of a level's flat arrays."""
    cells, shape = slice(start, start + table.size), table.shape
    probabilities, left_out, root = (part[cells].reshape(shape) for part in estimate)
    return Conditional(probabilities, left_out, root, tuple(strengths), fit)
