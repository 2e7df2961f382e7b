"""Find where a classifier's residuals show an interaction that it lacks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...rows import (
    WATCHED_STATES,
    CellNumbering,
    Indicators,
    Rows,
    Variables,
    group_sums,
    summing_matrix,
)
from ..structure.moves import Ancestry, Move
from ..structure.workspace import Workspace, in_batches
from .sums import Floats, Logits, residual_moments

_CELL_PRECISION = 0.5
_LINK_COST = 3.0
# The better feature of a pair is usually the better parent, but not a switch that
# tells nothing on its own.
_WORTH_OF_A_LESSER_PARENT = 0.5
_CELLS_PER_ROW = 2
_FEWEST_CELLS, _MOST_CELLS = 2**8, 2**16


def stand_out(gains: Floats, n_tried: float) -> NDArray[np.bool_]:
    """Mark the gains that chance is unlikely to have given, out of so many tries.

    The more of them there are, the lower the bar, as in Benjamini and Hochberg's rule.
    """
    ranked = np.sort(gains)[::-1]
    clear = ranked[ranked > np.log(n_tried / np.arange(1, len(gains) + 1))]
    return gains >= clear.min(initial=np.inf)


class Interactions:
    """Scores some features as further parents of the families that hold the target."""

    def __init__(
        self,
        workspace: Workspace,
        rows: Rows,
        features: Sequence[int],
        is_faint: NDArray[np.bool_],
    ) -> None:
        self._graph, self._rows, self._features = workspace.graph, rows, list(features)
        n_cells = _CELLS_PER_ROW * workspace.n_rows
        self._max_cells = min(max(n_cells, _FEWEST_CELLS), _MOST_CELLS)
        states = [workspace.ranked_states[v][:WATCHED_STATES] for v in features]
        self._owners = np.repeat(np.arange(len(states)), [len(s) for s in states])
        self._is_faint = is_faint[self._owners]
        self._columns = Indicators(
            np.take(features, self._owners), np.concatenate(states)
        )

    def links(
        self, logits: Logits, families: Sequence[Variables], is_faint: NDArray[np.bool_]
    ) -> dict[int, tuple[Variables, float]]:
        """Return grown families and their gains, by their place among the features.

        `families` and `is_faint` have an entry for each feature, best first.
        """
        features, graph = self._features, self._graph.with_families(families)
        ancestry = Ancestry(graph)
        allowed = np.array([graph.may_join(f, self._max_cells) for f in families])
        allowed = (allowed & ~ancestry.descendants(features))[:, features]
        ranks = np.flatnonzero(allowed.any(axis=1))
        if not len(ranks):
            return {}
        gains = np.zeros(allowed.shape)
        gains[ranks] = self._gains(logits, [families[r] for r in ranks.tolist()])
        gains *= allowed * np.where(np.tri(len(gains)), 1, _WORTH_OF_A_LESSER_PARENT)
        # A gain adds up all states of the new parent, though the rest imply the last.
        # That is too generous for the many pairs of features that may both be noise.
        sober = gains * (1 - np.outer(is_faint, is_faint) / graph.sizes[features])
        best = sober.max(axis=1)
        bar = best[stand_out(best, allowed.sum() / 2)].min(initial=np.inf)
        paying = np.argwhere((sober >= bar) & (gains > _LINK_COST))
        links: dict[int, tuple[Variables, float]] = {}
        best_first = np.argsort(-gains[tuple(paying.T)], kind="stable")
        for rank, other in paying[best_first].tolist():
            move = Move(
                float(gains[rank, other]), "add", features[other], features[rank]
            )
            if rank not in links and ancestry.allows(move):
                ancestry.record(move)
                links[rank] = (*families[rank][:-1], move.other, move.child), move.gain
        return links

    def _gains(self, logits: Logits, families: Sequence[Variables]) -> Floats:
        """Return (families x features) nats of evidence for splitting one by the other.

        Each is the log Bayes factor of a Gaussian effect in every cell of the split.
        """
        width = 2 * len(self._columns)
        entries = [self._graph.n_cells(family) * width for family in families]
        by_state = np.vstack(
            [self._by_state(logits, batch) for batch in in_batches(families, entries)]
        )
        return group_sums(by_state.T, self._owners, len(self._features)).T

    def _by_state(self, logits: Logits, families: Sequence[Variables]) -> Floats:
        target = len(self._graph) - 1
        scopes = [tuple(v for v in family if v != target) for family in families]
        numbering = CellNumbering(scopes, self._rows.sizes)
        moments = residual_moments(self._rows, logits, numbering, self._columns)
        n_classes = moments.shape[1]
        n_cells = np.diff(numbering.offsets) * n_classes
        table = np.repeat(np.arange(len(families)), n_cells)
        moments = moments.reshape(len(table), 2, -1)
        seen = np.flatnonzero(moments[:, 1, 0])
        sums, squares = (moments[seen, k].astype(np.float32) for k in (0, 1))
        # What the unsplit cell's own total explains is no interaction.
        share = squares[:, 1:] / squares[:, :1]
        excess = sums[:, 1:] - sums[:, :1] * share
        spread = squares[:, 1:] * (1 - share)
        # Nor is the effect of a faint feature, which may rank high by luck alone.
        by_class = summing_matrix(
            table[seen] * n_classes + seen % n_classes,
            len(families) * n_classes,
            np.float32,
        )
        excess -= (
            self._is_faint
            * spread
            * (by_class.T @ ((by_class @ excess) / (by_class @ spread + 1e-6)))
        )
        spread += _CELL_PRECISION
        evidence = excess**2 / spread - np.log(spread / _CELL_PRECISION)
        return group_sums(evidence, table[seen], len(families)) / 2
