"""Rank the candidate parents of many families by their main effect on the residuals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csc_array

from ..._typing import Floats
from ...rows import group_sums, in_batches
from ...tables.levels import flat
from ..smoothing import Conditional
from .criteria import layout_of
from .workspace import Workspace


class Screen:
    """Scores the variables earlier in a fixed order as further parents of families."""

    def __init__(self, workspace: Workspace, order: Sequence[int]) -> None:
        self._workspace = workspace
        self._rank = np.argsort(order)
        self._columns = workspace.states.indicators(order)
        # How many indicators come before each variable's own.
        self._n_earlier = np.searchsorted(
            self._rank[self._columns.variables], self._rank
        )

    def scores(
        self, children: Sequence[int], conditionals: Mapping[int, Conditional]
    ) -> Iterator[tuple[Sequence[int], Floats]]:
        """Yield batches of children, with what each variable may gain as their parent.

        That is half the statistic of a score test, less its mean by chance, in nats.
        Children come in the screen's order, and have two states or more.
        """
        n_cells = np.array([conditionals[child].root.size for child in children])
        entries = n_cells * self._n_earlier[children] + len(self._rank)
        for batch in in_batches(children, entries):
            tables = [conditionals[child].probabilities for child in batch]
            scores = self._batch_scores(batch, tables)
            scores[self._rank >= self._rank[batch, None]] = -np.inf
            yield batch, scores

    def _batch_scores(
        self, children: Sequence[int], tables: Sequence[Floats]
    ) -> Floats:
        work = self._workspace
        n_columns = int(self._n_earlier[children[-1]])
        families = [work.graph.family(child) for child in children]
        counts = work.extensions.count(families, self._columns, n_columns)[1]

        # The sums have a row for each watched state of each child.
        watched = work.states.watched[children]
        owners = (watched >= 0).nonzero()[0]
        widths, family, context = layout_of([table.shape for table in tables])
        n_watched = np.bincount(owners)
        contexts, columns = (watched[family] >= 0).nonzero()
        cells = (widths.cumsum() - widths)[contexts] + watched[
            family[contexts], columns
        ]
        targets = (n_watched.cumsum() - n_watched)[family[contexts]] + columns
        starts = np.append(0, n_watched[family].cumsum())
        chances = flat(tables)[cells].astype(np.float32)
        totals = group_sums(counts, context, len(family)).astype(np.float32)
        expected, spread = (
            csc_array((values, targets, starts), (len(owners), len(family))) @ totals
            for values in (chances, chances * (1 - chances))
        )
        excess = group_sums(counts[cells], targets, len(owners)) - expected
        if work.rows.unit != 1:
            excess, spread = excess / work.rows.unit, spread / work.rows.unit

        share = spread[:, 1:] / (spread[:, :1] + 1e-9)
        centred = excess[:, 1:] - excess[:, :1] * share
        variances = spread[:, 1:] * np.abs(1 - share)
        # A row is added to each variance, or a few rare rows would look like a link.
        statistics = (centred**2 - variances) / (2 * variances + 2)
        by_child = group_sums(statistics, owners, len(children))
        variables = self._columns.variables[:n_columns]
        return group_sums(by_child.T, variables, len(work.graph)).T
