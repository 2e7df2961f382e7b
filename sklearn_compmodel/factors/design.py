"""The values that the inputs of terms take in some rows."""

from __future__ import annotations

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
_BLOCK_ENTRIES = 2**16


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
        """List the contrasts in use: the smooth ones, the ranges, and the constant."""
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

        row_of = np.append(np.argsort(np.argsort(~is_smooth, kind="stable")), len(used))
        rows = row_of[np.where(products < 0, -1, used.searchsorted(products))]
        self._rows = rows.T
        self._degrees = (products != NO_CONTRAST).sum(axis=1)

    def design(self, codes: NDArray[Any], dtype: DTypeLike = np.float64) -> Design:
        """Evaluate the inputs in complete rows of codes."""
        columns, n_smooth = codes.T, len(self._smooth_variables)
        values = np.empty((n_smooth + len(self._firsts) + 1, len(codes)), dtype)
        cells = columns[self._smooth_variables] + self._smooth_starts
        self._smooth_values.astype(dtype).take(
            cells, out=values[:n_smooth], mode="clip"
        )
        # Below its range a state wraps round to a large number.
        offsets = columns[self._range_variables] - self._firsts.astype(codes.dtype)
        unsigned = f"u{codes.itemsize}"
        values[n_smooth:-1] = offsets.view(unsigned) <= self._spans.astype(unsigned)
        values[-1] = 1
        dense = np.empty((self.n_dense, len(codes)), dtype)
        step = _BLOCK_ENTRIES // (len(codes) + 1) + 1
        for start in range(0, self.n_dense, step):
            at = slice(start, start + step)
            values.take(self._rows[0, at], axis=0, out=dense[at], mode="clip")
            for rows in self._rows[1 : self._degrees[at].max(), at]:
                dense[at] *= values[rows]
        return Design(dense, self._sparse(codes, dtype) if len(self._wide) else None)

    def _sparse(self, codes: NDArray[Any], dtype: DTypeLike) -> csr_array:
        found = self._column_of[codes[:, self._wide] + self._wide_starts]
        is_used = found >= 0
        starts = np.concatenate([[0], is_used.sum(axis=1).cumsum()]).astype(np.int32)
        return csr_array(
            (np.ones(starts[-1], dtype), found[is_used], starts),
            shape=(len(codes), len(self.order) - self.n_dense),
        )
