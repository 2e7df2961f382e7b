"""The tables that hold the target, as evidence whose weight is to be fitted.

Tables count the same evidence more than once wherever a link is missing. So each is
raised to an exponent, which leave-one-out log loss chooses.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import entr

from ...rows import CellNumbering, Rows, Variables
from ...tables import EXPONENTS, Conditional, without_parent
from .sums import Floats, Logits, loss_and_gradients

# Gaussian priors draw exponents toward their mean, and the mean toward a usual value.
_SPREAD_PRECISION = 10.0
_MEAN_PRECISION = 1.0
USUAL_EXPONENT = 0.7
# Without this rough scale, the first step of a descent runs into the bounds.
_CURVATURE_PER_ROW = 0.1
_LEAST_TILT_PRECISION = 0.5
_TILT_PRECISION_PER_NAT = 14.0
_FREELY_TILTED = 24
_CLEAR_SHARE = 0.1
_TILT_STEPS = 15
# Many tilts leave the classes' loss as it is. This much of the joint model's loss picks
# those that keep the features' shares.
_JOINT_SHARE = 0.05


class Evidence:
    """Smoothed tables of features given the target, flattened with the class last."""

    def __init__(
        self,
        rows: Rows,
        log_prior: Floats,
        families: Sequence[Variables],
        tables: Sequence[NDArray],
        conditionals: Sequence[Conditional],
    ) -> None:
        self._rows, self._log_prior, self._families = rows, log_prior, families
        self._target, n_classes = len(rows.sizes) - 1, len(log_prior)
        self.numbering = CellNumbering(
            [tuple(v for v in family if v != self._target) for family in families],
            rows.sizes,
        )
        self._starts = self.numbering.offsets[:-1] * n_classes
        self._lengths = np.diff(self.numbering.offsets) * n_classes
        smoothed = np.log(self.flatten([c.probabilities for c in conditionals]))
        self._own = np.log(self.flatten([c.left_out for c in conditionals])) - smoothed
        plain = [
            without_parent(c.probabilities, table, family.index(self._target))
            for family, table, c in zip(families, tables, conditionals, strict=True)
        ]
        self._plain = np.log(self.flatten(plain))
        self._ratio = smoothed - self._plain
        widths = np.array([rows.sizes[family[-1]] for family in families])
        widths = np.repeat(widths, np.diff(self.numbering.offsets) // widths)
        contexts = np.repeat(np.arange(len(widths)), widths)
        self._context = (contexts[:, None] * n_classes + np.arange(n_classes)).ravel()

    def flatten(self, tables: Sequence[NDArray]) -> Floats:
        """Lay one table for each family end to end."""
        return np.concatenate(
            [
                table.transpose(self._class_last(family)).ravel()
                for table, family in zip(tables, self._families, strict=True)
            ],
            dtype=np.float64,
        )

    def unflatten(self, values: Floats) -> list[Floats]:
        """Undo `flatten`."""
        tables = self.numbering.split(values.reshape(-1, len(self._log_prior)))
        return [
            table.transpose(np.argsort(self._class_last(family)))
            for table, family in zip(tables, self._families, strict=True)
        ]

    def _class_last(self, family: Variables) -> list[int]:
        return sorted(range(len(family)), key=lambda axis: family[axis] == self._target)

    def context_totals(self, values: Floats) -> Floats:
        """Give each cell the sum over the states of its table's feature."""
        return np.bincount(self._context, values)[self._context]

    def class_means(self, values: Floats, counts: Floats) -> Floats:
        """Give each cell the mean over the classes, which the counts weigh."""
        by_class = counts.reshape(-1, len(self._log_prior))
        sums = (values.reshape(by_class.shape) * by_class).sum(axis=1)
        return np.repeat(sums / (by_class.sum(axis=1) + 1e-9), by_class.shape[1])

    def logits(self, exponents: Floats, tilts: Floats | float = 0.0) -> Logits:
        """Return the log-odds with tables raised to exponents and cells tilted."""
        spread = np.repeat(exponents, self._lengths)
        terms = self._plain + spread * self._ratio + tilts
        terms -= np.log(np.bincount(self._context, np.exp(terms)))[self._context]
        return Logits(self.numbering, self._log_prior, terms, spread * self._own)

    def _loss(
        self, exponents: Floats, tilts: Floats | float, counts: Floats | None = None
    ) -> tuple[float, Floats, Floats]:
        """Return the classes' loss, plus the features' own on `counts` if given."""
        logits = self.logits(exponents, tilts)
        loss, gradient, own_gradient = loss_and_gradients(self._rows, logits)
        if counts is not None:
            loss -= (counts * logits.terms).sum()
            gradient -= counts
        gradient -= np.exp(logits.terms) * self.context_totals(gradient)
        return loss, gradient, own_gradient

    def loss_and_slopes(self, exponents: Floats) -> tuple[float, Floats]:
        """Return the log loss of the classes, and its gradient in the exponents."""
        loss, gradient, own_gradient = self._loss(exponents, 0.0)
        slopes = gradient * self._ratio + own_gradient * self._own
        return loss, np.add.reduceat(slopes, self._starts)

    def blended_loss(self, exponents: Floats, counts: Floats) -> float:
        """Return the loss that tilts are to lower, given the exact counts."""
        return self._loss(exponents, 0.0, self._joint_share(counts))[0]

    def _joint_share(self, counts: Floats) -> Floats:
        # The counts may be of more rows than the loss is summed over.
        n_rows = self._rows.weight / self._rows.unit
        return counts * (_JOINT_SHARE * n_rows / counts[: self._lengths[0]].sum())

    def fit_exponents(
        self, start: Floats, groups: NDArray[np.integer], n_steps: int
    ) -> tuple[Floats, float]:
        """Return better exponents, and the penalised loss that they reach.

        Tables with the same entry in `groups` share one exponent.
        """
        _, first, group, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        # A large group has the data to speak for itself, and takes shorter steps.
        n_rows = self._rows.weight / self._rows.unit
        trust, scale = 1 / sizes, np.sqrt(_CURVATURE_PER_ROW * n_rows * sizes)

        def objective(steps: Floats) -> tuple[float, Floats]:
            exponents = steps / scale
            loss, slopes = self.loss_and_slopes(exponents[group])
            mean = np.average(exponents, weights=trust)
            spread, offset = exponents - mean, mean - USUAL_EXPONENT
            pull = _SPREAD_PRECISION * trust * spread
            loss += ((pull * spread).sum() + _MEAN_PRECISION * offset**2) / 2
            pull += _MEAN_PRECISION * offset * trust / trust.sum()
            return loss, (np.bincount(group, slopes) + pull) / scale

        bounds = Bounds(0, EXPONENTS[-1] * scale)
        steps, loss = _descend(objective, start[first] * scale, n_steps, bounds)
        return (steps / scale)[group], loss

    def fit_tilts(self, exponents: Floats, counts: Floats) -> Floats:
        """Return a change to each cell's log-probability that lowers the loss."""
        # Steps are scaled by the curvature, which a cell's own errors estimate.
        before, _, errors = self._loss(exponents, 0.0)
        # The noisier the classes, the less a cell's residuals are to be trusted.
        noise = before * self._rows.unit / self._rows.weight
        precision = _LEAST_TILT_PRECISION + _TILT_PRECISION_PER_NAT * noise
        # Where the tables tell next to nothing, tilts would only fit noise.
        explained = 1 - noise / entr(np.exp(self._log_prior)).sum()
        precision /= np.clip(explained / _CLEAR_SHARE, 0.01, 1)
        # Nor may many tables, or faint ones, add up to more freedom than a few have.
        shares = np.minimum(exponents * exponents.sum() / (exponents**2).sum(), 1) ** 2
        precision *= max(1, shares.sum() / _FREELY_TILTED) / shares.repeat(
            self._lengths
        )
        # An empty cell has no count to move.
        free = np.flatnonzero(counts)
        precision = precision[free]
        faithful = self._joint_share(counts)
        scale = 1 / np.sqrt(precision - errors[free] + faithful[free])
        tilts = np.zeros(len(counts))

        def objective(steps: Floats) -> tuple[float, Floats]:
            tilts[free] = moved = steps * scale
            loss, gradient, _ = self._loss(exponents, tilts, faithful)
            loss += (precision * moved**2).sum() / 2
            return loss, (gradient[free] + precision * moved) * scale

        tilts[free] = _descend(objective, np.zeros(len(free)), _TILT_STEPS)[0] * scale
        return tilts


def _descend(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    n_steps: int,
    bounds: Bounds | None = None,
) -> tuple[Floats, float]:
    options = {"maxiter": n_steps, "maxcor": 5, "ftol": 1e-4}
    result = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return result.x, float(result.fun)
