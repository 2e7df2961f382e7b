"""Carry a schedule out: sum the nodes out, then pass beliefs or draws back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from .arrays import (
    Indices,
    Mask,
    group_by_shape,
    log_sum,
    normalised,
    pick,
    spread_cells,
    starts_of,
)
from .gaps import GapGraph
from .schedule import Round, Schedule


class Buckets(NamedTuple):
    """Buckets of one round and one shape, with the buckets along the last axis."""

    nodes: Indices  # (n_axes, n_buckets)
    messages: slice  # where the messages lie, one after another
    n_members: Indices  # how many factors each bucket has
    cells: Indices  # where the members' cells lie: (n_states * n_cells, n_members)
    logs: Floats  # the members' product: (n_states, n_cells, n_buckets)

    def message_in(self, values: Floats) -> Floats:
        """Return the messages' part of an array, as (n_cells, n_buckets)."""
        return values[self.messages].reshape(self.nodes.shape[1], -1).T

    def for_members(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeat values of the buckets' cells so that they match `cells`."""
        flat = values.reshape(len(self.cells), -1)
        return flat.repeat(self.n_members, axis=1)


class Sweep:
    """The gaps of some rows of a graph, summed out.

    Parameters
    ----------
    values : ndarray
        The logarithms that the graph's factors point into.
    graph, schedule
        What to sum, and in which order.
    wanted : ndarray of shape (n_rows,)
        The rows to work on, all within the schedule's limit.
    """

    def __init__(
        self, values: Floats, graph: GapGraph, schedule: Schedule, wanted: Mask
    ) -> None:
        self._sizes = np.append(graph.sizes, 1)
        self._offsets = np.empty(schedule.n_factors, np.intp)
        self._offsets[: len(graph.offsets)] = graph.offsets
        # A row's messages have fewer cells than its cost.
        self._values = np.empty(len(values) + int(schedule.costs[wanted].sum()))
        self._values[: len(values)] = values
        self._filled = len(values)
        self._buckets: list[Buckets] = []
        self._is_result = np.zeros(schedule.n_factors, bool)
        self._last_node = np.empty(schedule.n_factors, np.intp)
        for round_ in schedule.rounds:
            self._sum_out(round_, np.flatnonzero(wanted[graph.rows[round_.nodes[0]]]))

    def _sum_out(self, round_: Round, picked: Indices) -> None:
        order, groups = group_by_shape(self._sizes[round_.nodes.take(picked, axis=1)])
        picked = picked[order]
        nodes, messages = round_.nodes.take(picked, axis=1), round_.messages[picked]
        n_members = np.diff(round_.starts)[picked]
        starts = starts_of(n_members)
        members = np.repeat(round_.starts[picked] - starts[:-1], n_members)
        members += np.arange(len(members))
        factors, strides = round_.factors[members], round_.strides.take(members, axis=1)
        offsets = self._offsets[factors]
        self._is_result[factors] = False
        self._is_result[messages] = True
        self._last_node[messages] = nodes[0]

        for run, shape in groups:
            first, last = starts[run.start], starts[run.stop]
            cells = spread_cells(offsets[first:last], strides[:, first:last], shape)
            local = starts[run] - first
            logs = np.add.reduceat(self._values.take(cells), local, axis=1)
            logs = logs.reshape(shape[0], -1, len(local))
            sums = log_sum(logs)
            span = slice(self._filled, self._filled + sums.size)
            self._values[span] = sums.T.ravel()
            self._offsets[messages[run]] = np.arange(span.start, span.stop, len(sums))
            self._filled = span.stop
            self._buckets.append(
                Buckets(nodes[: len(shape), run], span, n_members[run], cells, logs)
            )

    def results(self, width: int = 1) -> tuple[Indices, Floats]:
        """Return a node of each connected group, and the logarithm of the group's sum.

        Sums have shape (n_groups, width), with a column for each state of the
        variable that the schedule kept.
        """
        results = np.flatnonzero(self._is_result)
        cells = self._offsets[results, None] + np.arange(width)
        return self._last_node[results], self._values[cells]

    def _conditionals(self, buckets: Buckets) -> Floats:
        """Return each node's distribution given its neighbours and its row."""
        return normalised(buckets.logs, buckets.message_in(self._values))

    def beliefs(self) -> Iterator[tuple[Buckets, Floats]]:
        """Yield buckets with the probabilities of their cells, given their rows."""
        mass = np.zeros(self._filled)
        mass[self._offsets[self._is_result]] = 1
        for buckets in reversed(self._buckets):
            beliefs = self._conditionals(buckets) * buckets.message_in(mass)
            np.add.at(mass, buckets.cells.ravel(), buckets.for_members(beliefs).ravel())
            yield buckets, beliefs

    def draw(self, uniforms: Floats, states: Indices) -> None:
        """Write a joint draw into `states`, using one uniform number for each node."""
        for buckets in reversed(self._buckets):
            own, *neighbours = buckets.nodes
            cell = np.zeros(len(own), np.intp)
            for nodes in neighbours:
                cell = cell * self._sizes[nodes] + states[nodes]
            chances = self._conditionals(buckets)[:, cell, np.arange(len(own))]
            states[own] = pick(chances, uniforms[own])
