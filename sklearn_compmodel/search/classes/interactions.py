"""Find where a classifier's residuals show an interaction that it lacks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...counting import (
    CellNumbering,
    Indicators,
    Rows,
    Variables,
    group_sums,
    summing_matrix,
)
from ..workspace import WATCHED_STATES, Workspace, in_batches
from .sums import Floats, Logits, residual_moments

_CELL_PRECISION = 0.5


class Interactions:
    """Scores some features as further parents of the families that hold the target."""

    def __init__(
        self,
        workspace: Workspace,
        rows: Rows,
        features: Sequence[int],
        is_faint: NDArray[np.bool_],
    ) -> None:
        self._graph, self._rows, self._n_features = workspace.graph, rows, len(features)
        states = [workspace.ranked_states[v][:WATCHED_STATES] for v in features]
        self._owners = np.repeat(np.arange(len(states)), [len(s) for s in states])
        self._is_faint = is_faint[self._owners]
        self._columns = Indicators(
            np.take(features, self._owners), np.concatenate(states)
        )

    def gains(self, logits: Logits, families: Sequence[Variables]) -> Floats:
        """Return (families x features) nats of evidence for splitting one by the other.

        Each is the log Bayes factor of a Gaussian effect in every cell of the split.
        """
        width = 2 * len(self._columns)
        entries = [self._graph.n_cells(family) * width for family in families]
        by_state = np.vstack(
            [self._by_state(logits, batch) for batch in in_batches(families, entries)]
        )
        return group_sums(by_state.T, self._owners, self._n_features).T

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
