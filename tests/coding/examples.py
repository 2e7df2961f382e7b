"""The paper's example, and random tables and models, for the tests of the codes."""

import heapq

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from sklearn_compmodel.tables import SMOOTHING_LEVELS, Marginal

PAPER_SIZES = [2] * 9 + [3] * 9 + [4] * 6
# Table 1 of the paper: numerator, cells that hold it, length of its code word.
PAPER_ROWS = [
    *[(0, 36, 3), (2, 28, 3), (1, 24, 3), (3, 23, 3)],
    *[(5, 17, 4), (4, 15, 4), (7, 13, 4), (6, 8, 4)],
    *[(8, 8, 5), (11, 6, 5), (10, 5, 5), (12, 5, 5), (13, 5, 5)],
    *[(9, 4, 6), (14, 3, 6), (15, 2, 7), (19, 2, 7)],
    *[(value, 1, 8) for value in (16, 17, 18, 20, 24, 25, 27, 30, 32, 33, 39, 42)],
]
SIZES = (2, 3, 4, 5, 1, 7, 2)
BASES = [1, 2, 3, 8, 31, 200, 1207, 10**7, 2**31, 2**53 + 1, 2**62 - 1]

quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def paper_table():
    values, n_cells, _ = zip(*PAPER_ROWS, strict=True)
    return np.repeat(values, n_cells).reshape(4, 2, 3, 3, 3)


def random_cells(n_cells, base, concentration, seed=0):
    rng = np.random.default_rng(seed)
    return rng.multinomial(base, rng.dirichlet(np.full(n_cells, concentration)))


def optimal_message_bits(frequencies):
    """Huffman's algorithm as in a textbook, one symbol at a time."""
    heap, bits = sorted(frequencies), 0
    while len(heap) > 1:
        weight = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, weight)
        bits += weight
    return bits


def cells(n_cells):
    """Flat tables: drawn from a distribution, or made of a few values."""
    drawn = st.builds(
        random_cells,
        st.just(n_cells),
        st.sampled_from(BASES) | st.integers(1, 5000),
        st.sampled_from([0.02, 0.3, 1.0, 1000.0]),
        st.integers(0, 1000),
    )
    few_valued = st.builds(
        lambda values, seed: np.random.default_rng(seed).choice(values, n_cells),
        st.lists(st.integers(0, 2**40), min_size=1, max_size=4),
        st.integers(0, 1000),
    )
    return drawn | few_valued.filter(np.any)


@st.composite
def marginals(draw):
    variables = draw(st.permutations(range(len(SIZES))))[: draw(st.integers(1, 5))]
    shape = [SIZES[variable] for variable in variables]
    table = draw(cells(int(np.prod(shape)))).reshape(shape)
    smoothing = draw(st.lists(st.integers(0, SMOOTHING_LEVELS - 1), max_size=25))
    return Marginal(tuple(variables), table, tuple(smoothing))
