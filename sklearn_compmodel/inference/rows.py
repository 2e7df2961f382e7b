"""Probabilities of rows of codes, with their gaps summed out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from .arrays import Codes, Floats, Indices, Mask, batches, log, log_sum
from .conditionals import ChainLink, Table
from .fallback import Fallback
from .gaps import GapGraph, relevant_gaps, touched_tables
from .schedule import plan_rounds
from .stack import Stack, joined
from .sweep import Sweep

MAX_ROW_COST = 2**20
"""The most table cells that an exact sum over one row's gaps may read."""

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
        for batch in batches(self._schedule.costs * self._affordable, _SWEEP_CELLS):
            wanted = np.zeros_like(self._affordable)
            wanted[batch] = self._affordable[batch]
            yield Sweep(self._values, self.graph, self._schedule, wanted)


class RowInference:
    """A model's tables, laid out to be read for many rows at once."""

    def __init__(
        self,
        tables: Sequence[Table],
        conditionals: Sequence[ChainLink],
        sizes: Sequence[int],
        limit: int,
    ) -> None:
        self.sizes = np.array(sizes, np.intp)
        self.limit = limit
        self._tables = tables
        self._conditionals = sorted(conditionals, key=lambda c: c.variables[-1])
        self._sources = np.array([c.source for c in self._conditionals])
        self._blankets: dict[int, tuple[Indices, Stack]] = {}

    @cached_property
    def log_tables(self) -> list[Table]:
        """Each variable's conditional, in logarithms."""
        return [(c.variables, log(c.probabilities)) for c in self._conditionals]

    @cached_property
    def stack(self) -> Stack:
        """`log_tables`, stacked."""
        return Stack(self.log_tables, len(self.sizes))

    @cached_property
    def _whole_rows(self) -> Stack:
        return Stack(joined(self.log_tables, self.sizes.tolist()), len(self.sizes))

    @cached_property
    def fallback(self) -> Fallback:
        """What answers for rows past the limit."""
        return Fallback(self._tables, self.sizes)

    @cached_property
    def _links(self) -> Indices:
        """The most links that a gap in each variable brings into a graph."""
        return self.stack.holders.astype(bool) @ np.diff(self.stack.strides.indptr)

    def _blanket(self, target: int) -> tuple[Indices, Stack]:
        """Return the tables that hold a variable, with its states along each cell."""
        if target not in self._blankets:
            holders, tables = [], []
            for child, (variables, table, _) in enumerate(self._conditionals):
                if target in variables:
                    others = tuple(v for v in variables if v != target)
                    logs = np.moveaxis(log(table), variables.index(target), -1)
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
            for batch in batches(links, _BLOCK_LINKS):
                yield chunk[batch], columns[:, batch].T, gaps[:, batch]

    def eliminate(self, stack: Stack, codes: Codes, gaps: Mask) -> Elimination:
        """Plan to sum out every gap, over a stack that starts with `log_tables`."""
        graph = GapGraph(stack, self.sizes, codes, gaps, touched_tables(stack, gaps))
        return Elimination(stack, graph, self.limit)

    def _eliminate_relevant(self, codes: Codes, gaps: Mask) -> Elimination:
        graph = GapGraph(
            self.stack, self.sizes, codes, *relevant_gaps(self.stack, gaps)
        )
        return Elimination(self.stack, graph, self.limit)

    def log_probability(self, codes: Codes) -> Floats:
        """Return the log-probability of each row's known cells."""
        result = self._whole_rows.total(codes)
        for rows, block, gaps in self.blocks(codes, rows_with_gaps(codes)):
            logs = self.stack.total(block, touched_tables(self.stack, gaps))
            elimination = self._eliminate_relevant(block, gaps)
            for sweep in elimination.sweeps():
                nodes, sums = sweep.results()
                np.add.at(logs, elimination.graph.rows[nodes], sums[:, 0])
            if len(costly := elimination.costly):
                logs[costly] = self._fallback_terms(block, gaps, costly).sum(axis=1)
            result[rows] = logs
        return result

    @property
    def _n_terms(self) -> int:
        return max(len(self._tables), self._sources.max() + 1)

    def _fallback_terms(self, codes: Codes, gaps: Mask, rows: Indices) -> Floats:
        return self.fallback.log_terms(codes[rows], gaps[:, rows], self._n_terms)

    def log_terms(self, codes: Codes) -> Floats:
        """Return each table's share of `log_probability`."""
        result = np.empty((len(codes), self._n_terms))
        for rows, block, gaps in self.blocks(codes, np.arange(len(codes))):
            found = self.stack.look_up(block, touched_tables(self.stack, gaps))
            logs = np.hstack([values for _, values in found])
            elimination = self._eliminate_relevant(block, gaps)
            _share_sums(elimination, gaps, logs)
            terms = np.zeros((self._n_terms, len(rows)))
            np.add.at(terms, self._sources, logs)
            if len(costly := elimination.costly):
                terms.T[costly] = self._fallback_terms(block, gaps, costly)
            result[rows] = terms.T
        return result

    def log_posterior(self, codes: Codes, target: int) -> Floats:
        """Return the log-probabilities of a variable's states, given the rest."""
        _, blanket = self._blanket(target)
        logs = blanket.total(codes)
        incomplete = rows_with_gaps(codes.T[blanket.variables].T)
        if len(incomplete) and self.sizes[target] > 1:
            # With a state in its place, the target is not taken for a gap to prune.
            filled = np.zeros((len(codes), len(self.sizes)), codes.dtype, order="F")
            filled[:, : codes.shape[1]] = codes
            filled[:, target] = 0
            for rows, block, gaps in self.blocks(filled, incomplete):
                logs[rows] = self._posterior_with_gaps(block, gaps, target)
        by_state = np.ascontiguousarray(logs.T)
        by_state -= log_sum(by_state)
        return by_state.T

    def _posterior_with_gaps(self, codes: Codes, gaps: Mask, target: int) -> Floats:
        holders, blanket = self._blanket(target)
        logs = blanket.total(codes, touched_tables(self.stack, gaps)[holders])
        relevant, tables = relevant_gaps(self.stack, gaps, target)
        relevant[target], gaps[target] = tables.any(axis=0), True
        graph = GapGraph(self.stack, self.sizes, codes, relevant, tables)
        elimination = Elimination(self.stack, graph, self.limit, target)
        for sweep in elimination.sweeps():
            nodes, sums = sweep.results(logs.shape[1])
            np.add.at(logs, graph.rows[nodes], sums)
        if len(costly := elimination.costly):
            found = self.fallback.log_marginals(codes[costly], gaps[:, costly], target)
            logs[costly] = next(found)[2].T
        return logs

    def marginals(self, codes: Codes) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Yield rows, variables and probabilities of all gaps, states first."""
        for rows, block, gaps in self.blocks(codes, rows_with_gaps(codes)):
            elimination = self.eliminate(self.stack, block, gaps)
            graph = elimination.graph
            for sweep in elimination.sweeps():
                for buckets, beliefs in sweep.beliefs():
                    own = buckets.nodes[0]
                    yield (
                        rows[graph.rows[own]],
                        graph.variables[own],
                        beliefs.sum(axis=1),
                    )
            if len(costly := elimination.costly):
                found = self.fallback.log_marginals(block[costly], gaps[:, costly])
                for at, variables, logs in found:
                    yield rows[costly[at]], variables, np.exp(logs)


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
