"""Smooth conditional probabilities, one conditioning variable at a time.

A table's last axis is its child and the others are parents. Level 0 estimates the
child alone, and level l conditions on the first l parents. Its prior is level l - 1
times the main effect of parent l, and a *strength* says how many observations that
prior is worth. A high strength gives an additive model, a low one the raw table.

Tables of any shapes are worked on together as flat arrays, because a model has many
small ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .marginal import SMOOTHING_LEVELS

Floats = NDArray[np.float64]

STRENGTHS = 2.0 ** np.arange(-2, SMOOTHING_LEVELS - 2)
DEFAULT_STRENGTH = 2
_EVIDENCE_STRENGTH = 5
_ROOT_PSEUDOCOUNT = 0.4
_EFFECT_PSEUDOCOUNT = 1.0
# The share of level 0 in every prior. Without it, the probability of an unseen cell
# would shrink by a further factor at each level.
_ROOT_SHARE = 0.01


@dataclass(frozen=True)
class Conditional:
    """A smoothed conditional table, with the settings and the fit that go with it.

    Attributes
    ----------
    probabilities : ndarray
        The child's distribution on the last axis, for each state of the parents.
    strengths : tuple of int
        A position in `STRENGTHS` for each parent.
    fit : float
        The leave-one-out log-likelihood of the counts, where counts were given.
    """

    probabilities: Floats
    strengths: tuple[int, ...]
    fit: float
    left_out: Floats
    root: Floats


class _Level:
    """Where each cell of one level lies, for all tables that reach that level."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], before: "_Level | None"):
        self.depth: int = 0 if before is None else before.depth + 1
        shapes = [shape for shape in shapes if len(shape) > self.depth]
        n = self.n_tables = len(shapes)
        n_states = np.array([shape[-1] for shape in shapes])
        if before is None:
            n_parent = n_earlier = np.ones(n, dtype=np.intp)
        else:
            n_parent = np.array([shape[before.depth] for shape in shapes])
            n_earlier = before.n_contexts[:n]
        self.n_contexts: NDArray[np.intp] = n_earlier * n_parent
        self.n_cells = self.n_contexts * n_states
        self.starts: NDArray[np.intp] = _starts(self.n_cells)

        # Work per context and then repeat, since dividing per cell is slow.
        table = np.repeat(np.arange(n), self.n_contexts)
        contexts = np.arange(len(table))
        widths = n_states[table]
        self.context = np.repeat(contexts, widths)
        if before is not None:
            local = contexts - _starts(self.n_contexts)[table]
            earlier, parent = np.divmod(local, n_parent[table])
            first_cell = _starts(widths)
            cells = np.arange(len(self.context))
            coarse = before.starts[table] + earlier * widths - first_cell
            pair = _starts(n_parent * n_states)[table] + parent * widths - first_cell
            self.coarse = coarse[self.context] + cells
            self.pair = pair[self.context] + cells

    def context_totals(self, values: Floats) -> Floats:
        """Give each cell the sum over the cells that share its parents' states."""
        return np.bincount(self.context, values)[self.context]


def _starts(lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    return lengths.cumsum() - lengths


def _sums_by_level(
    tables: Sequence[NDArray[Any]], levels: list[_Level]
) -> list[Floats]:
    """Sum the later parents out of each table, for each level."""
    sums: list[Floats] = []
    deeper = None
    for level in reversed(levels):
        first = 0 if deeper is None else deeper.n_tables
        parts = [table.ravel() for table in tables[first : level.n_tables]]
        if deeper is not None:
            parts.insert(0, np.bincount(deeper.coarse, sums[-1]))
        sums.append(np.concatenate(parts, dtype=np.float64))
        deeper = level
    return sums[::-1]


def _best_strengths(
    level: _Level, counts: Floats, others: Floats, others_total: Floats, prior: Floats
) -> NDArray[np.intp]:
    """Choose each table's strength by leave-one-out likelihood."""
    seen = np.flatnonzero(counts)
    strengths = STRENGTHS[:, None]
    fits = strengths * prior[seen]
    fits += others[seen]
    fits /= others_total[seen] + strengths
    np.log(fits, out=fits)
    fits *= counts[seen]
    by_table = np.add.reduceat(fits, np.searchsorted(seen, level.starts), axis=1)
    return (by_table + _STRENGTH_LOG_PRIOR).argmax(axis=0)


# Where the counts cannot tell strengths apart, a middling one is the safest.
_STRENGTH_LOG_PRIOR = -0.05 * (np.log2(STRENGTHS[:, None]) - 3) ** 2


def smooth_conditionals(
    numerators: Sequence[NDArray[Any]],
    strengths: Sequence[Sequence[int]] | None = None,
    counts: Sequence[NDArray[Any]] | None = None,
    unit: int = 1,
    as_evidence: Sequence[bool] | bool = False,
) -> list[Conditional]:
    """Smooth each table into the conditional distribution of its last axis.

    Parameters
    ----------
    numerators : sequence of ndarray
        The stored tables.
    strengths : sequence of sequences of int, optional
        Positions in `STRENGTHS`. By default those that fit `counts` best.
    counts : sequence of ndarray, optional
        The exact tables that the numerators stand for.
    unit : int
        The count that stands for one row.
    as_evidence : bool or sequence of bool
        Which tables have their later parents for an interaction with the first. Their
        strengths are capped, as a high one would smooth the interaction away.
    """
    if not numerators:
        return []
    order = sorted(range(len(numerators)), key=lambda i: -numerators[i].ndim)
    tables = [numerators[i] for i in order]
    shapes = [table.shape for table in tables]
    levels = [_Level(shapes, None)]
    while len(levels) < len(shapes[0]):
        levels.append(_Level(shapes, levels[-1]))
    stored = _sums_by_level(tables, levels)
    exact = stored
    if counts is not None and counts is not numerators:
        exact = _sums_by_level([counts[i] for i in order], levels)
    # What one row adds to each table's numerators.
    one_row = unit * (
        np.add.reduceat(stored[0], levels[0].starts)
        / np.add.reduceat(exact[0], levels[0].starts)
    )

    is_capped = np.broadcast_to(as_evidence, len(order))[order]
    caps = np.where(is_capped, _EVIDENCE_STRENGTH, len(STRENGTHS))
    chosen = np.zeros((len(tables), len(levels) - 1), dtype=np.intp)
    results: list[Any] = [None] * len(tables)
    for level, cells, observed in zip(levels, stored, exact, strict=True):
        n = level.n_tables
        totals = level.context_totals(cells)
        if level.depth == 0:
            prior = own_prior = np.repeat(1 / level.n_cells, level.n_cells)
            strength = _ROOT_PSEUDOCOUNT / prior
        else:
            root = root[level.coarse]
            previous = estimate[level.coarse]
            effect = (np.bincount(level.pair, cells) + _EFFECT_PSEUDOCOUNT) / (
                np.bincount(level.pair, totals * previous) + _EFFECT_PSEUDOCOUNT
            )
            prior = previous * effect[level.pair]
            prior *= (1 - _ROOT_SHARE) / level.context_totals(prior)
            if counts is not None:
                own_prior = prior * ((left_out / estimate)[level.coarse] if level.depth > 1 else 1)
                own_prior += _ROOT_SHARE * root
            prior += _ROOT_SHARE * root
        if counts is not None:
            own = np.minimum(cells, np.repeat(one_row[:n], level.n_cells))
            others, others_total = cells - own, totals - own
        if level.depth > 0:
            if strengths is None:
                codes = _best_strengths(
                    level, observed / unit, others, others_total, own_prior
                )
                if level.depth > 1:
                    codes = np.minimum(codes, caps[:n])
            else:
                codes = np.array([strengths[i][level.depth - 1] for i in order[:n]])
            chosen[:n, level.depth - 1] = codes
            strength = np.repeat(STRENGTHS[codes], level.n_cells)
        estimate = (cells + strength * prior) / (totals + strength)
        if level.depth == 0:
            root = estimate
        fits = np.zeros(n)
        left_out = estimate
        if counts is not None:
            left_out = (others + strength * own_prior) / (others_total + strength)
            fits = np.add.reduceat(observed * np.log(left_out), level.starts) / unit

        first = levels[level.depth + 1].n_tables if level is not levels[-1] else 0
        for at in range(first, n):
            start = level.starts[at]
            results[order[at]] = Conditional(
                estimate[start : start + tables[at].size].reshape(shapes[at]),
                tuple(chosen[at, : level.depth].tolist()),
                float(fits[at]),
                left_out[start : start + tables[at].size].reshape(shapes[at]),
                root[start : start + shapes[at][-1]],
            )
    return results
