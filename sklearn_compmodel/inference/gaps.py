"""The gaps of many rows as one factor graph.

Each gap is a node. Each table that a row's gaps touch is a factor: the view of that
table which the row's other cells leave open. Rows share no node, so work on the whole
graph is work on every row at once, however their patterns of gaps differ.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .arrays import Codes, Indices, Mask
from .stack import Stack

# A mask of (variables or tables) x rows, with 64 rows to a word.
Bits = NDArray[np.uint64]


def _pack(mask: Mask) -> Bits:
    packed = np.zeros((len(mask), -(-mask.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-mask.shape[1] // 8)] = np.packbits(mask, axis=1)
    return packed.view(np.uint64)


def _unpack(bits: Bits, n_rows: int) -> Mask:
    return np.unpackbits(bits.view(np.uint8), axis=1, count=n_rows).view(bool)


def _any_linked(links: csr_array, bits: Bits) -> Bits:
    """Join the bits that each row of a matrix points to. No row may be empty."""
    return np.bitwise_or.reduceat(bits[links.indices], links.indptr[:-1])


def touched_tables(stack: Stack, gaps: Mask) -> Mask:
    """Return which tables hold a gap, for a mask of shape (n_variables, n_rows)."""
    return _unpack(_any_linked(stack.strides, _pack(gaps)), gaps.shape[1])


def relevant_gaps(
    stack: Stack, gaps: Mask, target: int | None = None
) -> tuple[Mask, Mask]:
    """Return the gaps that must be summed out, and the tables that it takes.

    Table i of the stack is the conditional of variable i. A gap with nothing known
    among its descendants sums to 1. With a target, so does, up to a constant, every
    group of gaps that shares no table with it.
    """
    unknown = _pack(gaps)
    needed = ~unknown
    while ((grown := _any_linked(stack.holders, needed)) != needed).any():
        needed = grown
    unknown &= needed
    if target is not None:
        reached = np.zeros_like(unknown)
        reached[target] = unknown[target] = needed[target]
        while True:
            tables = _any_linked(stack.strides, reached) & needed
            grown = _any_linked(stack.holders, tables) & unknown
            if (grown == reached).all():
                break
            reached = grown
        unknown[:] = reached
        unknown[target] = 0
    tables = _any_linked(stack.strides, unknown) & needed
    return _unpack(unknown, gaps.shape[1]), _unpack(tables, gaps.shape[1])


class GapGraph:
    """The factor graph of chosen gaps and tables.

    Parameters
    ----------
    stack : Stack
        The tables.
    sizes : ndarray of shape (n_variables,)
        The variables' state counts.
    codes : ndarray of shape (n_rows, n_variables)
        The rows, negative at each gap.
    gaps : ndarray of shape (n_variables, n_rows)
        The cells that become nodes.
    tables : ndarray of shape (n_tables, n_rows)
        The tables that become factors.

    Attributes
    ----------
    rows, variables, sizes : ndarray of shape (n_nodes,)
        Nodes are ordered by row and then by size, so that the sorted nodes of
        tables to come make few distinct shapes.
    factor_rows, factor_tables, offsets : ndarray of shape (n_factors,)
        A factor's first cell is `stack.values[offset]`.
    strides : sparse array of shape (n_factors, n_nodes)
        How far a step in a node's state moves from there.
    """

    def __init__(
        self, stack: Stack, sizes: Indices, codes: Codes, gaps: Mask, tables: Mask
    ) -> None:
        self.n_rows = len(codes)
        by_size = np.argsort(sizes, kind="stable")
        self.rows, ranks = np.divmod(np.flatnonzero(gaps[by_size].T), len(sizes))
        self.variables = by_size[ranks]
        self.sizes = sizes[self.variables]

        pairs = np.flatnonzero(tables.T)
        self.factor_rows, self.factor_tables = np.divmod(pairs, len(stack))
        self.offsets = stack.cells(codes, self.factor_tables, self.factor_rows)

        # Tables that were not chosen gather in one more factor, which is cut off.
        factor_of_pair = np.full(tables.size, len(pairs), np.int32)
        factor_of_pair[pairs] = np.arange(len(pairs))
        links = stack.holders[self.variables]
        first_pair = np.repeat(self.rows * len(stack), np.diff(links.indptr))
        by_node = csr_array(
            (links.data, factor_of_pair[first_pair + links.indices], links.indptr),
            shape=(len(self.rows), len(pairs) + 1),
        )
        self.strides = by_node.T.tocsr()
        self.strides.resize(len(pairs), len(self.rows))
