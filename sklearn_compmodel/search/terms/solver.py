"""Fit the terms of many children at once, by penalised conditional likelihood.

The children share one design, so a pass over the rows is two matrix products. Each
takes its own quasi-Newton steps.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix
from ...factors import Design
from .likelihood import Children

# Steps whose curvature is remembered.
_MEMORY = 16
# Directions in which the inputs move together that the preconditioner knows.
_RANK = 12
# Measuring the curvature costs two passes, so it waits for this many steps.
_STALE = 4
# The prior variance of the root of a table's scale, about 1.
_SCALE_VARIANCE = 0.05


class _Point(NamedTuple):
    """Coefficients with a last column for the scales, and the loss without a prior."""

    at: Matrix
    losses: NDArray[np.float64]
    slopes: Matrix


class Solver:
    """Minimises the children's loss under independent Gaussian priors.

    Coefficients are (outputs x inputs), with the outputs of one child after another.
    The design's first input must be the constant. The others are centred, so that no
    prior and no dropped input moves a child's shares.

    Parameters
    ----------
    design : Design
        In float32.
    children : sequence of Children
    start : ndarray, optional
        The `coefficients` to start from, instead of zeros.
    scales : ndarray, optional
        The `scales` to start from, instead of ones.

    Attributes
    ----------
    means : ndarray of shape (n_inputs,)
        What is taken off each input. It is 0 for the constant.
    owner : ndarray of shape (n_outputs,)
        The child of each output.
    """

    def __init__(
        self,
        design: Design,
        children: Sequence[Children],
        start: Matrix | None = None,
        scales: Matrix | None = None,
    ) -> None:
        self.design, self.children = design, children
        widths = np.array([c.n_outputs for c in children for _ in range(len(c))])
        self.owner = np.arange(len(widths)).repeat(widths)
        self._firsts = widths.cumsum() - widths
        shares = children[0].weights.sum(axis=0, keepdims=True)
        shares /= shares.sum()
        self.means = design.backward(shares)[0]
        deviations = np.sqrt(
            (self._squares.backward(shares)[0] - self.means**2).clip(0)
        )
        self.means[0] = deviations[0] = 0
        self._directions = self._main_directions(shares, deviations)
        self._history: deque[tuple[Matrix, Matrix]] = deque(maxlen=_MEMORY)
        at = np.zeros((len(self.owner), len(self.means) + 1), np.float32)
        if start is not None:
            at[:, :-1] = start
        if scales is not None:
            at[self._firsts, -1] = np.sqrt(scales) - 1
        self._point = self._evaluate(at)
        self._curvature = np.zeros_like(at)
        self._steps_unmeasured = _STALE

    @cached_property
    def _squares(self) -> Design:
        return self.design.squared()

    @property
    def coefficients(self) -> Matrix:
        """The coefficients of the centred inputs."""
        return self._point.at[:, :-1]

    @property
    def curvature(self) -> Matrix:
        """The loss's second derivative in each coefficient, as last measured."""
        return self._curvature[:, :-1]

    @property
    def scales(self) -> Matrix:
        """The power to which each child's table is raised."""
        return self._scales(self._point.at)

    @property
    def losses(self) -> NDArray[np.float64]:
        """Each child's weighted loss in nats, without the prior."""
        return self._point.losses

    def use_rows(self, design: Design, children: Sequence[Children]) -> None:
        """Go on with more rows of the same inputs and children, and like curvature."""
        growth = children[0].weights.sum() / self.children[0].weights.sum()
        self.design, self.children = design, children
        vars(self).pop("_squares", None)
        self._curvature *= growth
        for _, change in self._history:
            change *= growth
        self._point, self._steps_unmeasured = self._evaluate(self._point.at), 0

    def row_losses(self) -> Matrix:
        """Return the unweighted loss of each child in each row."""
        sums = self.forward(self.coefficients)
        return np.vstack(
            [
                group.losses(part, scales, part)[0]
                for group, part, scales in self._parts(sums, self.scales)
            ]
        )

    def moments(self) -> tuple[Matrix, Matrix, NDArray[Any]]:
        """Return weighted (outputs x rows) residuals and variances.

        Also return the curvature in each child's scale.
        """
        residuals = self.forward(self.coefficients)
        variances = np.empty_like(residuals)
        by_scale = [
            group.moments(sums, scales, spread)
            for (group, sums, scales), (_, spread, _) in zip(
                self._parts(residuals, self.scales),
                self._parts(variances, self.scales),
                strict=True,
            )
        ]
        return residuals, variances, np.concatenate(by_scale)

    def forward(self, coefficients: Matrix) -> Matrix:
        """Return the (outputs x rows) sums of the centred inputs."""
        weights = coefficients.copy()
        weights[:, 0] -= coefficients @ self.means
        return self.design.forward(weights)

    def backward(self, values: Matrix) -> Matrix:
        """Return the (outputs x inputs) sums of some values times centred inputs."""
        sums = self.design.backward(values)
        sums -= sums[:, :1] * self.means
        return sums

    def solve(
        self, variances: Matrix, n_passes: int, tolerance: float = 0.05
    ) -> Matrix:
        """Take steps from where the last call ended, under new prior variances.

        A coefficient of variance 0 is 0. Steps end once they promise less than
        `tolerance` nats a child. Return the share of each coefficient that the rows
        determine, and not the prior.
        """
        prior = np.zeros_like(self._point.at)
        prior[:, :-1], prior[self._firsts, -1] = variances, _SCALE_VARIANCE
        is_free = prior > 0
        if self._point.at[~is_free].any():
            self._point = self._evaluate(self._point.at * is_free)
            self._history.clear()
        penalty = is_free / np.maximum(prior, np.float32(1e-20))
        if self._steps_unmeasured >= _STALE:
            self._measure_curvature()
        inverse = _Inverse(self._curvature, prior, self._directions)
        pairs = [self._pair(s, y, penalty, is_free) for s, y in self._history]
        point, reach = self._point, np.ones((len(self.owner), 1), np.float32)
        for _ in range(n_passes):
            slopes = point.slopes * is_free + penalty * point.at
            step = self._newton_step(slopes, pairs[-_MEMORY:], inverse)
            if -self._dots(step, slopes).mean() < 2 * tolerance:
                break
            step *= reach
            self._steps_unmeasured += 1
            trial = self._evaluate(point.at + step)
            self._history.append((step, trial.slopes - point.slopes))
            pairs.append(self._pair(*self._history[-1], penalty, is_free))
            dearer = self._dots(penalty * step, point.at + step / 2)
            is_better = trial.losses + dearer < point.losses
            rows = is_better[self.owner, None]
            point = _Point(
                np.where(rows, trial.at, point.at),
                np.where(is_better, trial.losses, point.losses),
                np.where(rows, trial.slopes, point.slopes),
            )
            reach = np.where(rows, np.minimum(2 * reach, 1), reach / 2)
        self._point = point
        return inverse.determined()[:, :-1]

    def _scales(self, at: Matrix) -> Matrix:
        # As a square it cannot turn negative, where the row left out would give its
        # own state away.
        return np.square(1 + at[self._firsts, -1])

    def _parts(
        self, sums: Matrix, scales: Matrix
    ) -> Iterator[tuple[Children, Matrix, Matrix]]:
        row = child = 0
        for group in self.children:
            part = sums[row : (row := row + len(group) * group.n_outputs)]
            own = scales[child : (child := child + len(group))]
            yield group, part.reshape(len(group), group.n_outputs, -1), own

    def _evaluate(self, at: Matrix) -> _Point:
        sums = self.forward(at[:, :-1])
        losses, by_scale = [], []
        for group, part, scales in self._parts(sums, self._scales(at)):
            by_row, slope = group.losses(part, scales, part)
            losses.append((by_row * group.weights).sum(axis=1, dtype=np.float64))
            by_scale.append(slope)
        slopes = np.zeros_like(at)
        slopes[:, :-1] = self.backward(sums)
        roots = 1 + at[self._firsts, -1]
        slopes[self._firsts, -1] = 2 * roots * np.concatenate(by_scale)
        return _Point(at, np.concatenate(losses), slopes)

    def _dots(self, first: Matrix, second: Matrix) -> Matrix:
        return np.add.reduceat(np.vecdot(first, second), self._firsts)

    def _pair(
        self, step: Matrix, change: Matrix, penalty: Matrix, is_free: NDArray[np.bool_]
    ) -> tuple[Matrix, Matrix, Matrix]:
        """Return a step, what it does to the penalised slopes, and 1 / curvature."""
        step = step * is_free
        change = change * is_free + penalty * step
        bend = self._dots(step, change)
        return step, change, (bend > 1e-6) / np.maximum(bend, np.float32(1e-6))

    def _newton_step(
        self,
        slopes: Matrix,
        pairs: Sequence[tuple[Matrix, Matrix, Matrix]],
        inverse: _Inverse,
    ) -> Matrix:
        """Return the limited-memory BFGS step of each child."""
        direction, shares = -slopes, []
        for step, change, weight in reversed(pairs):
            shares.append(weight * self._dots(step, direction))
            direction -= shares[-1][self.owner, None] * change
        direction = inverse.times(direction)
        if pairs:
            # Correlated inputs make the preconditioner overshoot. The last step shows
            # by how much, and a quarter fewer steps then fail.
            _, change, weight = pairs[-1]
            excess = weight * self._dots(change, inverse.times(change))
            direction /= np.where(excess > 0, excess, 1).clip(0.25)[self.owner, None]
        for step, change, weight in pairs:
            share = shares.pop() - weight * self._dots(change, direction)
            direction += share[self.owner, None] * step
        return direction

    def _main_directions(self, shares: Matrix, deviations: Matrix) -> Matrix:
        """Return U, of shape (inputs + 1, rank), with correlations near U U' + diag."""
        scale = (deviations > 1e-3) / np.maximum(deviations, np.float32(1e-3))
        rank = min(_RANK, len(scale))
        image: Matrix
        image = np.random.default_rng(0).standard_normal((rank, len(scale)), "f")
        for _ in range(2):
            basis = np.linalg.qr(image.T)[0].T
            image = self.backward(self.forward(basis * scale) * shares) * scale
        # Nystrom's form never exceeds the correlations, so the diagonal is positive.
        values, vectors = np.linalg.eigh((image @ basis.T).astype(np.float64))
        factor = image.T @ (vectors / np.sqrt(values.clip(0) + 1e-3))
        # The diagonal has about 1 in every direction already.
        sizes, axes = np.linalg.eigh(factor.T @ factor)
        factor = factor @ (axes * np.sqrt((1 - 0.5 / sizes.clip(0.5)).clip(0)))
        return np.vstack([factor, np.zeros(rank)]).astype(np.float32)

    def _measure_curvature(self) -> None:
        _, variances, by_scale = self.moments()
        sums = self.design.backward(variances)
        curvature = np.zeros_like(self._curvature)
        curvature[:, :-1] = self._squares.backward(variances)
        curvature[:, :-1] += self.means * (sums[:, :1] * self.means - 2 * sums)
        curvature[self._firsts, -1] = 4 * np.maximum(self.scales, 0.25) * by_scale
        self._curvature, self._steps_unmeasured = curvature.clip(0), 0


class _Inverse:
    """Inverts each output's curvature, taken as a diagonal plus a few directions."""

    def __init__(self, curvature: Matrix, prior: Matrix, directions: Matrix) -> None:
        # A floor, since the rows where a child is in doubt correlate otherwise.
        apart = np.maximum(1 - np.square(directions).sum(axis=1), 0.1)
        self._prior, self._directions = prior, directions
        self._diagonal = prior / (1 + prior * curvature * apart)
        self._reach = self._diagonal * np.sqrt(curvature)
        rank = directions.shape[1]
        self._pairs = (directions[:, :, None] * directions[:, None]).reshape(
            -1, rank**2
        )
        inner = ((self._diagonal * curvature) @ self._pairs).reshape(-1, rank, rank)
        self._inner = np.linalg.inv(inner + np.eye(rank)).astype(np.float32)

    def times(self, slopes: Matrix) -> Matrix:
        """Apply the inverse, by Woodbury's identity."""
        along = self._inner @ ((self._reach * slopes) @ self._directions)[..., None]
        shared = along[..., 0] @ self._directions.T
        return self._diagonal * slopes - self._reach * shared

    def determined(self) -> Matrix:
        """Return 1 less each coefficient's posterior variance over its prior one."""
        shared = self._inner.reshape(len(self._inner), -1) @ self._pairs.T
        posterior = self._diagonal - np.square(self._reach) * shared
        left = posterior / np.maximum(self._prior, np.float32(1e-20))
        return (1 - left).clip(0, 1) * (self._prior > 0)
