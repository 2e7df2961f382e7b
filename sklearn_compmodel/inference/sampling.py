"""Draw independent rows, one variable after another."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from .._typing import Floats
from ..factors import Network
from .arrays import Codes, pick
from .conditionals import Table

# Enough to hide Python's calls, and few enough for the sums of terms to stay cached.
_BLOCK_ROWS = 2**14

Random = np.random.Generator | np.random.RandomState


def _bounds(probabilities: Floats) -> Floats:
    """Return cumulative probabilities, padded with 1 to a power of two a row."""
    n_states = probabilities.shape[-1]
    sums = probabilities.reshape(-1, n_states).cumsum(axis=1)
    bounds = np.ones((len(sums), 1 << (n_states - 1).bit_length()))
    # Ending on exactly 1 keeps a last state of probability 0 from being drawn.
    np.divide(sums, sums[:, -1:], out=bounds[:, :n_states], where=sums[:, -1:] > 0)
    return bounds


def _search(bounds: Floats, contexts: Codes, rng: Random) -> Codes:
    """Draw a state in each context, by a binary search in its row of bounds."""
    width, flat = bounds.shape[1], bounds.ravel()
    # Narrow numbers add several times faster.
    cells = contexts.astype(np.min_scalar_type(-len(flat) - 1)) * width
    uniforms, step = rng.random(len(contexts)), width
    while step := step // 2:
        cells += (uniforms >= flat[step - 1 :].take(cells)) * cells.dtype.type(step)
    return cells & (width - 1)


def draw_chain(codes: Codes, chain: Iterable[Table], rng: Random) -> None:
    """Draw each table's last variable, given the cells that are already set."""
    for (*parents, child), probabilities in chain:
        contexts = np.zeros(len(codes), np.intp)
        for parent, size in zip(parents, probabilities.shape, strict=False):
            contexts = contexts * size + codes[:, parent]
        codes[:, child] = _search(_bounds(probabilities), contexts, rng)


def draw_rest(
    network: Network, codes: Codes, settled: Collection[int], rng: Random
) -> None:
    """Draw all variables but the settled ones, which hold their own ancestors."""
    plain = set(network.order) - set(settled) - network.terms.keys()
    bounds = {v: _bounds(np.exp(network.log_tables[v])) for v in plain}
    within = {v: _bounds(np.exp(network.step_table(v))) for v in network.log_shares}
    for start in range(0, len(codes), _BLOCK_ROWS):
        states = codes[start : start + _BLOCK_ROWS].T
        for v, sums in network.walk(states, drawn=True):
            if v in plain:
                own = _search(
                    bounds[v], network.contexts(v, states, len(states[v])), rng
                )
                states[v] = _search(within[v], own, rng) if v in within else own
            elif v not in settled:
                weights = np.exp(network.logits(v, states, sums))
                states[v] = pick(weights, rng.random(len(states[v])))
