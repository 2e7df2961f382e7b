"""Exact sums over the gaps of many rows at once, for listed tables.

Each method leaves out the rows whose sums would cost too much, and marks them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._typing import Floats
from ..hashing import Keys, uniforms
from ..rows import in_batches
from .arrays import Codes, Indices, Mask
from .conditionals import Table
from .gaps import GapGraph, relevant_gaps, touched_tables
from .schedule import plan_rounds
from .stack import Stack, joined
from .sweep import Sweep

# These bound the memory of a graph, and of its sums, to tens of megabytes.
_BLOCK_LINKS = 2**21
_SWEEP_CELLS = 2**22


class Elimination:
    """A block of rows whose gaps are planned and ready to be summed out.

    Attributes
    ----------
    graph : GapGraph
    costly : ndarray
        The rows past the limit, which no sweep covers.
    """

    def __init__(self, stack: Stack, graph: GapGraph, limit: int, kept: int = -1):
        self.graph = graph
        self._values = stack.values
        self._schedule = plan_rounds(graph, limit, kept)
        self._affordable = self._schedule.costs <= limit
        self.costly = np.flatnonzero(~self._affordable)

    def sweeps(self) -> Iterator[Sweep]:
        """Sum out the affordable rows, a bounded number of cells at a time."""
        rows = np.flatnonzero(self._affordable)
        for batch in in_batches(rows, self._schedule.costs[rows], _SWEEP_CELLS):
            wanted = np.zeros_like(self._affordable)
            wanted[batch] = True
            yield Sweep(self._values, self.graph, self._schedule, wanted)


class ListedRows:
    """Conditionals in logarithms, laid out for many rows. Table i is variable i's."""

    def __init__(self, log_tables: Sequence[Table], limit: int) -> None:
        self.log_tables, self.limit = log_tables, limit
        self.sizes = np.array([logs.shape[-1] for _, logs in log_tables], np.intp)
        self._blankets: dict[int, tuple[Indices, Stack]] = {}

    @cached_property
    def stack(self) -> Stack:
        """`log_tables`, stacked."""
        return Stack(self.log_tables, len(self.sizes))

    @cached_property
    def _whole_rows(self) -> Stack:
        return Stack(joined(self.log_tables, self.sizes.tolist()), len(self.sizes))

    @cached_property
    def _links(self) -> Indices:
        """The most links that a gap in each variable brings into a graph."""
        return self.stack.holders.astype(bool) @ np.diff(self.stack.strides.indptr)

    def _blanket(self, target: int) -> tuple[Indices, Stack]:
        """Return the tables that hold a variable, with its states along each cell."""
        if target not in self._blankets:
            holders, tables = [], []
            for child, (variables, table) in enumerate(self.log_tables):
                if target in variables:
                    others = tuple(v for v in variables if v != target)
                    logs = np.moveaxis(table, variables.index(target), -1)
                    holders.append(child)
                    tables.append((others, logs))
            self._blankets[target] = np.array(holders), Stack(tables, len(self.sizes))
        return self._blankets[target]

    def blocks(
        self, codes: Codes, rows: Indices
    ) -> Iterator[tuple[Indices, Codes, Mask]]:
        """Cut rows into blocks with graphs of bounded size.

        Yields row numbers, their codes, and their gaps as (n_variables, n_rows). A
        variable with one state has nothing to sum out, so its cells are no gaps.
        """
        step = max(1, _BLOCK_LINKS // len(self.sizes))
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            columns = codes.T.take(chunk, axis=1)
            gaps = (columns < 0) & (self.sizes > 1)[:, None]
            links = np.einsum("v,vr->r", self._links, gaps)
            for batch in in_batches(range(len(chunk)), links, _BLOCK_LINKS):
                run = slice(batch.start, batch.stop)
                yield chunk[run], columns[:, run].T, gaps[:, run]

    def _eliminate_all(self, codes: Codes, gaps: Mask) -> Elimination:
        stack = self.stack
        graph = GapGraph(stack, self.sizes, codes, gaps, touched_tables(stack, gaps))
        return Elimination(stack, graph, self.limit)

    def _eliminate_relevant(self, codes: Codes, gaps: Mask) -> Elimination:
        graph = GapGraph(
            self.stack, self.sizes, codes, *relevant_gaps(self.stack, gaps)
        )
        return Elimination(self.stack, graph, self.limit)

    def log_probability(self, codes: Codes, left: Mask) -> Floats:
        """Return the log-probability of each row's known cells."""
        result = self._whole_rows.total(codes)
        for rows, block, gaps in self.blocks(codes, rows_with_gaps(codes)):
            logs = self.stack.total(block, touched_tables(self.stack, gaps))
            elimination = self._eliminate_relevant(block, gaps)
            for sweep in elimination.sweeps():
                nodes, sums = sweep.results()
                np.add.at(logs, elimination.graph.rows[nodes], sums[:, 0])
            result[rows], left[rows[elimination.costly]] = logs, True
        return result

    def log_cells(self, codes: Codes, left: Mask) -> Floats:
        """Return each variable's share of `log_probability`, variables first."""
        result = np.empty(codes.shape[::-1])
        for rows, block, gaps in self.blocks(codes, np.arange(len(codes))):
            found = self.stack.look_up(block, touched_tables(self.stack, gaps))
            logs = np.hstack([values for _, values in found])
            elimination = self._eliminate_relevant(block, gaps)
            _share_sums(elimination, gaps, logs)
            result[:, rows], left[rows[elimination.costly]] = logs, True
        return result

    def log_posterior(self, codes: Codes, target: int, left: Mask) -> Floats:
        """Return the log-probabilities of a variable's states, up to a constant."""
        _, blanket = self._blanket(target)
        logs = blanket.total(codes)
        incomplete = rows_with_gaps(codes.T[blanket.variables].T)
        if len(incomplete) and self.sizes[target] > 1:
            # With a state in its place, the target is not taken for a gap to prune.
            filled = with_state(codes, len(self.sizes), target, 0)
            for rows, block, gaps in self.blocks(filled, incomplete):
                logs[rows], costly = self._posterior_with_gaps(block, gaps, target)
                left[rows[costly]] = True
        return logs

    def _posterior_with_gaps(
        self, codes: Codes, gaps: Mask, target: int
    ) -> tuple[Floats, Indices]:
        holders, blanket = self._blanket(target)
        logs = blanket.total(codes, touched_tables(self.stack, gaps)[holders])
        relevant, tables = relevant_gaps(self.stack, gaps, target)
        relevant[target], gaps[target] = tables.any(axis=0), True
        graph = GapGraph(self.stack, self.sizes, codes, relevant, tables)
        elimination = Elimination(self.stack, graph, self.limit, target)
        for sweep in elimination.sweeps():
            nodes, sums = sweep.results(logs.shape[1])
            np.add.at(logs, graph.rows[nodes], sums)
        return logs, elimination.costly

    def marginals(
        self, codes: Codes, left: Mask
    ) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Yield rows, variables and probabilities of gaps, states first."""
        for rows, block, gaps in self.blocks(codes, rows_with_gaps(codes)):
            elimination = self._eliminate_all(block, gaps)
            graph, left[rows[elimination.costly]] = elimination.graph, True
            for sweep in elimination.sweeps():
                for buckets, beliefs in sweep.beliefs():
                    own = buckets.nodes[0]
                    yield rows[graph.rows[own]], graph.variables[own], beliefs.sum(1)
        variables = np.flatnonzero(self.sizes == 1)
        rows, at = np.nonzero((codes[:, variables] < 0) & ~left[:, None])
        if len(rows):
            yield rows, variables[at], np.ones((1, len(rows)))

    def completed(self, codes: Codes, keys: Keys, left: Mask) -> Codes:
        """Draw each row's gaps given its other cells. Its key decides the draw."""
        filled = np.maximum(codes, 0)
        for rows, block, gaps in self.blocks(codes, rows_with_gaps(codes)):
            elimination = self._eliminate_all(block, gaps)
            graph, left[rows[elimination.costly]] = elimination.graph, True
            numbers = uniforms(keys[rows[graph.rows]], graph.variables)
            states = np.zeros(len(numbers), np.intp)
            for sweep in elimination.sweeps():
                sweep.draw(numbers, states)
            filled[rows[graph.rows], graph.variables] = states
        return filled


def with_state(codes: Codes, n_variables: int, variable: int, state: Any) -> Codes:
    """Return a copy with a variable's column set. The last one may have been absent."""
    dtype = np.promote_types(
        codes.dtype, np.min_scalar_type(-1 - np.max(state, initial=0))
    )
    filled = np.empty((len(codes), n_variables), dtype, order="F")
    filled[:, : codes.shape[1]] = codes
    filled[:, variable] = state
    return filled


def rows_with_gaps(codes: Codes) -> Indices:
    """Return the rows that have a negative cell."""
    if codes.min(initial=0) == 0:
        return np.arange(0)
    return np.flatnonzero(codes.min(axis=1) < 0)


def _share_sums(elimination: Elimination, gaps: Mask, logs: Floats) -> None:
    """Split each group's sum evenly among the known variables that it bears on."""
    graph = elimination.graph
    links = graph.strides.astype(bool)
    n_groups, group = connected_components(links.T @ links, directed=False)
    sums = np.zeros(n_groups)
    for sweep in elimination.sweeps():
        nodes, found = sweep.results()
        sums[group[nodes]] = found[:, 0]
    known = np.flatnonzero(~gaps[graph.factor_tables, graph.factor_rows])
    owner = group[links.indices[links.indptr[known]]]
    shares = sums[owner] / np.bincount(owner)[owner]
    logs[graph.factor_tables[known], graph.factor_rows[known]] = shares
