"""Rank the candidate parents of many families by their main effect on the residuals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from ...rows import group_sums, in_batches
from ..smoothing import Conditional
from .criteria import Floats
from .workspace import Workspace


class Screen:
    """Scores the variables earlier in a fixed order as further parents of families."""

    def __init__(self, workspace: Workspace, order: Sequence[int]) -> None:
        self._workspace = workspace
        self._rank = np.argsort(order)
        self._columns = workspace.indicators(order)
        # How many indicators come before each variable's own.
        self._n_earlier = np.searchsorted(
            self._rank[self._columns.variables], self._rank
        )

    def scores(
        self, children: Sequence[int], conditionals: Mapping[int, Conditional]
    ) -> Iterator[tuple[int, Floats]]:
        """Yield each child with the nats that each variable may gain as its parent.

        The figure is half the statistic of a score test, less its mean by chance.
        Children come in the screen's order, and have two states or more.
        """
        entries = [
            conditionals[c].root.size * self._n_earlier[c] + len(self._rank)
            for c in children
        ]
        for batch in in_batches(children, entries):
            scores = self._batch_scores(batch, conditionals)
            scores[self._rank >= self._rank[batch, None]] = -np.inf
            yield from zip(batch, scores, strict=True)

    def _batch_scores(
        self, children: Sequence[int], conditionals: Mapping[int, Conditional]
    ) -> Floats:
        work = self._workspace
        n_columns = int(self._n_earlier[children[-1]])
        families = [work.graph.family(child) for child in children]
        counts = work.extensions.count(families, self._columns, n_columns)[1].astype(
            np.float32
        )

        # One row for each watched state of each child, with an entry for each cell.
        residuals, owners, firsts, first = [], [], [], 0
        for at, child in enumerate(children):
            probabilities = conditionals[child].probabilities
            states = np.arange(probabilities.shape[-1])
            for state in work.watched_states(child).tolist():
                residuals.append(
                    ((states == state) - probabilities[..., state, None]).ravel()
                )
                owners.append(at)
                firsts.append(first)
            first += probabilities.size
        lengths = np.array([len(residual) for residual in residuals])
        starts = np.concatenate([[0], lengths.cumsum()])
        cells = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
        residual = np.concatenate(residuals, dtype=np.float32)
        variance = np.abs(residual) * (1 - np.abs(residual))
        excess, spread = (
            csr_array((values / work.rows.unit, cells, starts), (len(owners), first))
            @ counts
            for values in (residual, variance)
        )

        share = spread[:, 1:] / (spread[:, :1] + 1e-9)
        centred = excess[:, 1:] - excess[:, :1] * share
        variances = spread[:, 1:] * np.abs(1 - share)
        statistics = (centred**2 - variances) / (2 * variances + 2)
        by_child = group_sums(statistics, np.array(owners), len(children))
        variables = self._columns.variables[:n_columns]
        return group_sums(by_child.T, variables, len(work.graph)).T
