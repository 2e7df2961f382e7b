"""Smooth tables into conditional probabilities, one parent at a time.

A table's last axis is its child, and the others are its parents in order of
importance. Level 0 estimates the child alone, and level l conditions on l parents.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .levels import Estimate, Floats, Level


class Conditional(NamedTuple):
    """A smoothed table, with the settings and the fit that go with it.

    Attributes
    ----------
    probabilities, left_out, root : ndarray
        As in `Estimate`, in the shape of the table.
    strengths : tuple of int
        A position in `STRENGTHS` for each parent.
    fit : float
        The leave-one-out log-likelihood of the counts, where counts were given.
    """

    probabilities: Floats
    left_out: Floats
    root: Floats
    strengths: tuple[int, ...]
    fit: float


def _flat(tables: Iterable[NDArray[Any]]) -> Floats:
    return np.concatenate([table.ravel() for table in tables], dtype=np.float64)


def _cut(
    estimate: Estimate,
    start: int,
    table: NDArray[Any],
    strengths: Sequence[int],
    fit: float,
) -> Conditional:
    """Take one table out of a level's flat arrays."""
    probabilities, left_out, root = (
        part[start : start + table.size].reshape(table.shape) for part in estimate
    )
    return Conditional(probabilities, left_out, root, tuple(strengths), float(fit))


def _sums_by_level(tables: Sequence[NDArray[Any]], levels: list[Level]) -> list[Floats]:
    """Sum the later parents out of each table, for each level."""
    sums = [_flat(tables[: levels[-1].n_tables])]
    for level, deeper in zip(levels[-2::-1], levels[::-1], strict=False):
        summed = np.bincount(deeper.coarse, sums[-1])
        sums.append(_flat([summed, *tables[deeper.n_tables : level.n_tables]]))
    return sums[::-1]


def smooth_conditionals(
    numerators: Sequence[NDArray[Any]],
    strengths: Sequence[Sequence[int]] | None = None,
    rows: Sequence[NDArray[Any]] | None = None,
    leave_out: bool = True,
) -> list[Conditional]:
    """Smooth each table into the conditional distribution of its last axis.

    Parameters
    ----------
    numerators : sequence of ndarray
        The stored tables.
    strengths : sequence of sequences of int, optional
        Positions in `STRENGTHS`. By default those that fit `rows` best.
    rows : sequence of ndarray, optional
        The exact tables that the numerators stand for, in rows.
    leave_out : bool
        False if `rows` are counts to be expected of new data, not the tables' own.
    """
    if not numerators:
        return []
    # With the deepest tables first, those that reach a level are the first few.
    order = sorted(range(len(numerators)), key=lambda at: -numerators[at].ndim)
    tables = [numerators[at] for at in order]
    levels = [
        Level([(*t.shape[:depth], t.shape[-1]) for t in tables if t.ndim > depth])
        for depth in range(tables[0].ndim)
    ]
    stored = _sums_by_level(tables, levels)
    exact: Sequence[Floats | None] = [None] * len(levels)
    if rows is not None:
        exact = counted = _sums_by_level([rows[at] for at in order], levels)
        base, n_rows = (
            np.add.reduceat(s[0], levels[0].starts) for s in (stored, counted)
        )
        one_row = base / n_rows if leave_out else np.zeros(len(tables))

    chosen = np.zeros((len(tables), len(levels)), dtype=np.intp)
    results: list[Any] = [None] * len(tables)
    for depth, (level, cells, seen) in enumerate(
        zip(levels, stored, exact, strict=True)
    ):
        n = level.n_tables
        own = (
            0.0
            if seen is None
            else np.minimum(cells, one_row[:n].repeat(level.n_cells))
        )
        if depth == 0:
            estimate, left_out = level.root_estimate(cells, own)
        else:
            given = None
            if strengths is not None:
                given = np.array([strengths[at][depth - 1] for at in order[:n]])
            estimate, chosen[:n, depth] = level.estimate(
                cells, estimate, given, seen, own
            )
            left_out = estimate.left_out
        fits = np.zeros(n) if seen is None else level.fits(seen, left_out)
        n_deeper = levels[depth + 1].n_tables if depth + 1 < len(levels) else 0
        for at in range(n_deeper, n):
            used = chosen[at, 1 : depth + 1].tolist()
            results[order[at]] = _cut(
                estimate, level.starts[at], tables[at], used, fits[at]
            )
    return results


def extend_conditionals(
    rows: Sequence[NDArray[Any]],
    before: Sequence[Conditional],
) -> list[Conditional]:
    """Smooth exact tables, given how they were smoothed without their last parent."""
    if not rows:
        return []
    level, cells = Level([table.shape for table in rows]), _flat(rows)
    coarse = Estimate(*(_flat(parts) for parts in list(zip(*before, strict=True))[:3]))
    estimate, chosen = level.estimate(cells, coarse, None, cells, np.minimum(cells, 1))
    fits = level.fits(cells, estimate.left_out)
    return [
        _cut(estimate, start, table, (*old.strengths, strength), fit)
        for start, table, old, strength, fit in zip(
            level.starts.tolist(),
            rows,
            before,
            chosen.tolist(),
            fits.tolist(),
            strict=True,
        )
    ]
