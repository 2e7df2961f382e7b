"""Rank every candidate parent of many families at once, from their residuals.

The statistic is a score test for the candidate's main effect. It takes two matrix
products however large the families' tables are.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..counting import group_sums, sum_against_indicators
from ..tables import Conditional
from .workspace import Workspace

# Residuals are whole multiples of 1 / _SCALE, so that their sums are exact.
_SCALE = 2**10
_ROUND_ENTRIES = 2**21


class Screen:
    """Scores the variables of a fixed order as further parents of families."""

    def __init__(self, workspace: Workspace, order: Sequence[int]) -> None:
        self._workspace = workspace
        self._order = np.array(order)
        self._columns = workspace.indicators(order)
        self._rank = np.argsort(self._order)
        self._column_ranks = self._rank[self._columns.variables]

    def scores(
        self,
        children: Sequence[int],
        conditionals: Mapping[int, Conditional],
        earlier_only: bool,
    ) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """Yield each child with the nats that each variable may gain as its parent.

        Children come in the screen's order and have two states or more.
        """
        widest = max(len(self._workspace.watched_states(child)) for child in children)
        step = max(1, _ROUND_ENTRIES // (len(self._columns) * widest))
        for start in range(0, len(children), step):
            batch = children[start : start + step]
            last = self._rank[batch[-1]] if earlier_only else len(self._order)
            n_columns = int(np.searchsorted(self._column_ranks, last))
            scores = self._batch_scores(batch, conditionals, n_columns)
            for child, row in zip(batch, scores, strict=True):
                if earlier_only:
                    row[self._order[self._rank[child] :]] = -np.inf
                yield child, row

    def _batch_scores(
        self,
        children: Sequence[int],
        conditionals: Mapping[int, Conditional],
        n_columns: int,
    ) -> NDArray[np.float64]:
        work = self._workspace
        tables, owners, residuals = [], [], []
        for at, child in enumerate(children):
            probabilities = conditionals[child].probabilities
            states = np.arange(probabilities.shape[-1])
            for state in work.watched_states(child):
                tables.append(work.graph.family(child))
                owners.append(at)
                residuals.append(
                    ((states == state) - probabilities[..., state, None]).ravel()
                )
        residual = np.concatenate(residuals)
        variance = np.abs(residual) * (1 - np.abs(residual))
        values = np.stack([np.rint(residual * _SCALE), np.ceil(variance * _SCALE)])
        sums = sum_against_indicators(
            work.rows, tables, values.astype(np.float32), self._columns, n_columns
        )
        sums /= _SCALE * work.rows.unit
        excess, spread = sums[:, :, 1:]
        share = spread / sums[1, :, :1]
        excess -= sums[0, :, :1] * share
        statistics = excess**2 / (2 * spread * (1 - share) + 2)
        by_child = group_sums(statistics, np.array(owners), len(children))
        variables = self._columns.variables[:n_columns]
        return group_sums(by_child.T, variables, len(work.graph)).T
