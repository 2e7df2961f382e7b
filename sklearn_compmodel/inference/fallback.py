"""What stands in for the exact sum where a row's gaps are too costly.

Each table of the cover loses the row's gaps by summing, and the smaller tables are
composed. The result is a distribution over the row's other cells, at a cost that is
at most the size of the tables.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .arrays import (
    Codes,
    Floats,
    Indices,
    Mask,
    batches,
    group_by_shape,
    log,
    log_sum,
    padded,
    spread_cells,
    starts_of,
)
from .conditionals import Table, uniform_tables, with_new_axes
from .gaps import GapGraph, touched_tables
from .stack import Stack

_BATCH_CELLS = 2**20
_TINY = np.finfo(np.float64).tiny


class Fallback:
    """The composition of tables from which each row's gaps have been summed out."""

    def __init__(self, tables: Sequence[Table], sizes: Indices) -> None:
        # A composition is its tables, each divided by its marginal on what came before.
        parts: list[tuple[Table, int, int]] = []
        for source, ((variables, table), new) in enumerate(with_new_axes(tables)):
            shared = tuple(v for axis, v in enumerate(variables) if axis not in new)
            if new:
                parts.append(((variables, table), source, 1))
            if new and shared:
                divisor = np.maximum(table.sum(axis=new), _TINY)
                parts.append(((shared, divisor), source, -1))
        parts += [(table, len(tables), 1) for table in uniform_tables(tables, sizes)]
        stacked, sources, signs = zip(*parts, strict=True)
        self._stack = Stack(stacked, len(sizes))
        self._sources, self._signs = np.array(sources), np.array(signs)
        self._sizes = sizes

    def _views(self, graph: GapGraph) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Yield factors of one shape, their nodes, and their cells, factors last."""
        links = graph.strides
        nodes = padded(links.indices, links.indptr, -1)
        strides = padded(links.data, links.indptr, 0)
        order, groups = group_by_shape(np.append(graph.sizes, 1)[nodes])
        for run, shape in groups:
            n_cells = np.full(run.stop - run.start, np.prod(shape))
            for batch in batches(n_cells, _BATCH_CELLS):
                factors = order[run][batch]
                cells = spread_cells(graph.offsets[factors], strides[:, factors], shape)
                values = self._stack.values.take(cells).reshape(*shape, -1)
                yield factors, nodes[: len(shape), factors], values

    def log_terms(self, codes: Codes, gaps: Mask, n_terms: int) -> Floats:
        """Return each table's share of each row's log-probability."""
        touched = touched_tables(self._stack, gaps)
        graph = GapGraph(self._stack, self._sizes, codes, gaps, touched)
        sums = np.hstack([values for _, values in self._stack.look_up(codes)])
        for factors, _, values in self._views(graph):
            at = graph.factor_tables[factors], graph.factor_rows[factors]
            sums[at] = values.reshape(-1, len(factors)).sum(axis=0)
        terms = np.zeros((n_terms, len(codes)))
        np.add.at(terms, self._sources, log(sums) * self._signs[:, None])
        return terms.T

    def log_marginals(
        self, codes: Codes, gaps: Mask, target: int | None = None
    ) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Yield rows, variables and log-probabilities of gaps, states first.

        Each gap, or only the target, is put back into its tables on its own.
        """
        asked = gaps
        if target is not None:
            asked = gaps & (np.arange(len(gaps)) == target)[:, None]
        touched = touched_tables(self._stack, asked)
        graph = GapGraph(self._stack, self._sizes, codes, gaps, touched)
        starts = starts_of(graph.sizes)
        scores = np.zeros(starts[-1])
        for factors, nodes, values in self._views(graph):
            signs = self._signs[graph.factor_tables[factors]]
            for axis in range(len(nodes)):
                sums = values.sum(axis=tuple(np.delete(np.arange(len(nodes)), axis)))
                cells = starts[nodes[axis]] + np.arange(len(sums))[:, None]
                np.add.at(scores, cells.ravel(), (log(sums) * signs).ravel())
        is_asked = asked[graph.variables, graph.rows]
        for size in np.unique(graph.sizes[is_asked]):
            chosen = np.flatnonzero(is_asked & (graph.sizes == size))
            logs = scores[starts[chosen] + np.arange(size)[:, None]]
            yield graph.rows[chosen], graph.variables[chosen], logs - log_sum(logs)
