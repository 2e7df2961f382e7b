"""The gain of adding any parent to a family, or removing one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..._typing import Floats
from ...rows import (
    WATCHED_STATES,
    CountTable,
    Indicators,
    Variables,
    count_tables,
    in_batches,
)
from .workspace import Workspace

# So many counts are scored at a time, which keeps the work in the processor's cache.
_SCORED_ENTRIES = 2**19


class Appraiser:
    """Counts families against every other variable, and scores the results."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        sizes = workspace.graph.sizes
        # A variable with many states would swell the indicator matrix.
        self._is_large = sizes > WATCHED_STATES
        small = np.flatnonzero(~self._is_large & (sizes > 1))
        self._small = small[np.argsort(-sizes[small], kind="stable")]
        # Columns go by rank of state, and then by variable, largest first. So each
        # run of columns belongs to the first few variables, and slices add them up.
        watched = workspace.states.watched[self._small].T
        ranks, places = (watched >= 0).nonzero()
        self._runs = np.bincount(ranks).tolist()
        self._columns = Indicators(self._small[places], watched[ranks, places])

    def appraise(
        self, families: Sequence[Variables], may_grow: Sequence[bool] | bool = True
    ) -> tuple[list[CountTable], Floats]:
        """Return the families' tables, and (families x variables) gains.

        A gain is that of making the variable a parent or, if it is one, of unmaking
        it. It leaves the link's cost aside, and is minus infinity where the limits
        rule the move out.
        """
        work = self._workspace
        graph, criterion = work.graph, work.criterion
        allowed = graph.admissible(families, work.max_cells)
        allowed &= np.reshape(may_grow, (-1, 1))
        scores = np.full(allowed.shape, -np.inf)
        extends = (allowed & ~self._is_large).any(axis=1)
        closed = np.flatnonzero(~extends).tolist()
        counted = dict(
            zip(
                closed,
                work.extensions.tables([families[at] for at in closed]),
                strict=True,
            )
        )
        growing = np.flatnonzero(extends).tolist()
        # Small tables that are neighbours are counted together.
        growing.sort(key=lambda at: graph.n_cells(families[at]))
        entries = [graph.n_cells(families[at]) * len(self._columns) for at in growing]
        for batch in in_batches(growing, entries):
            found, by_variable = self._extend([families[at] for at in batch])
            scores[np.ix_(np.array(batch), self._small)] = by_variable
            counted.update(zip(batch, found, strict=True))
        tables = [counted[at] for at in range(len(families))]

        large = np.argwhere(allowed & self._is_large).tolist()
        entries = [tables[at].size * graph.sizes[other] for at, other in large]
        for pairs in in_batches(large, entries):
            grown = [(other, *families[at]) for at, other in pairs]
            scores[tuple(np.transpose(pairs))] = criterion.table_scores(
                count_tables(work.rows, grown)
            )
        scores[~allowed] = -np.inf

        reduced = [t.sum(axis) for t in tables for axis in range(t.ndim - 1)]
        current = criterion.table_scores(tables + reduced)
        rows = [at for at, family in enumerate(families) for _ in family[:-1]]
        parents = [parent for family in families for parent in family[:-1]]
        scores[rows, parents] = current[len(tables) :]
        return tables, scores - current[: len(tables), None]

    def _extend(self, families: Sequence[Variables]) -> tuple[list[CountTable], Floats]:
        """Return the families' tables, and their scores with each small variable."""
        work = self._workspace
        tables, counts = work.extensions.count(
            families, self._columns, len(self._columns)
        )
        scores, start = [], 0
        entries = [table.size * counts.shape[1] for table in tables]
        for batch in in_batches(tables, entries, _SCORED_ENTRIES):
            part = counts[start : start + sum(table.size for table in batch)]
            scores.append(self._scores(part, [table.shape for table in batch]))
            start += len(part)
        return tables, np.vstack(scores)

    def _scores(self, counts: NDArray, shapes: Sequence[tuple[int, ...]]) -> Floats:
        rest = counts[:, :1] - self._by_variable(counts[:, 1:])
        of_rest, scores = self._workspace.criterion.family_scores(
            [rest, counts], shapes
        )
        return of_rest + self._by_variable(scores[:, 1:])

    def _by_variable(self, by_column: NDArray) -> NDArray:
        start = len(self._small)
        sums = by_column[:, :start].copy()
        for n in self._runs[1:]:
            sums[:, :n] += by_column[:, start : start + n]
            start += n
        return sums
