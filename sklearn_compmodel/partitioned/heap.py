"""Let a task reuse its work arrays' memory on Dask's workers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# Below the size from which glibc maps an allocation apart from the heap.
_PIECE_BYTES = 120_000
# glibc gives a thread its heap in stretches of 64 MiB.
_MAX_BYTES = 60_000_000
_BYTES_PER_CELL = 32


@contextmanager
def reused_memory(n_cells: int) -> Iterator[None]:
    """Hold a stretch of the heap open for the work on a table of `n_cells` cells.

    Dask tells glibc to return freed memory to the system at once, and fetching the
    pages of each new work array then takes as long as the work. But only the top of
    the heap is returned, so the free space under one live piece is reused until that
    piece goes too. Space that is never written to costs next to nothing.
    """
    n_pieces = min(_MAX_BYTES, _BYTES_PER_CELL * n_cells) // _PIECE_BYTES
    pieces = [np.empty(_PIECE_BYTES, np.uint8) for _ in range(n_pieces)]
    del pieces[:-1]
    yield
