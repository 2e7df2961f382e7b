"""One step of smoothing: from the estimate with a parent fewer to the next.

The prior of a level is the level before it times the new parent's main effect, and a
*strength* says how many observations that prior is worth. A high strength gives an
additive model, a low one the raw table.

Tables of any shapes are worked on together as flat arrays, because a model has many
small ones.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .marginal import SMOOTHING_LEVELS

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

STRENGTHS = 2.0 ** np.arange(-2, SMOOTHING_LEVELS - 2)
DEFAULT_STRENGTH = 2
_ROOT_PSEUDOCOUNT = 0.4
_EFFECT_PSEUDOCOUNT = 1.0
# The share of the unconditional estimate in every prior. Without it, the probability
# of an unseen cell would shrink by a further factor at each level.
_ROOT_SHARE = 0.01
# Where the counts cannot tell strengths apart, a middling one is the safest.
_STRENGTH_LOG_PRIOR = -0.05 * (np.log2(STRENGTHS[:, None]) - 3) ** 2


class Estimate(NamedTuple):
    """Probabilities of a child given its parents, for each cell.

    `left_out` is what they would be without one of the cell's own rows, and `root`
    what they would be without any parents.
    """

    probabilities: Floats
    left_out: Floats
    root: Floats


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
        state = np.arange(len(self._context)) - _starts(widths)[self._context]
        coarse = _starts(n_earlier * n_states)[table] + earlier * widths
        pair = _starts(n_parent * n_states)[table] + parent * widths
        # Each cell's place without the new parent, and without the earlier ones.
        self.coarse = coarse[self._context] + state
        self._pair = pair[self._context] + state

    def _context_totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._context, values), float).take(self._context)

    def root_estimate(
        self, cells: Floats, own: Floats | float
    ) -> tuple[Estimate, Floats]:
        """Estimate children that have no parents. Also return the left-out values."""
        padded = cells + _ROOT_PSEUDOCOUNT
        totals = self._context_totals(padded)
        root = padded / totals
        # Later levels treat the root as known: a row weighs on it alike in all cells.
        return Estimate(root, root, root), (padded - own) / (totals - own)

    def estimate(
        self,
        cells: Floats,
        before: Estimate,
        strengths: Positions | None,
        rows: Floats | None = None,
        own: Floats | float = 0.0,
    ) -> tuple[Estimate, Positions]:
        """Condition on the new parent, and return the strengths used.

        `rows` are the exact counts that the `cells` stand for, and `own` is what one
        of them adds to its cell. They give the left-out values and, unless
        `strengths` are given, choose the best ones.
        """
        totals = self._context_totals(cells)
        root, prior = before.root[self.coarse], before.probabilities[self.coarse]
        seen = np.bincount(self._pair, cells) + _EFFECT_PSEUDOCOUNT
        expected = np.bincount(self._pair, totals * prior) + _EFFECT_PSEUDOCOUNT
        prior *= (seen / expected)[self._pair]
        prior *= (1 - _ROOT_SHARE) / self._context_totals(prior)
        floor = _ROOT_SHARE * root
        if rows is not None:
            shrunk = own / seen[self._pair]
            own_prior = (before.left_out / before.probabilities)[self.coarse]
            own_prior *= prior * (1 - shrunk) / (1 - prior * shrunk)
            own_prior += floor
            others, others_total = cells - own, totals - own
            if strengths is None:
                strengths = self._best_strengths(rows, others, others_total, own_prior)
        strength = STRENGTHS[strengths].repeat(self.n_cells)
        left_out = probabilities = (cells + strength * (prior + floor)) / (
            totals + strength
        )
        if rows is not None:
            left_out = (others + strength * own_prior) / (others_total + strength)
        return Estimate(probabilities, left_out, root), np.asarray(strengths)

    def _best_strengths(self, rows: Floats, *terms: Floats) -> Positions:
        """Choose each table's strength by leave-one-out likelihood."""
        seen = np.flatnonzero(rows)
        others, others_total, prior = (t[seen].astype(np.float32) for t in terms)
        strengths = STRENGTHS[:, None].astype(np.float32)
        fits = strengths * prior
        fits += others
        fits /= others_total + strengths
        np.log(fits, out=fits)
        fits *= rows[seen].astype(np.float32)
        by_table = np.add.reduceat(fits, seen.searchsorted(self.starts), axis=1)
        return (by_table + _STRENGTH_LOG_PRIOR).argmax(axis=0)

    def fits(self, rows: Floats, left_out: Floats) -> Floats:
        """Return each table's leave-one-out log-likelihood."""
        return np.add.reduceat(rows * np.log(left_out), self.starts)


def _starts(lengths: Positions) -> Positions:
    return lengths.cumsum() - lengths
