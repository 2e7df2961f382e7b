"""The terms that several folds hold of one target, and the prior on them.

The inputs of an *own* term, which has one feature, share a Gaussian prior whose
variance follows the evidence. Those that rounds admit each have a sparse prior, kept
as the Gaussian that touches it at the present coefficients.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix, Numbers
from ...factors import NO_CONTRAST
from .evidence import evident_variances
from .target_inputs import Products, alone

CURVATURE_FLOOR = 0.25
"""One row in full doubt. It bounds the effect of an input whose rows are certain."""

# Effects of about 0.4 in the log-odds are expected until the evidence says more.
_FIRST_VARIANCE = 0.15
# Each own term borrows this much of a well-determined coefficient from all of them.
# With more, useless features keep too wide a prior.
_POOLING = 0.7
# At 0 the sparse prior is a lasso's. This spares strong effects some of its shrinkage.
_RELAXATION = 0.25
# Inputs with fewer degrees of freedom cost bits and time, and gain nothing.
_LEAST_FREEDOM = 0.3


@dataclass(frozen=True, eq=False)
class Folds:
    """The inputs of all folds, of which the first is the constant.

    Attributes
    ----------
    products : ndarray of shape (n_inputs, MAX_DEGREE)
    terms : ndarray of shape (n_inputs,)
        The own term of each input: 0 for the constant, and -1 for an admitted one.
    damping : ndarray of shape (n_inputs,)
        Each input's variance, relative to its own term's.
    variances : ndarray of shape (n_folds, n_inputs)
        It is 0 where a fold lacks the input.
    coefficients : ndarray of shape (n_folds, n_outputs, n_inputs)
        Of the inputs as they are, not centred.
    output_damping : ndarray of shape (n_outputs, 1)
        Each output's variance, relative to the input's.
    """

    products: Products
    terms: Numbers
    damping: Matrix
    variances: Matrix
    coefficients: Matrix
    output_damping: Matrix

    @classmethod
    def constant(cls, n_folds: int, variance: float, output_damping: Matrix) -> Folds:
        """Return folds that have only the constant."""
        return cls(
            alone([NO_CONTRAST]),
            np.zeros(1, np.intp),
            np.ones(1, np.float32),
            np.full((n_folds, 1), variance, np.float32),
            np.zeros((n_folds, len(output_damping), 1), np.float32),
            output_damping,
        )

    @property
    def prior(self) -> Matrix:
        """The variance of each coefficient."""
        return self.variances[:, None] * self.output_damping

    def take(self, at: NDArray[Any]) -> Folds:
        """Return some of the inputs."""
        return Folds(
            self.products[at],
            self.terms[at],
            self.damping[at],
            self.variances[:, at],
            self.coefficients[..., at],
            self.output_damping,
        )

    def extended(
        self, products: Products, terms: Any, damping: Any, variances: Any
    ) -> Folds:
        """Add inputs whose coefficients are 0."""
        zeros = np.zeros((*self.coefficients.shape[:2], len(products)), np.float32)
        return Folds(
            np.vstack([self.products, products]),
            np.append(self.terms, np.broadcast_to(terms, len(products))),
            np.hstack([self.damping, zeros[0, 0] + damping], dtype=np.float32),
            np.hstack([self.variances, zeros[:, 0] + variances], dtype=np.float32),
            np.dstack([self.coefficients, zeros]),
            self.output_damping,
        )

    def with_own(self, terms: Sequence[tuple[Numbers, NDArray[Any]]]) -> Folds:
        """Add own terms, given as contrasts and their damping."""
        numbers, damping = map(np.concatenate, zip(*terms, strict=True))
        labels = np.arange(len(terms)).repeat([len(term) for term, _ in terms])
        labels += self.terms.max() + 1
        return self.extended(alone(numbers), labels, damping, _FIRST_VARIANCE * damping)

    def averaged(self, n_outputs: int) -> Folds:
        """Return one fold with the mean variances, and coefficients if it has all."""
        coefficients = self.coefficients.mean(axis=0, keepdims=True)
        if n_outputs != len(self.output_damping):
            coefficients = np.zeros((1, n_outputs, len(self.products)), np.float32)
        return replace(
            self,
            variances=self.variances.mean(axis=0, keepdims=True),
            coefficients=coefficients,
            output_damping=np.resize(self.output_damping, (n_outputs, 1)),
        )

    def _squares(self) -> Matrix:
        return (np.square(self.coefficients) / self.output_damping).sum(axis=1)

    def _information(self, curvature: Matrix) -> Matrix:
        """Return the (folds x inputs) curvature of all outputs together."""
        by_output = curvature.reshape(self.coefficients.shape) + CURVATURE_FLOOR
        return (by_output * self.output_damping).sum(axis=1)

    def with_evidence(self, determined: Matrix) -> Folds:
        """Make MacKay's update of the own terms' variances."""
        at = np.flatnonzero(self.terms > 0)
        at = at[self.terms[at].argsort(kind="stable")]
        firsts = np.flatnonzero(np.diff(self.terms[at], prepend=0))
        squares = np.add.reduceat(self._squares()[:, at] / self.damping[at], firsts, 1)
        counts = np.add.reduceat(determined[..., at].sum(axis=1), firsts, 1)
        pool = squares.sum(1, keepdims=True), counts.sum(1, keepdims=True), 1e-6
        by_term = evident_variances(0, pool, (squares, counts, _POOLING)) + 1e-6
        variances = self.variances.copy()
        variances[:, at] = by_term[:, self.terms[at] - 1] * self.damping[at]
        return replace(self, variances=variances)

    def reweighted(self, curvature: Matrix, threshold: float) -> Folds:
        """Move the admitted inputs' variances toward those of a group lasso.

        It takes `threshold` standard errors off the size of an input's coefficients.
        """
        information = self._information(curvature) / self.output_damping.sum()
        ratios = np.sqrt(self._squares() * information) / threshold
        sparse = ratios * (1 + ratios) ** _RELAXATION / information
        return replace(self, variances=np.where(self.terms < 0, sparse, self.variances))

    def pruned(self, curvature: Matrix, means: Matrix) -> Folds:
        """Drop the admitted inputs that have next to no freedom."""
        is_kept = self.variances * self._information(curvature) > _LEAST_FREEDOM
        is_kept |= self.terms >= 0
        coefficients = self.coefficients * is_kept[:, None]
        coefficients[..., 0] += (self.coefficients - coefficients) @ means
        kept = replace(
            self, variances=self.variances * is_kept, coefficients=coefficients
        )
        return kept.take(np.flatnonzero(is_kept.any(axis=0)))
