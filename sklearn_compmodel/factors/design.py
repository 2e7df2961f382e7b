"""The values that the inputs of terms take in some rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from .._typing import Matrix
from .contrasts import Contrasts
from .stored import NO_CONTRAST

# With more indicators of one variable, looking a row's own up beats multiplying all.
_DENSE_INDICATORS = 48
# Entries that are multiplied at a time, so that they stay in the cache.
BLOCK_ENTRIES = 2**16


class Design(NamedTuple):
    """A matrix of inputs by rows, of which the first are dense and the rest sparse.

    `sparse` is transposed, and None if all inputs are dense.
    """

    dense: Matrix
    sparse: csr_array | None

    def forward(self, weights: Matrix) -> Matrix:
        """Return (outputs x rows) sums, for weights of shape (outputs x inputs)."""
        sums = weights[:, : len(self.dense)] @ self.dense
        if self.sparse is not None:
            sums += (self.sparse @ weights[:, len(self.dense) :].T).T
        return sums

    def backward(self, values: Matrix) -> Matrix:
        """Return (outputs x inputs) sums, for values of shape (outputs x rows)."""
        sums = values @ self.dense.T
        if self.sparse is None:
            return sums
        return np.hstack([sums, (self.sparse.T @ values.T).T])

    def listed(self) -> Matrix:
        """Return the whole matrix as one dense array."""
        if self.sparse is None:
            return self.dense
        return np.vstack([self.dense, self.sparse.toarray().T])

    def squared(self) -> Design:
        """Return the squares of the entries. The sparse ones are 0 or 1."""
        return Design(np.square(self.dense), self.sparse)


class Inputs:
    """Products of contrasts, ready to be evaluated.

    Attributes
    ----------
    order : ndarray of shape (n_inputs,)
        The product that each row of a `Design` holds. Dense ones keep their order.
    n_dense : int
    """

    def __init__(self, contrasts: Contrasts, products: NDArray[Any]) -> None:
        self._sizes = contrasts.sizes
        # The constant's number picks the last contrast, and `is_single` rules it out.
        owners = contrasts.variables(products[:, 0].clip(0))
        states = products[:, 0] - contrasts.indicators(owners, 0)
        is_single = (products[:, 0] != NO_CONTRAST) & (products[:, 1] == NO_CONTRAST)
        is_state = is_single & (states >= 0) & (states < contrasts.sizes[owners])
        # A state looks up one column, so any repeat of its indicator is dense.
        _, firsts = np.unique(np.where(is_state, products[:, 0], -1), return_index=True)
        is_state &= np.bincount(firsts, minlength=len(products)) > 0
        counts = np.bincount(owners[is_state], minlength=len(contrasts.sizes))
        is_sparse = is_state & (counts[owners] > _DENSE_INDICATORS)
        self.order = np.argsort(is_sparse, kind="stable")
        self.n_dense = len(products) - int(is_sparse.sum())
        self._lay_out_dense(contrasts, products[~is_sparse])

        self._wide = np.flatnonzero(counts > _DENSE_INDICATORS)
        widths = contrasts.sizes[self._wide]
        self._wide_starts = widths.cumsum() - widths
        slots = self._wide_starts[self._wide.searchsorted(owners[is_sparse])]
        self._column_of = np.full(widths.sum(), -1, np.int32)
        self._column_of[slots + states[is_sparse]] = np.arange(len(slots))

    def _lay_out_dense(self, contrasts: Contrasts, products: NDArray[Any]) -> None:
        """List the contrasts in use: the smooth ones, and the ranges."""
        used = np.unique(products[products != NO_CONTRAST])
        firsts, lasts = contrasts.ranges(used)
        variables, is_smooth = contrasts.variables(used), firsts < 0
        self._smooth_variables = variables[is_smooth]
        tables = [
            contrasts.values(v, used[is_smooth & (variables == v)])
            for v in np.unique(self._smooth_variables).tolist()
        ]
        self._smooth_values = np.concatenate([np.zeros(0), *tables], axis=None)
        widths = contrasts.sizes[self._smooth_variables]
        self._smooth_starts = (widths.cumsum() - widths)[:, None]
        self._range_variables = variables[~is_smooth]
        self._firsts = firsts[~is_smooth, None]
        self._spans = (lasts - firsts)[~is_smooth, None]

        # Each input's rows among the smooth contrasts, and among the ranges. The
        # padding comes last, and picks a row of ones.
        places = np.where(products < 0, -1, used.searchsorted(products))
        self._smooth_rows, self._range_rows = (
            -np.sort(-np.append(kind.cumsum() * kind - 1, -1)[places]).T
            for kind in (is_smooth, ~is_smooth)
        )
        self._depths = np.array(
            [(rows >= 0).sum(axis=0) for rows in (self._smooth_rows, self._range_rows)]
        )

    def design(self, codes: NDArray[Any], dtype: DTypeLike = np.float64) -> Design:
        """Evaluate the inputs in complete rows of codes."""
        dense = np.empty((self.n_dense, len(codes)), dtype)
        for at, values in self._dense(codes, dtype, 1):
            dense[at] = values
        return Design(dense, self._sparse(codes, dtype) if len(self._wide) else None)

    def add_to(self, sums: Matrix, weights: Matrix, codes: NDArray[Any]) -> None:
        """Add the design's `forward` to some sums, without ever holding all of it."""
        for at, values in self._dense(codes, sums.dtype, 2 * len(weights)):
            sums += weights[:, at] @ values
        if len(self._wide):
            sums += (self._sparse(codes, sums.dtype) @ weights[:, self.n_dense :].T).T

    def _dense(
        self, codes: NDArray[Any], dtype: DTypeLike, fewest: int
    ) -> Iterator[tuple[slice, Matrix]]:
        """Yield runs of the dense inputs with their values.

        It is quickest where neighbouring inputs have equally many smooth contrasts.
        """
        columns = codes.T
        smooth = np.empty((len(self._smooth_variables) + 1, len(codes)), dtype)
        cells = columns[self._smooth_variables] + self._smooth_starts
        self._smooth_values.astype(dtype).take(cells, out=smooth[:-1], mode="clip")
        flags = np.empty((len(self._firsts) + 1, len(codes)), bool)
        # Below its range a state wraps round to a large number.
        offsets = columns[self._range_variables] - self._firsts.astype(codes.dtype)
        unsigned = f"u{codes.itemsize}"
        np.less_equal(offsets.view(unsigned), self._spans.astype(unsigned), flags[:-1])
        smooth[-1] = flags[-1] = 1
        step = max(fewest, BLOCK_ENTRIES // (len(codes) + 1))
        for start in range(0, self.n_dense, step):
            at = slice(start, min(start + step, self.n_dense))
            n_smooth, n_ranges = self._depths[:, at].max(axis=1).tolist()
            # Ranges are multiplied as bytes, in an eighth of the time.
            ranges = self._range_rows[: n_ranges or 1, at]
            if n_smooth:
                values = _product(smooth, self._smooth_rows[:n_smooth, at])
                if n_ranges:
                    values *= _product(flags, ranges)
            else:
                values = _product(flags, ranges).astype(dtype)
            yield at, values

    def _sparse(self, codes: NDArray[Any], dtype: DTypeLike) -> csr_array:
        found = self._column_of[codes[:, self._wide] + self._wide_starts]
        is_used = found >= 0
        starts = np.concatenate([[0], is_used.sum(axis=1).cumsum()]).astype(np.int32)
        return csr_array(
            (np.ones(starts[-1], dtype), found[is_used], starts),
            shape=(len(codes), len(self.order) - self.n_dense),
        )


def _product(table: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """Multiply the rows of a table that each column of `rows` names."""
    values = table.take(rows[0], axis=0)
    for more in rows[1:]:
        values *= table.take(more, axis=0)
    return values
