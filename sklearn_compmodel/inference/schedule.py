"""Plan the elimination of every node of a gap graph, and price it row by row.

Planning goes in rounds. Each round takes the nodes whose *bucket*, the table over a
node and its neighbours, is smaller than that of any neighbour. No two of them share
a factor, so all are summed out together, and each leaves a *message*: a new factor on
its neighbours. What happens to a row depends on that row alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._typing import Floats
from .arrays import Indices, padded, starts_of
from .gaps import GapGraph

# Sizes are compared as fixed-point logarithms, which add up exactly.
_BIT = 2**12
# A large bucket waits for the smaller ones of its row, which often shrink it.
_SMALL_BUCKET = 6 * _BIT
_SLACK = _BIT
# Scrambled ties let a chain lose a share of its nodes in each round, and not one.
_SCRAMBLE = 2654435761
_NEVER = np.iinfo(np.int64).max


class Round(NamedTuple):
    """Buckets that do not depend on each other.

    Attributes
    ----------
    nodes : ndarray of shape (n_axes, n_buckets)
        The node to sum out, then its neighbours, padded with -1.
    messages : ndarray of shape (n_buckets,)
        The factor that each bucket leaves, in C order over the neighbours.
    starts : ndarray of shape (n_buckets + 1,)
        Each bucket's run in `factors`.
    factors : ndarray of shape (n_members,)
        The factors to multiply. Messages are numbered after the graph's factors.
    strides : ndarray of shape (n_axes, n_members)
        Each factor's stride along each axis of its bucket.
    """

    nodes: Indices
    messages: Indices
    starts: Indices
    factors: Indices
    strides: NDArray[np.int32]


class Schedule(NamedTuple):
    """The rounds, and each row's cost: the cells of its buckets times their factors.

    Planning leaves a row as soon as its cost passes the limit.
    """

    rounds: list[Round]
    costs: Floats
    n_factors: int


def plan_rounds(graph: GapGraph, limit: int, kept: int = -1) -> Schedule:
    """Plan to sum out all nodes but those of the variable `kept`."""
    all_sizes = np.append(graph.sizes, 1)
    log_sizes = np.rint(np.log2(graph.sizes) * _BIT).astype(np.int64)
    ties = np.where(
        graph.variables == kept, _NEVER, graph.variables * _SCRAMBLE % 2**32
    )
    costs = np.zeros(graph.n_rows)
    rounds = []

    # The graph that is left, and the original numbers of its nodes and factors.
    strides = graph.strides
    n_factors = strides.shape[0]
    nodes, factors = np.arange(len(graph.rows)), np.arange(n_factors)
    while len(factors):
        rows = graph.rows[nodes]
        links = csr_array(
            (np.ones(strides.nnz, bool), strides.indices, strides.indptr), strides.shape
        )
        holders = links.T.tocsr()
        neighbours = holders @ links
        weights = neighbours @ log_sizes[nodes]
        chosen = _smallest_buckets(neighbours, weights, ties[nodes], rows)

        cells = np.exp2(np.minimum(weights[chosen] / _BIT, 64))
        work = cells * np.diff(holders.indptr)[chosen]
        costs += np.bincount(rows[chosen], work, graph.n_rows)
        affordable = costs[rows] <= limit
        chosen = chosen[affordable[chosen]]

        members, scopes = holders[chosen], neighbours[chosen]
        scopes.data = scopes.indices != np.repeat(chosen, np.diff(scopes.indptr))
        scopes.eliminate_zeros()
        scopes.sort_indices()
        axes = np.vstack(
            [nodes[chosen], padded(nodes[scopes.indices], scopes.indptr, -1)]
        )
        messages = np.arange(n_factors, n_factors + len(chosen))
        n_factors += len(chosen)
        member_strides = _align(strides[members.indices], members, scopes, chosen)
        rounds.append(
            Round(
                axes, messages, members.indptr, factors[members.indices], member_strides
            )
        )

        # A message that holds no node to sum out is a result, and leaves the graph.
        pending = affordable & (ties[nodes] != _NEVER)
        waiting = links @ pending
        waiting[members.indices] = False
        waiting, passed = np.flatnonzero(waiting), np.flatnonzero(scopes @ pending)
        scopes.data = _message_strides(all_sizes[axes[1:]])
        factors = np.concatenate([factors[waiting], messages[passed]])
        strides, remaining = _joined(strides[waiting], scopes[passed])
        nodes = nodes[remaining]
    return Schedule(rounds, costs, n_factors)


def _smallest_buckets(
    neighbours: csr_array, weights: Indices, ties: Indices, rows: Indices
) -> Indices:
    """Choose nodes that are not neighbours: at least one of each row."""
    keys = weights << 32 | ties
    least_nearby = np.minimum.reduceat(keys[neighbours.indices], neighbours.indptr[:-1])
    best = np.flatnonzero((keys == least_nearby) & (keys != _NEVER))
    weights, rows = weights[best], rows[best]
    least_of_row = np.full(rows[-1] + 1, _NEVER)
    np.minimum.at(least_of_row, rows, weights)
    return best[weights <= np.maximum(least_of_row[rows] + _SLACK, _SMALL_BUCKET)]


def _align(
    strides: csr_array, members: csr_array, scopes: csr_array, chosen: Indices
) -> NDArray[np.int32]:
    """Lay the strides of the buckets' members out along the buckets' axes."""
    n_nodes = strides.shape[1]
    buckets, widths = np.arange(len(chosen)), np.diff(scopes.indptr)
    member = np.repeat(np.arange(members.nnz), np.diff(strides.indptr))
    bucket = np.repeat(buckets, np.diff(members.indptr))[member]
    others = np.flatnonzero(strides.indices != chosen[bucket])
    bucket = bucket[others]
    places = np.searchsorted(
        np.repeat(buckets * n_nodes, widths) + scopes.indices,
        bucket * n_nodes + strides.indices[others],
    )
    axis = np.zeros(strides.nnz, np.intp)
    axis[others] = 1 + places - scopes.indptr[bucket]
    aligned = np.zeros((1 + widths.max(initial=0), members.nnz), np.int32)
    aligned[axis, member] = strides.data
    return aligned


def _message_strides(shapes: Indices) -> NDArray[np.int32]:
    """Return the C-order strides of padded shapes, one shape after another."""
    strides = np.ones(shapes.shape, np.int32)
    for axis in reversed(range(len(shapes) - 1)):
        strides[axis] = strides[axis + 1] * shapes[axis + 1]
    return strides.T[shapes.T > 1]


def _joined(upper: csr_array, lower: csr_array) -> tuple[csr_array, Indices]:
    """Stack two matrices, drop the empty columns, and say which columns remain."""
    columns = np.concatenate([upper.indices, lower.indices])
    used = np.zeros(upper.shape[1], bool)
    used[columns] = True
    renumbered = starts_of(used).astype(np.int32)
    pointers = np.concatenate([upper.indptr, lower.indptr[1:] + upper.nnz])
    matrix = csr_array(
        (np.concatenate([upper.data, lower.data]), renumbered[columns], pointers),
        shape=(len(pointers) - 1, renumbered[-1]),
    )
    return matrix, np.flatnonzero(used)
