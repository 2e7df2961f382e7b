"""Fill the gaps of rows: by their best states, by draws, or in expectation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..domain import GAP, Domain
from ..hashing import Keys, content_keys, scramble
from .arrays import Codes, Floats, Mask
from .gaps import touched_tables
from .rows import RowInference, rows_with_gaps
from .stack import Stack
from .sweep import pick

Counts = NDArray[np.int64]


def impute(inference: RowInference, domain: Domain, codes: Codes) -> Codes:
    """Give each gap its most probable guessable state, or its median bin."""
    missing = np.array(
        [GAP if v.missing_state is None else v.missing_state for v in domain],
        codes.dtype,
    )
    n_guessable = np.array([variable.n_guessable for variable in domain])
    is_binned = np.array([variable.n_bins > 0 for variable in domain])
    is_gap = ((codes == GAP) | (codes == missing)) & (n_guessable > 0)
    filled = np.where(is_gap, 0, codes)
    for rows, variables, chances in inference.marginals(np.where(is_gap, GAP, codes)):
        chances = chances * (np.arange(len(chances))[:, None] < n_guessable[variables])
        # Rounding sends states that tie but for floating-point noise to the first.
        states = chances.round(12).argmax(axis=0)
        if (binned := is_binned[variables]).any():
            # Bins are about equally full, so the likeliest one says little.
            below = chances[:, binned].cumsum(axis=0)
            states[binned] = (below >= below[-1] * (0.5 - 1e-12)).argmax(axis=0)
        filled[rows, variables] = states
    return np.where(is_gap, filled, codes)


def _uniforms(keys: Keys, variables: NDArray[np.integer]) -> Floats:
    return (scramble(keys, variables) >> 11) / 2**53


def _draw_roughly(
    inference: RowInference, codes: Codes, gaps: Mask, keys: Keys
) -> Codes:
    """Draw each gap on its own, from what the fallback says of it."""
    filled = np.maximum(codes, 0)
    for rows, variables, logs in inference.fallback.log_marginals(codes, gaps):
        filled[rows, variables] = pick(np.exp(logs), _uniforms(keys[rows], variables))
    return filled


def draw_completions(inference: RowInference, codes: Codes, keys: Keys) -> Codes:
    """Draw each row's gaps given its other cells. Its key decides the draw."""
    filled = np.maximum(codes, 0)
    for rows, block, gaps in inference.blocks(codes, rows_with_gaps(codes)):
        elimination = inference.eliminate(inference.stack, block, gaps)
        graph = elimination.graph
        uniforms = _uniforms(keys[rows[graph.rows]], graph.variables)
        states = np.zeros(len(uniforms), np.intp)
        for sweep in elimination.sweeps():
            sweep.draw(uniforms, states)
        filled[rows[graph.rows], graph.variables] = states
        if len(costly := elimination.costly):
            filled[rows[costly]] = _draw_roughly(
                inference, block[costly], gaps[:, costly], keys[rows[costly]]
            )
    return filled


def _in_shares(chances: Floats, n_shares: int) -> Counts:
    """Round each column of probabilities to whole numbers that sum to `n_shares`."""
    bounds = chances.cumsum(axis=0)
    bounds *= n_shares / bounds[-1]
    shares = np.rint(bounds).astype(np.int64)
    shares[1:] -= shares[:-1]
    return shares


def count_in_expectation(
    inference: RowInference,
    codes: Codes,
    weights: Counts,
    scopes: Sequence[tuple[int, ...]],
    n_shares: int,
) -> list[Counts]:
    """Count rows into tables, spreading each over its completions.

    Every row adds exactly `n_shares` times its weight to each table. A row past the
    cost limit adds it all to one drawn completion.
    """
    tables = list(inference.log_tables)
    positions = {frozenset(variables): i for i, (variables, _) in enumerate(tables)}
    for scope in scopes:
        if positions.setdefault(frozenset(scope), len(tables)) == len(tables):
            # A table of log 1 changes no probability, but makes a bucket hold it.
            tables.append((scope, np.zeros(inference.sizes[list(scope)])))
    stack = Stack(tables, len(inference.sizes))
    counts = np.zeros(len(stack.values), np.int64)
    for rows, block, gaps in inference.blocks(codes, np.arange(len(codes))):
        _count_block(inference, stack, block, gaps, weights[rows], n_shares, counts)

    counted = []
    for scope in scopes:
        at = positions[frozenset(scope)]
        variables, logs = tables[at]
        table = counts[stack.starts[at] : stack.starts[at + 1]].reshape(logs.shape)
        counted.append(table.transpose([variables.index(v) for v in scope]).copy())
    return counted


def _count_block(
    inference: RowInference,
    stack: Stack,
    codes: Codes,
    gaps: Mask,
    weights: Counts,
    n_shares: int,
    counts: Counts,
) -> None:
    """Add a block's expected counts to an array that is laid out like the stack."""
    elimination = inference.eliminate(stack, codes, gaps)
    node_weights = weights[elimination.graph.rows]
    for sweep in elimination.sweeps():
        for buckets, beliefs in sweep.beliefs():
            shares = _in_shares(beliefs.reshape(len(buckets.cells), -1), n_shares)
            shares *= node_weights[buckets.nodes[0]]
            # Messages lie past the tables. They all land in the stack's spare cell.
            cells = np.minimum(buckets.cells, stack.starts[-1])
            np.add.at(counts, cells.ravel(), buckets.for_members(shares).ravel())
    whole = ~touched_tables(stack, gaps)
    if len(costly := elimination.costly):
        keys = content_keys(codes[costly])
        codes[costly] = _draw_roughly(inference, codes[costly], gaps[:, costly], keys)
        whole[:, costly] = True
    tables, rows = np.nonzero(whole)
    np.add.at(counts, stack.cells(codes, tables, rows), n_shares * weights[rows])
