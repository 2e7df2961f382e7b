"""The conditional likelihood of some children, given the sums of their terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix

# Entries in one (children x states x rows) work array, so that it stays in the cache.
_BLOCK_ENTRIES = 2**17
_FEWEST_ROWS = 128


@dataclass(frozen=True, eq=False)
class Children:
    """Variables to predict that have equally many states, and equally many outputs.

    Their logits are ``root + scale * lift + fixed + outputs @ sums``, in float32.

    Attributes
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

    states: NDArray[np.integer]
    weights: Matrix
    root: Matrix
    outputs: Matrix | None = None
    lift: Matrix | None = None
    fixed: Matrix | None = None

    def __len__(self) -> int:
        return len(self.states)

    @property
    def n_outputs(self) -> int:
        """The number of outputs of each child."""
        return (self.root if self.outputs is None else self.outputs).shape[-1]

    @cached_property
    def _seen(self) -> Matrix:
        """The outputs in each row's own state, as (children x outputs x rows)."""
        if self.outputs is None:
            return (self.states[:, None] == np.arange(self.n_outputs)[:, None]).astype(
                "f"
            )
        return np.stack(
            [o.T.take(s, 1) for o, s in zip(self.outputs, self.states, strict=True)]
        )

    @cached_property
    def _own(self) -> tuple[Matrix, Matrix | float]:
        """The root and the lift of each row's own state."""
        root = np.take_along_axis(self.root, self.states, axis=1)
        if self.fixed is not None:
            root += np.take_along_axis(self.fixed, self.states[:, None], axis=1)[:, 0]
        if self.lift is None:
            return root, 0.0
        return root, np.take_along_axis(self.lift, self.states[:, None], axis=1)[:, 0]

    def _expected(self, chances: Matrix, power: int = 1) -> Matrix:
        if self.outputs is None:
            return chances
        return (self.outputs**power).transpose(0, 2, 1) @ chances

    def _chances(
        self, sums: Matrix, scales: Matrix
    ) -> Iterator[tuple[slice, Matrix, Matrix]]:
        """Yield rows, their states' probabilities, and the logits' normaliser."""
        step = max(_FEWEST_ROWS, _BLOCK_ENTRIES // self.root.size)
        for start in range(0, self.states.shape[1], step):
            rows = slice(start, start + step)
            logits = np.empty((*self.root.shape, self.states[:, rows].shape[1]), "f")
            if self.lift is None:
                logits[...] = self.root[..., None]
            else:
                np.multiply(self.lift[..., rows], scales[:, None, None], out=logits)
                logits += self.root[..., None]
            if self.fixed is not None:
                logits += self.fixed[..., rows]
            logits += self._spread(sums[..., rows])
            peak = logits.max(axis=1)
            logits -= peak[:, None]
            # Tinier floats than this leaves are many times slower to compute with.
            np.maximum(logits, -40, out=logits)
            totals = np.exp(logits, out=logits).sum(axis=1)
            logits *= (1 / totals)[:, None]
            yield rows, logits, peak + np.log(totals)

    def _spread(self, sums: Matrix) -> Matrix:
        if self.outputs is None:
            return sums
        # NumPy has no fast matrix product for an inner size of 1.
        return self.outputs * sums if self.n_outputs == 1 else self.outputs @ sums

    def losses(
        self, sums: Matrix, scales: Matrix, slopes: Matrix
    ) -> tuple[Matrix, NDArray[Any]]:
        """Return each row's unweighted loss, and the total's slope in each scale.

        The weighted total's slopes in the (children x outputs x rows) `sums` are
        written into `slopes`, which may be the same array.
        """
        root, lift = self._own
        losses = -(root + scales[:, None] * lift)
        by_scale = np.zeros_like(losses) - lift
        for rows, chances, normaliser in self._chances(sums, scales):
            seen = self._seen[..., rows]
            losses[:, rows] += normaliser - _over_states(seen, sums[..., rows])
            if self.lift is not None:
                by_scale[:, rows] += _over_states(chances, self.lift[..., rows])
            residuals = self._expected(chances)
            residuals -= seen
            np.multiply(residuals, self.weights[:, None, rows], out=slopes[..., rows])
        return losses, np.vecdot(by_scale, self.weights)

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
            np.multiply(np.maximum(spread, 0), weights, out=variances[..., rows])
            if self.lift is not None:
                lifted = chances * self.lift[..., rows]
                spread = _over_states(lifted, self.lift[..., rows]) - lifted.sum(1) ** 2
                by_scale += np.vecdot(spread, weights[:, 0])
        return by_scale.clip(0)


def _over_states(first: Matrix, second: Matrix) -> Matrix:
    return np.einsum("csr,csr->cr", first, second)
