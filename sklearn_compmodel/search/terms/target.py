"""Learn the terms of a target, be it a class or an ordered variable.

Every feature gets a term of its own. Then rounds admit the products of contrasts that
the residuals ask for, under a sparse prior that weakens from round to round. Folds do
this side by side, as children of one design. The rows that they hold out say when to
stop, and all rows are then fitted under the mean of the folds' priors.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...factors import Contrasts, Inputs
from ...rows.sample import Sample
from ..settings import Settings
from .likelihood import Children, Matrix
from .solution import Solution
from .solver import Solver
from .target_inputs import CURVATURE_FLOOR, Features, Products, alone, hurdles
from .target_rows import Evidence, weigh

_MOST_RECORDS = 2**16
_MOST_CELLS = 2**26
_FOLDS = 4
_FOLD_ROWS = 4000
_PARTS = 8
_PASSES = 6
_OWN_UPDATES = 3
_REPEATS = 2
_THRESHOLDS = 3 * 0.68 ** np.arange(8)
_PATIENCE = 4
_BATCH = 48
_PARENTS = 48
_OUTPUTS = 4
_OUTPUT_DAMPING = 3
_POOLING = 2
_PRUNE = 0.03
_FINAL_PRUNE = 0.03
_FIRST = 0.5
_TEMPERATURES = np.array([0.8, 0.9, 1, 1.12, 1.25, 1.5, 1.8], np.float32)
_TEMPERATURE_COST = 8
_TOLERANCE = 0.01
_RARE = 10


@dataclass(frozen=True, eq=False)
class _Fit:
    """The inputs of all folds, in the order of their design.

    Attributes
    ----------
    products : ndarray of shape (n_inputs, MAX_DEGREE)
    own : ndarray of shape (n_inputs,)
        Each input's place among the features' own, or -1 if a round admitted it.
    variances : ndarray of shape (n_folds, n_inputs)
        Of the prior. It is 0 where a fold lacks the input.
    coefficients : ndarray of shape (n_folds, n_outputs, n_inputs)
        Of the inputs as they are, not centred.
    """

    products: Products
    own: NDArray[np.intp]
    variances: Matrix
    coefficients: Matrix

    def take(self, at: NDArray[Any]) -> _Fit:
        """Return some of the inputs."""
        return _Fit(
            self.products[at],
            self.own[at],
            self.variances[:, at],
            self.coefficients[..., at],
        )


class _Learner:
    """Fits a target's terms to some records."""

    def __init__(
        self, evidence: Evidence, contrasts: Contrasts, settings: Settings
    ) -> None:
        self.evidence, self.contrasts = evidence, contrasts
        self.features = Features(evidence, contrasts, settings)
        self.rng = np.random.default_rng(0)
        self.target = target = len(contrasts.sizes) - 1
        self.states = evidence.codes[:, target].astype(np.intp)
        n_states = contrasts.sizes[target]
        self.root = evidence.root
        self.is_ordered = bool(contrasts.n_ordered[target])
        if self.is_ordered:
            n_outputs = min(_OUTPUTS, contrasts.n_waves[target])
            self.outputs = contrasts.smooth(target)[:n_outputs]
        else:
            self.outputs = contrasts.indicators(target, np.arange(n_states))
            self.outputs = self.outputs[int(n_states == 2) :]
        orders = np.arange(1, len(self.outputs) + 1, dtype=np.float32)[:, None]
        self.damping = orders ** -(_OUTPUT_DAMPING * self.is_ordered)
        self.shapes = None
        if len(self.outputs) < n_states:
            self.shapes = contrasts.values(target, self.outputs).T.astype(np.float32)

    def children(self, weights: Matrix, rows: Any = slice(None)) -> Children:
        """Return the target once for each row of weights."""

        def copies(array: Any) -> Any:
            return array[None].repeat(len(weights), axis=0)

        shapes = None if self.shapes is None else copies(self.shapes)
        return Children(copies(self.states[rows]), weights, copies(self.root), shapes)

    def solver(self, fit: _Fit, children: Children) -> tuple[_Fit, Solver]:
        """Put the inputs in the order of their design, and start a solver there."""
        inputs = Inputs(self.contrasts, fit.products)
        fit = fit.take(inputs.order)
        design = inputs.design(self.evidence.codes, np.float32)
        shares = children.weights.sum(axis=0, keepdims=True)
        start = fit.coefficients.reshape(-1, len(fit.own)).copy()
        start[:, 0] = start @ design.backward(shares / shares.sum())[0]
        return fit, Solver(design, [children], start)

    def solve(self, fit: _Fit, solver: Solver, n_passes: int) -> tuple[_Fit, Matrix]:
        """Fit the coefficients, and return how far the rows determine each."""
        prior = fit.variances[:, None] * self.damping
        prior[..., 0] = 1e4 if self.is_ordered else 10
        determined = solver.solve(prior.reshape(-1, len(fit.own)), n_passes, _TOLERANCE)
        coefficients = solver.coefficients.copy()
        coefficients[:, 0] -= coefficients @ solver.means
        fit = replace(fit, coefficients=coefficients.reshape(prior.shape))
        return fit, determined.reshape(prior.shape)

    def own_variances(self, fit: _Fit, determined: Matrix) -> _Fit:
        """Make MacKay's update of each own term, drawn toward that of them all."""
        at = np.flatnonzero(fit.own > 0)
        at = at[fit.own[at].argsort()]
        groups, damping = self.features.groups[1:] - 1, self.features.damping[1:]
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        squares = (fit.coefficients[..., at] ** 2 / self.damping).sum(axis=1) / damping
        squares = np.add.reduceat(squares, firsts, axis=1)
        counts = np.add.reduceat(determined[..., at].sum(axis=1), firsts, axis=1)
        pooled = (squares.sum(axis=1) / (counts.sum(axis=1) + 1e-6))[:, None]
        updated = (squares + _POOLING * pooled) / (counts + _POOLING) + 1e-6
        variances = fit.variances.copy()
        variances[:, at] = updated[:, groups] * damping
        return replace(fit, variances=variances)

    def information(self, fit: _Fit, solver: Solver) -> Matrix:
        """Return the (folds x inputs) curvature, as a mean over the outputs."""
        curvature = solver.curvature.reshape(fit.coefficients.shape) + CURVATURE_FLOOR
        return (curvature * self.damping).sum(axis=1) / self.damping.sum()

    def sparse_variances(self, fit: _Fit, solver: Solver, threshold: float) -> _Fit:
        """Reweight the admitted inputs toward a group lasso in standard errors."""
        sizes = (fit.coefficients**2 / self.damping).sum(axis=1)
        variances = np.sqrt(sizes / self.information(fit, solver))
        variances /= np.float32(threshold) * hurdles(fit.products)
        return replace(fit, variances=np.where(fit.own < 0, variances, fit.variances))

    def pruned(self, fit: _Fit, solver: Solver, least: float) -> _Fit:
        """Drop the admitted inputs that the prior holds near 0."""
        is_kept = fit.variances * self.information(fit, solver) > least
        is_kept |= fit.own >= 0
        coefficients = fit.coefficients * is_kept[:, None]
        coefficients[..., 0] += (fit.coefficients - coefficients) @ solver.means
        fit = _Fit(fit.products, fit.own, fit.variances * is_kept, coefficients)
        return fit.take(is_kept.any(axis=0))

    def grown(self, fit: _Fit, solver: Solver, threshold: float) -> _Fit:
        """Give each fold a batch of the products that its residuals ask for."""
        features, (n_folds, n_outputs, _) = self.features, fit.coefficients.shape
        size = (1 if self.is_ordered else min(n_outputs, 32)) ** 0.5
        size *= (len(self.states) / 1000) ** 0.25
        worth = fit.coefficients**2 * solver.curvature.reshape(fit.coefficients.shape)
        interest = np.zeros(self.target + 2)
        variables = self.contrasts.variables(fit.products)
        np.add.at(interest, variables, np.sqrt(worth.sum(axis=(0, 1)))[:, None])
        factors = features.factors(interest, self.rng)
        worth *= (fit.own < 0) | features.can_grow(fit.products)
        n_parents = int(_PARENTS * size) + 4
        drawn = [
            features.parents(fit.products, w, factors, n_parents, self.rng)
            for w in worth
        ]
        values = features.values(np.vstack([alone(factors), *(p for p, _ in drawn)]))
        ends = np.cumsum([len(factors)] + [len(parents) for parents, _ in drawn])
        multipliers, *stems = np.split(values, ends[:-1])
        squares = np.square(multipliers)
        residuals, doubts, _ = solver.moments()

        fit = self.pruned(fit, solver, _PRUNE)
        places = {p: at for at, p in enumerate(map(tuple, fit.products.tolist()))}
        room = n_folds * (int(_BATCH * size) + 1)
        variances = np.pad(fit.variances, [(0, 0), (0, room)])
        for fold, ((parents, outputs), stem) in enumerate(
            zip(drawn, stems, strict=True)
        ):
            rows = fold * n_outputs + outputs
            slopes = (stem * residuals[rows]) @ multipliers.T
            curvature = (np.square(stem) * doubts[rows]) @ squares.T
            found = features.proposals(
                parents, outputs, factors, slopes, curvature, 0.8 * threshold
            )
            fresh = (
                (at, proposal)
                for proposal in found
                for at in [places.setdefault(proposal.product, len(places))]
                if not variances[fold, at]
            )
            for at, (_, output, bend) in islice(fresh, room // n_folds):
                variances[fold, at] = _FIRST / bend / self.damping[output, 0]
        n_new = len(places) - len(fit.own)
        return _Fit(
            np.array(list(places)),
            np.append(fit.own, np.full(n_new, -1)),
            variances[:, : len(places)],
            np.pad(fit.coefficients, [(0, 0), (0, 0), (0, n_new)]),
        )

    def held_loss(self, solver: Solver, held: Matrix) -> tuple[float, float]:
        """Return the loss of the rows held out, and the temperature that gives it."""
        folds, rows = held.nonzero()
        sums = solver.forward(solver.coefficients).reshape(len(held), -1, held.shape[1])
        sums, weights = sums[folds, :, rows].T[None], held[folds, rows]
        child, one = self.children(weights[None], rows), np.ones(1, np.float32)
        losses = _TEMPERATURE_COST * np.log(_TEMPERATURES) ** 2
        for at, temperature in enumerate(_TEMPERATURES):
            scaled = np.multiply(sums, temperature, order="C")
            losses[at] += child.losses(scaled, one, scaled)[0][0] @ weights
        return float(losses.min()), float(_TEMPERATURES[losses.argmin()])

    def search(self) -> tuple[_Fit, float]:
        """Return the folds' fit in their best round, and its temperature."""
        features, weights = self.features, self.evidence.weights
        n_folds, n_parts = (
            (_FOLDS, _FOLDS) if len(weights) < _FOLD_ROWS else (1, _PARTS)
        )
        held = self.evidence.held_out(n_parts, self.rng)[:n_folds]
        children = self.children(weights - held)
        n_own = len(features.own)
        fit = _Fit(
            features.own,
            np.arange(n_own),
            np.tile(features.damping / 2, (n_folds, 1)),
            np.zeros((n_folds, len(self.outputs), n_own), np.float32),
        )
        fit, solver = self.solver(fit, children)
        for _ in range(_OWN_UPDATES):
            fit = self.own_variances(*self.solve(fit, solver, _PASSES))
        least, temperature = self.held_loss(solver, held)
        best = fit, temperature
        for threshold in _THRESHOLDS:
            fit, solver = self.solver(self.grown(fit, solver, threshold), children)
            for _ in range(_REPEATS):
                fitted, determined = self.solve(fit, solver, _PASSES)
                fit = self.sparse_variances(fitted, solver, threshold)
            fit = self.own_variances(fit, determined)
            loss, temperature = self.held_loss(solver, held)
            if loss < least:
                least = loss
                best = self.pruned(fitted, solver, _FINAL_PRUNE), temperature
            elif loss > least + _PATIENCE:
                break
        return best

    def solution(self) -> Solution:
        """Fit all rows under the mean of the folds' priors."""
        fit, temperature = self.search()
        fit = replace(
            fit,
            variances=fit.variances.mean(axis=0, keepdims=True),
            coefficients=fit.coefficients.mean(axis=0, keepdims=True),
        )
        fit, solver = self.solver(fit, self.children(self.evidence.weights[None]))
        for _ in range(2):
            fit, determined = self.solve(fit, solver, _PASSES)
        null = -self.root[self.states] @ self.evidence.weights
        coefficients = temperature * solver.coefficients.T
        self.fill_rare_states(fit, coefficients, solver.means, determined[0].T)
        return Solution(
            self.target,
            1.0,
            fit.products,
            self.outputs - self.contrasts.starts[self.target],
            coefficients,
            solver.means,
            solver.curvature.T,
            float(null - solver.losses[0]),
        )

    def fill_rare_states(
        self, fit: _Fit, coefficients: Matrix, means: Matrix, determined: Matrix
    ) -> None:
        """Give a state the mean effect of its variable, as far as rows do not tell.

        It would otherwise get the effect of all the variable's inputs being 0.
        """
        variables = self.contrasts.variables(fit.products)
        effects = np.zeros((self.target + 2, len(self.outputs)), np.float32)
        np.add.at(effects, variables, (coefficients * means[:, None])[:, None])
        states = self.contrasts.ranges(fit.products[:, 0].clip(0))[0]
        is_rare = (fit.own > 0) & (states >= self.contrasts.n_ordered[variables[:, 0]])
        is_rare &= means < min(_RARE / self.evidence.weights.sum(), 0.02)
        coefficients[is_rare] += effects[variables[is_rare, 0]] * (
            1 - determined[is_rare]
        )


def fit_target(
    sample: Sample, contrasts: Contrasts, root: Matrix, settings: Settings
) -> Solution | None:
    """Learn the terms of the last variable, whose table is its own marginal.

    There are none if it is constant, or if no feature that it may depend on varies.
    """
    target = len(contrasts.sizes) - 1
    width = max(int(contrasts.sizes[target]), 4 * target)
    sample = sample.first(min(_MOST_RECORDS, _MOST_CELLS // width))
    evidence = weigh(sample, root, by_class=not contrasts.n_ordered[target])
    learner = _Learner(evidence, contrasts, settings)
    if np.ptp(learner.states) == 0 or not learner.features.counts:
        return None
    return learner.solution()
