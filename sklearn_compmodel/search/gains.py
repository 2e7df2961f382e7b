"""The cached gain of adding any parent to any family, or removing one."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..counting import count_extensions, count_tables, group_sums
from .workspace import WATCHED_STATES, Workspace, in_batches


class Gains:
    """`matrix[child, other]` is the gain of making `other` a parent, or unmaking it.

    Moves that the limits rule out have a gain of minus infinity.
    """

    def __init__(self, workspace: Workspace, max_cells: int) -> None:
        self._workspace = workspace
        self._max_cells = max_cells
        sizes = workspace.graph.sizes
        self.matrix = np.full((len(sizes), len(sizes)), -np.inf)
        # A variable with many states would swell the indicator matrix.
        self._is_large = sizes > WATCHED_STATES
        self._columns = workspace.indicators(np.flatnonzero(~self._is_large).tolist())
        self._commonest = np.array([states[0] for states in workspace.ranked_states])

    def refresh(self, children: Sequence[int]) -> None:
        """Recount the families that have changed."""
        work = self._workspace
        graph, criterion = work.graph, work.criterion
        scores = np.full((len(children), len(graph)), -np.inf)
        allowed = np.array(
            [
                graph.admissible(graph.family(child), self._max_cells)
                for child in children
            ]
        )
        growing = np.flatnonzero((allowed & ~self._is_large).any(axis=1))
        for batch in self._batches([(at, children[at]) for at in growing]):
            scores[[at for at, _ in batch]] = self._extension_scores(
                [child for _, child in batch]
            )
        for batch in self._batches_of_large(children, allowed):
            families = [
                (*graph.parents[children[at]], other, children[at])
                for at, other in batch
            ]
            scores[tuple(zip(*batch, strict=True))] = criterion.table_scores(
                count_tables(work.rows, families)
            )
        scores[~allowed] = -np.inf
        scores -= criterion.link_cost

        tables = [work.ledger.entries[child].counts for child in children]
        links = [
            (at, parent)
            for at, child in enumerate(children)
            for parent in graph.parents[child]
        ]
        reduced = [
            table.sum(axis) for table in tables for axis in range(table.ndim - 1)
        ]
        current, without = np.split(
            criterion.table_scores(tables + reduced), [len(tables)]
        )
        if links:
            scores[tuple(zip(*links, strict=True))] = without + criterion.link_cost
        self.matrix[children] = scores - current[:, None]

    def _extension_scores(self, children: list[int]) -> np.ndarray:
        work = self._workspace
        entries = [work.ledger.entries[child] for child in children]
        families = [entry.family for entry in entries]
        watched = count_extensions(work.rows, families, self._columns, self._commonest)
        n, owners = len(work.graph), self._columns.variables
        totals = np.concatenate([entry.counts.ravel() for entry in entries])
        commonest = totals[:, None] - group_sums(watched.T, owners, n).T
        shapes = [entry.counts.shape for entry in entries]
        scores = work.criterion.family_scores(np.hstack([watched, commonest]), shapes)
        return group_sums(scores.T, np.concatenate([owners, np.arange(n)]), n).T

    def _batches(self, items: list[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
        width = len(self._columns) + len(self.matrix)
        entries = self._workspace.ledger.entries
        return in_batches(items, [entries[child].counts.size * width for _, child in items])

    def _batches_of_large(
        self, children: Sequence[int], allowed: np.ndarray
    ) -> Iterator[list[tuple[int, int]]]:
        items = list(map(tuple, np.argwhere(allowed & self._is_large).tolist()))
        entries, sizes = self._workspace.ledger.entries, self._workspace.graph.sizes
        return in_batches(
            items,
            [entries[children[at]].counts.size * sizes[other] for at, other in items],
        )
