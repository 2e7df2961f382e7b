"""Smoothing, as the file format fixes it: from numerators to conditionals.

A table's last axis is its child, and the others are its parents in order of
importance. Level 0 estimates the child alone, and level l conditions on l parents.
The prior of a level is the level before it times the new parent's main effect, and a
*strength* says how many observations that prior is worth. A high strength gives an
additive model, a low one the raw table.

Saved models mean what this file says, so none of its numbers may ever change. Tables
are worked on together as flat arrays, because a model has many small ones.
"""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from .marginal import SMOOTHING_LEVELS

Positions = NDArray[np.intp]

STRENGTHS: NDArray[Any] = 2.0 ** np.arange(-2, SMOOTHING_LEVELS - 2)
DEFAULT_STRENGTH = 2
ROOT_PSEUDOCOUNT = 0.4
_EFFECT_PSEUDOCOUNT = 1.0
# The share of the unconditional estimate in every prior. Without it, the probability
# of an unseen cell would shrink by a further factor at each level.
_ROOT_SHARE = 0.01


class Prior(NamedTuple):
    """For each cell of a level: the two parts of its prior, and its context's total.

    `support` is the count behind the main effect in the part that is `inherited`.
    """

    inherited: Floats
    floor: Floats
    totals: Floats
    support: Floats

    def blend(self, cells: Floats, strengths: Floats) -> Floats:
        """Return the probabilities of the cells."""
        prior = self.inherited + self.floor
        return (cells + strengths * prior) / (self.totals + strengths)


class Level:
    """Where each cell lies, in tables whose last axes are a new parent and a child."""

    def __init__(self, shapes: Sequence[tuple[int, ...]]) -> None:
        n_earlier, n_parent, n_states = np.array(
            [(prod(shape[:-2]), prod(shape[-2:-1]), shape[-1]) for shape in shapes]
        ).T
        n_contexts = n_earlier * n_parent
        self.n_tables = len(shapes)
        self.n_cells = n_contexts * n_states
        self.starts = _starts(self.n_cells)

        # Work per context and then spread, since dividing per cell is slow.
        table = np.arange(len(shapes)).repeat(n_contexts)
        contexts = np.arange(len(table))
        widths = n_states[table]
        earlier, parent = np.divmod(
            contexts - _starts(n_contexts)[table], n_parent[table]
        )
        self._context = contexts.repeat(widths)
        first, cells = _starts(widths), np.arange(len(self._context))
        coarse = _starts(n_earlier * n_states)[table] + earlier * widths
        pair = _starts(n_parent * n_states)[table] + parent * widths
        # Each cell's place without the new parent, and without the earlier ones.
        self.coarse = (coarse - first).take(self._context) + cells
        self._pair = (pair - first).take(self._context) + cells

    def totals(self, values: Floats) -> Floats:
        """Return, for each cell, the sum over the states of its child."""
        return np.asarray(np.bincount(self._context, values), float).take(self._context)

    def root(self, cells: Floats) -> Floats:
        """Estimate children that have no parents."""
        return (cells + ROOT_PSEUDOCOUNT) / self.totals(cells + ROOT_PSEUDOCOUNT)

    def prior(self, cells: Floats, before: Floats, root: Floats) -> Prior:
        """Return the prior, given each cell's estimates at the last level and at 0."""
        totals = self.totals(cells)
        seen = np.bincount(self._pair, cells) + _EFFECT_PSEUDOCOUNT
        expected = np.bincount(self._pair, totals * before) + _EFFECT_PSEUDOCOUNT
        inherited = before * (seen / expected).take(self._pair)
        inherited *= (1 - _ROOT_SHARE) / self.totals(inherited)
        return Prior(inherited, _ROOT_SHARE * root, totals, seen.take(self._pair))


class Levels:
    """The levels of some tables.

    They are put in `order`, deepest first, so that a level's tables are the first few.
    """

    def __init__(self, shapes: Sequence[tuple[int, ...]]) -> None:
        self.order = sorted(range(len(shapes)), key=lambda at: -len(shapes[at]))
        shapes = [shapes[at] for at in self.order]
        self.levels = [
            Level([(*shape[:depth], shape[-1]) for shape in shapes if shape[depth:]])
            for depth in range(len(shapes[0]))
        ]

    def sums(self, tables: Sequence[NDArray[Any]]) -> list[Floats]:
        """Return the cells of each level, with the later parents summed out."""
        sums: list[Floats] = []
        summed: NDArray[Any] = np.empty(0)
        for depth in reversed(range(len(self.levels))):
            sums.append(flat([summed, *(tables[at] for at, _ in self.ending(depth))]))
            summed = np.bincount(self.levels[depth].coarse, sums[-1])
        return sums[::-1]

    def ending(self, depth: int) -> Iterable[tuple[int, int]]:
        """Pair each table that has so many parents with its first cell in the level."""
        deeper = self.levels[depth + 1 : depth + 2]
        first = deeper[0].n_tables if deeper else 0
        starts = self.levels[depth].starts[first:].tolist()
        return zip(self.order[first:], starts, strict=False)


def conditionals(
    tables: Sequence[NDArray[Any]], strengths: Sequence[Sequence[int]]
) -> list[Floats]:
    """Smooth tables, given a position in `STRENGTHS` for each parent of each."""
    if not tables:
        return []
    layout = Levels([table.shape for table in tables])
    results = {}
    for depth, cells in enumerate(layout.sums(tables)):
        level = layout.levels[depth]
        if depth == 0:
            estimate = root = level.root(cells)
        else:
            root = root[level.coarse]
            codes = [strengths[at][depth - 1] for at in layout.order[: level.n_tables]]
            prior = level.prior(cells, estimate[level.coarse], root)
            estimate = prior.blend(cells, STRENGTHS[codes].repeat(level.n_cells))
        for at, start in layout.ending(depth):
            results[at] = estimate[start : start + tables[at].size]
    return [results[at].reshape(table.shape) for at, table in enumerate(tables)]


def flat(tables: Iterable[NDArray[Any]]) -> Floats:
    """Return the cells of tables, one table after another."""
    return np.concatenate(list(tables), axis=None, dtype=np.float64)


def _starts(lengths: Positions) -> Positions:
    return lengths.cumsum() - lengths
