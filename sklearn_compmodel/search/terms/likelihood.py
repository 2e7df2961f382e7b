"""The conditional likelihood of some children, given the sums of their terms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix

# Entries in one (children x states x rows) work array, so that it stays in the cache.
_BLOCK_ENTRIES = 2**18
# In a block of fewer rows, NumPy's calls cost more than their work.
_FEWEST_ROWS = 128
# Within these logits, no float32 overflows or turns so tiny that it is slow.
_LOWEST, _HIGHEST = -40, 20


class Children:
    """Variables to predict that have equally many states, and equally many outputs.

    Their logits are ``root + scale * lift + fixed + outputs @ sums``, in float32.
    Each is kept as its lead over the first state's, which halves the work for two.

    Parameters
    ----------
    states : ndarray of shape (n_children, n_rows)
    weights : ndarray of shape (n_children, n_rows), or (1, n_rows)
    root : ndarray of shape (n_children, n_states)
        The logarithms of the states' shares.
    outputs : ndarray of shape (n_children, n_states, n_outputs), optional
        The children's contrasts. By default each state has its own indicator.
    lift : ndarray of shape (n_children, n_states, n_rows), optional
        What a table's parents add to `root`, with the row itself left out.
    fixed : ndarray of shape (n_children, n_states, n_rows), optional
        What is added in any case.
    """

    def __init__(
        self,
        states: NDArray[np.integer],
        weights: Matrix,
        root: Matrix,
        outputs: Matrix | None = None,
        lift: Matrix | None = None,
        fixed: Matrix | None = None,
    ) -> None:
        self.weights = weights
        self.n_outputs = (root if outputs is None else outputs).shape[-1]
        self._outputs = None if outputs is None else _leads(outputs)
        self._lift = None if lift is None else _leads(lift)
        start = root[..., None] if fixed is None else root[..., None] + fixed
        self._root = _leads(start)
        self._own_root = _own_leads(start, states)
        self._own_lift = None if lift is None else _own_leads(lift, states)
        if outputs is None:
            is_own = states[:, None] == np.arange(1, self.n_outputs)[:, None]
            self._seen = self._expected(is_own.astype(np.float32))
        else:
            pairs = zip(outputs - outputs[:, :1], states, strict=True)
            self._seen = np.stack([leads.T.take(own, 1) for leads, own in pairs])

    def __len__(self) -> int:
        return len(self._root)

    def _spread(self, sums: Matrix) -> Matrix:
        if self._outputs is None:
            return _leads(sums)
        return _product(self._outputs, sums)

    def _expected(self, chances: Matrix, power: int = 1) -> Matrix:
        """Return the mean lead of each output, or of its square."""
        if self._outputs is None:
            first = chances.sum(axis=1, keepdims=True) * (-1) ** power
            return np.concatenate([first, chances], axis=1)
        return _product((self._outputs**power).transpose(0, 2, 1), chances)

    def _chances(
        self, sums: Matrix, scales: Matrix
    ) -> Iterator[tuple[slice, Matrix, Matrix]]:
        """Yield rows, the probabilities past their first state, and the normaliser."""
        n_children, n_leads, _ = self._root.shape
        root = np.broadcast_to(self._root, (n_children, n_leads, sums.shape[-1]))
        step = max(_FEWEST_ROWS, _BLOCK_ENTRIES // (n_children * (n_leads + 1)))
        for start in range(0, sums.shape[-1], step):
            rows = slice(start, start + step)
            logits = self._spread(sums[..., rows])
            logits += root[..., rows]
            if self._lift is not None:
                logits += self._lift[..., rows] * scales[:, None, None]
            peak = np.float32(0)
            if logits.max(initial=0) > _HIGHEST:
                peak = logits.max(axis=1, initial=0)
                logits -= peak[:, None]
            logits.clip(_LOWEST, _HIGHEST, out=logits)
            totals = np.exp(logits, out=logits).sum(axis=1)
            totals += np.exp(np.maximum(-peak, _LOWEST))
            logits /= totals[:, None]
            yield rows, logits, peak + np.log(totals, out=totals)

    def losses(
        self, sums: Matrix, scales: Matrix, slopes: Matrix
    ) -> tuple[Matrix, NDArray[Any]]:
        """Return each row's unweighted loss, and the total's slope in each scale.

        The weighted total's slopes in the (children x outputs x rows) `sums` are
        written into `slopes`, which may be the same array.
        """
        losses = np.empty_like(self._own_root)
        by_scale = np.zeros(len(self), np.float32)
        for rows, chances, normaliser in self._chances(sums, scales):
            seen, weights = self._seen[..., rows], self.weights[:, rows]
            normaliser -= _over_states(seen, sums[..., rows])
            if self._lift is not None and self._own_lift is not None:
                normaliser -= scales[:, None] * self._own_lift[:, rows]
                excess = _over_states(chances, self._lift[..., rows])
                excess -= self._own_lift[:, rows]
                by_scale += np.vecdot(excess, weights)
            np.subtract(normaliser, self._own_root[:, rows], out=losses[:, rows])
            residuals = self._expected(chances)
            residuals -= seen
            np.multiply(residuals, weights[:, None], out=slopes[..., rows])
        return losses, by_scale

    def moments(self, sums: Matrix, scales: Matrix, variances: Matrix) -> NDArray[Any]:
        """Return the weighted total's curvature in each scale.

        The outputs' weighted residuals are written over `sums`, and their weighted
        variances into `variances`.
        """
        by_scale = np.zeros(len(self))
        for rows, chances, _ in self._chances(sums, scales):
            means, weights = self._expected(chances), self.weights[:, None, rows]
            np.multiply(self._seen[..., rows] - means, weights, out=sums[..., rows])
            spread = self._expected(chances, 2) - np.square(means)
            np.multiply(spread.clip(0, np.inf), weights, out=variances[..., rows])
            if self._lift is not None:
                lift = self._lift[..., rows]
                lifted = chances * lift
                spread = _over_states(lifted, lift) - lifted.sum(axis=1) ** 2
                by_scale += np.vecdot(spread, weights[:, 0])
        return by_scale.clip(0)


def _leads(by_state: Matrix) -> Matrix:
    return by_state[:, 1:] - by_state[:, :1]


def _own_leads(by_state: Matrix, states: NDArray[np.integer]) -> Matrix:
    """Pick each row's own state in (children x states x rows or 1) logits."""
    n_children, n_states, n_rows = by_state.shape
    cells = states + np.arange(n_children)[:, None] * n_states
    if n_rows > 1:
        cells *= n_rows
        cells += np.arange(n_rows)
    return by_state.take(cells) - by_state[:, 0]


def _product(matrices: Matrix, values: Matrix) -> Matrix:
    # NumPy has no fast matrix product for an inner size of 1.
    return matrices * values if matrices.shape[-1] == 1 else matrices @ values


def _over_states(first: Matrix, second: Matrix) -> Matrix:
    return np.einsum("csr,csr->cr", first, second)
