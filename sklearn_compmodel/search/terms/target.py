"""Learn the terms of a target, be it a class or an ordered variable.

Every feature gets a term of its own. Then rounds admit the products of contrasts that
the residuals ask for, under a sparse prior that weakens from round to round. Folds do
this side by side, as children of one design. The rows that they hold out say which
round was best, and all rows are then fitted under the mean of that round's priors.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._typing import Matrix
from ...factors import Contrasts, Inputs
from ...rows.sample import Sample
from ..settings import Settings
from .likelihood import Children
from .solution import Solution
from .solver import Solver
from .target_folds import Folds
from .target_growth import grown
from .target_inputs import HANDFUL, Features
from .target_rows import Evidence, weigh

# These bound the memory: records, and records times classes or own inputs.
_MOST_RECORDS, _MOST_CELLS = 2**16, 2**26
# Classes share their inputs and priors, and their odds do not depend on other classes.
# So the search sees only the commonest, and its time stops growing with their number.
_SEARCHED_CLASSES = 256
# Folds steady the choice of inputs, which only short tables need. So there are as
# many as keep a pass within so many sums.
_MOST_FOLDS, _SUMS = 4, 2**16
# So many held-out rows rank the rounds well, and any more are better spent on the fit.
# A fold holds them out, within a quarter and a tenth of all.
_HELD_ROWS = 1000
# An ordered target's place, spread, skew and tails. They are ever less free to vary,
# since features mostly move the place, and rows say less of the others.
_WAVES, _DAMPING = 4, 3
# In standard errors. Noise ends the rounds near 1, and only logic pays below that.
_THRESHOLDS = 2.5 * 0.76 ** np.arange(10)
# The solver's passes between changes of the prior, and for a fit that must converge.
_FEW_PASSES, _MANY_PASSES = 4, 20
# Changes of a prior at a time. Each moves it only part of the way to where it settles.
_UPDATES = 3
# Nats of held-out loss by which a round counts as better, so that chance admits no
# inputs, and by which it is so much worse that weaker priors need no trial.
_BETTER, _HOPELESS = 2, 6
# The fit is timid where classes are separable, and rash where all is noise. So the
# held-out rows pick a factor for it.
_SHARPNESS = 1.12 ** np.array([-16, -8, -4, -2, -1, 0, 1, 2, 4, 6, 8, 10])


class _Learner:
    """Fits a target's terms to some records."""

    def __init__(self, evidence: Evidence, features: Features) -> None:
        self._evidence, self._features = evidence, features
        self._contrasts = contrasts = features.contrasts
        self._rng = np.random.default_rng(0)
        self._target = target = len(contrasts.sizes) - 1
        n_states = len(evidence.root)
        self._is_ordered = bool(contrasts.n_ordered[target])
        if self._is_ordered:
            waves = contrasts.smooth(target)[: contrasts.n_waves[target]]
            self._outputs = waves[:_WAVES]
        else:
            states = np.arange(int(n_states == 2), n_states)
            self._outputs = contrasts.indicators(target, states)
        self._shapes = None
        if len(self._outputs) < n_states:
            self._shapes = contrasts.values(target, self._outputs).T.astype(np.float32)

    def _children(self, weights: Matrix, rows: Any = slice(None)) -> Children:
        """Return the target once for each row of weights."""

        def copies(array: Any) -> Any:
            return None if array is None else array[None].repeat(len(weights), axis=0)

        states = self._evidence.codes[rows, -1].astype(np.intp)
        root = copies(self._evidence.root)
        return Children(copies(states), weights, root, copies(self._shapes))

    def _start(self, folds: Folds, children: Children) -> tuple[Folds, Solver]:
        """Put the inputs in the order of their design, and start a solver there."""
        inputs = Inputs(self._contrasts, folds.products)
        folds = folds.take(inputs.order)
        design = inputs.design(self._evidence.codes, np.float32)
        shares = children.weights.sum(axis=0, keepdims=True)
        start = folds.coefficients.reshape(-1, len(folds.products)).copy()
        start[:, 0] = start @ design.backward(shares / shares.sum())[0]
        return folds, Solver(design, [children], start)

    def _own_terms(self, children: Children) -> tuple[Folds, Solver]:
        features, codes = self._features, self._evidence.codes
        orders = np.arange(1, len(self._outputs) + 1, dtype=np.float32)[:, None]
        # The constant of an ordered target holds its precision, which may be vast. That
        # of a class must not run away where a fold has no row of it.
        variance, power = (1e7, _DAMPING) if self._is_ordered else (10, 0)
        folds = Folds.constant(len(children), variance, orders**-power)
        folds = folds.with_own([features.own_term(v) for v in features.counts])
        folds, solver = self._start(folds, children)
        for update in range(_UPDATES):
            folds, determined = _solve(folds, solver, _MANY_PASSES)
            folds = folds.with_evidence(determined)
            if update == 0:
                first_fold = (m[: len(self._outputs)] for m in solver.moments()[:2])
                if rough := features.rough_terms(codes, *first_fold):
                    folds, solver = self._start(folds.with_own(rough), children)
        return folds, solver

    def _held_loss(self, solver: Solver, held: Matrix) -> tuple[float, float]:
        """Return the least loss of the rows held out, and the sharpness that has it."""
        folds, rows = held.nonzero()
        sums = solver.forward(solver.coefficients).reshape(len(held), -1, held.shape[1])
        sums, weights = sums[folds, :, rows].T[None].copy(), held[folds, rows]
        child, scales = self._children(weights[None], rows), np.ones(1, np.float32)
        losses = np.empty(len(_SHARPNESS))
        for at, sharpness in enumerate(_SHARPNESS.tolist()):
            scaled = sums * sharpness
            losses[at] = child.losses(scaled, scales, scaled)[0][0] @ weights
        return float(losses.min()), float(_SHARPNESS[losses.argmin()])

    def search(self) -> tuple[Folds, float]:
        """Return the folds in their best round, and its sharpness."""
        codes, weights = self._evidence.codes, self._evidence.weights
        n_folds = np.clip(_SUMS // (len(weights) * len(self._outputs)), 1, _MOST_FOLDS)
        n_parts = int(np.clip(len(weights) // _HELD_ROWS, _MOST_FOLDS, 10))
        held = self._evidence.held_out(n_parts, self._rng)[:n_folds]
        children = self._children(weights - held)
        folds, solver = self._own_terms(children)
        least, sharpness = self._held_loss(solver, held)
        best = folds, sharpness
        for threshold in _THRESHOLDS.tolist():
            folds = grown(folds, solver, self._features, codes, threshold, self._rng)
            del solver  # Its design is most of the memory.
            folds, solver = self._start(folds, children)
            for _ in range(_UPDATES):
                fitted, determined = _solve(folds, solver, _FEW_PASSES)
                folds = fitted.reweighted(solver.curvature, threshold)
            folds = folds.with_evidence(determined)
            loss, sharpness = self._held_loss(solver, held)
            if loss < least - _BETTER:
                fitted = fitted.pruned(solver.curvature, solver.means)
                least, best = loss, (fitted, sharpness)
            # The first two rounds admit too little to show that the rest will fail.
            elif threshold < _THRESHOLDS[1] and loss > least + _HOPELESS:
                break
        return best

    def solution(self, folds: Folds, sharpness: float) -> Solution:
        """Fit all rows under the mean of the folds' priors."""
        weights, root = self._evidence.weights, self._evidence.root
        children = self._children(weights[None])
        has_new_classes = len(self._outputs) > len(folds.output_damping)
        folds, solver = self._start(folds.averaged(len(self._outputs)), children)
        if has_new_classes:
            # More rivals call for larger effects, and so for a wider prior.
            folds, determined = _solve(folds, solver, 2 * _FEW_PASSES)
            folds = folds.with_evidence(determined)
        for _ in range(1 if has_new_classes else 2):
            folds, determined = _solve(folds, solver, _MANY_PASSES)
        coefficients = sharpness * solver.coefficients.T
        self._fill_rare_states(folds, coefficients, solver.means, determined[0].T)
        return Solution(
            self._target,
            1.0,
            folds.products,
            self._outputs - self._contrasts.starts[self._target],
            coefficients,
            solver.means,
            solver.curvature.T,
            float(-root[self._evidence.codes[:, -1]] @ weights - solver.losses[0]),
        )

    def _fill_rare_states(
        self, folds: Folds, coefficients: Matrix, means: Matrix, determined: Matrix
    ) -> None:
        """Give a rare state its variable's mean effect, as far as no rows say more.

        It would otherwise get the effect of all the variable's other inputs being 0.
        """
        variables = self._contrasts.variables(folds.products)
        effects = np.zeros((self._target + 1, len(self._outputs)), np.float32)
        np.add.at(effects, variables, (coefficients * means[:, None])[:, None])
        owners = variables[:, 0]
        states = self._contrasts.ranges(folds.products[:, 0].clip(0))[0]
        is_rare = (folds.terms > 0) & (states >= self._contrasts.n_ordered[owners])
        # It must also be so small a share of all rows that the fit of the rest stands.
        is_rare &= means < min(HANDFUL / self._evidence.weights.sum(), 0.02)
        coefficients[is_rare] += effects[owners[is_rare]] * (1 - determined[is_rare])


def _solve(folds: Folds, solver: Solver, n_passes: int) -> tuple[Folds, Matrix]:
    """Fit the coefficients, and also return how far the rows determine each."""
    prior = folds.prior
    determined = solver.solve(prior.reshape(-1, len(folds.products)), n_passes)
    coefficients = solver.coefficients.copy()
    coefficients[:, 0] -= coefficients @ solver.means
    folds = replace(folds, coefficients=coefficients.reshape(prior.shape))
    return folds, determined.reshape(prior.shape)


def fit_target(
    sample: Sample, contrasts: Contrasts, root: Matrix, settings: Settings
) -> Solution | None:
    """Learn the terms of the last variable, whose table has the log-shares `root`.

    There are none if it is constant, or if no feature that it may depend on varies.
    """
    target = len(contrasts.sizes) - 1
    width = max(int(contrasts.sizes[target]), 4 * target)
    sample = sample.first(min(_MOST_RECORDS, _MOST_CELLS // width))
    by_class = not contrasts.n_ordered[target]
    evidence = weigh(sample, root, by_class)
    features = Features(evidence, contrasts, settings)
    if np.ptp(sample.codes[:, target]) == 0 or not features.counts:
        return None
    few = evidence.of_commonest(_SEARCHED_CLASSES) if by_class else evidence
    found = _Learner(few, features).search()
    return _Learner(evidence, features).solution(*found)
