"""What the price of a table depends on, for a whole batch of tables at once."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from .bitstream import Integers, bit_lengths


class Census:
    """How often each value occurs in each table. No code's length depends on more.

    Attributes
    ----------
    n_cells, bases : ndarray of shape (n_tables,)
        The size and the sum of each table.
    base_widths, widths : ndarray of shape (n_tables,)
        The bit length of each table's sum, and of its largest value.
    n_distinct, firsts : ndarray of shape (n_tables,)
        The length and the start of each table's stretch of `frequencies`.
    frequencies : ndarray
        How many cells hold each distinct value, table after table.
    magnitudes : ndarray of shape (widths.max() + 1, n_tables)
        How many cells of each table hold a value of each bit length.
    """

    def __init__(self, tables: Sequence[Integers]) -> None:
        edges = [0, *accumulate([table.size for table in tables])]
        cells = np.concatenate(tables, axis=None, dtype=np.int64)
        for start, stop in pairwise(edges):
            cells[start:stop].sort()
        bounds = np.array(edges)
        self.n_cells = bounds[1:] - bounds[:-1]
        self.bases = np.add.reduceat(cells, bounds[:-1])
        self.base_widths = bit_lengths(self.bases)

        is_new = np.empty(len(cells) + 1, bool)
        np.not_equal(cells[1:], cells[:-1], out=is_new[1:-1])
        is_new[bounds] = True
        runs = is_new.nonzero()[0]
        self.frequencies = runs[1:] - runs[:-1]
        run_bounds = runs.searchsorted(bounds)
        self.firsts = run_bounds[:-1]
        self.n_distinct = run_bounds[1:] - self.firsts

        lengths = bit_lengths(cells[runs[:-1]])
        self.widths = lengths[run_bounds[1:] - 1]
        n_tables = len(tables)
        slots = lengths * n_tables + np.arange(n_tables).repeat(self.n_distinct)
        n_slots = (self.widths.max() + 1) * n_tables
        magnitudes = np.bincount(slots, self.frequencies, n_slots)
        self.magnitudes = magnitudes.astype(np.int64).reshape(-1, n_tables)
