"""Find the products of contrasts that a target's residuals ask for.

A *stem* is an input of the model, or nearly one. Two matrix products score each of a
fold's stems times each of the round's contrasts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix, Numbers
from ...factors import NO_CONTRAST
from .solver import Solver
from .target_folds import CURVATURE_FLOOR, Folds
from .target_inputs import Features, Products, alone

# What a fold tries and admits in a round, for 1,000 rows and one output. More of
# either costs time and gains nothing that the benchmarks can measure.
_STEMS, _BATCH = 96, 36
# Outputs past this many widen no batch, so that time is linear in the classes.
_MOST_OUTPUTS = 32
# Others' effects may hide some of a product's, so it gets a trial below the threshold.
_LENIENCY = 0.8


class _Stems(NamedTuple):
    """Products with their padding last, and the output that each is tried for."""

    products: Products
    outputs: Numbers


def grown(
    folds: Folds,
    solver: Solver,
    features: Features,
    codes: NDArray[Any],
    threshold: float,
    rng: np.random.Generator,
) -> Folds:
    """Drop each fold's idle inputs, and admit a batch that scores near a threshold."""
    residuals, doubts, _ = solver.moments()
    n_outputs = len(folds.output_damping)
    size = np.sqrt(min(folds.output_damping.sum(), _MOST_OUTPUTS))
    size *= (residuals.shape[1] / 1000) ** 0.25
    worth = np.square(folds.coefficients)
    worth *= solver.curvature.reshape(worth.shape)
    # The padding's variable is -1, which is the target's place.
    interest = np.zeros(len(features.contrasts.sizes))
    variables = features.contrasts.variables(folds.products)
    np.add.at(interest, variables, np.sqrt(worth.sum(axis=(0, 1)))[:, None])
    factors = features.factors(interest, rng)
    worth *= (folds.terms < 0) | np.isin(folds.products[:, 0], features.steady)
    n_stems = int(_STEMS * size)
    stems = [
        _draw_stems(folds.products, own, factors, n_stems, features.max_degree, rng)
        for own in worth
    ]
    products = [alone(factors), *(drawn.products for drawn in stems)]
    ends = np.cumsum([len(part) for part in products])
    multipliers, *values = np.split(
        features.values(np.vstack(products), codes), ends[:-1]
    )
    squares = np.square(multipliers)

    folds = folds.pruned(solver.curvature, solver.means)
    places = {p: at for at, p in enumerate(map(tuple, folds.products.tolist()))}
    n_old, batch = len(places), int(_BATCH * size)
    variances = np.pad(folds.variances, [(0, 0), (0, batch * len(stems))])
    for fold, (drawn, stem_values) in enumerate(zip(stems, values, strict=True)):
        rows = fold * n_outputs + drawn.outputs
        slopes = (stem_values * residuals[rows]) @ multipliers.T
        curvature = (np.square(stem_values) * doubts[rows]) @ squares.T
        curvature += CURVATURE_FLOOR
        scores = np.abs(slopes) / (np.sqrt(curvature) * threshold)
        # A first variance of half the squared standard error takes a third of a step.
        firsts = 0.5 / (curvature * folds.output_damping[drawn.outputs])
        room = batch
        for product, cell in _best(features, drawn.products, factors, scores):
            at = places.setdefault(product, len(places))
            if not variances[fold, at]:
                variances[fold, at] = firsts[cell]
                if not (room := room - 1):
                    break
    new = np.array(list(places))[n_old:]
    folds = folds.extended(new, -1, 1, 0)
    return replace(folds, variances=variances[:, : len(places)])


def _draw_stems(
    products: Products,
    worth: Matrix,
    factors: Numbers,
    n_stems: int,
    max_degree: int,
    rng: np.random.Generator,
) -> _Stems:
    """Draw inputs by their (outputs x inputs) worth, and add some stems blindly."""
    keys = (np.sqrt(worth) * rng.exponential(size=worth.shape)).ravel()
    best = np.argsort(-keys)[: min(n_stems, np.count_nonzero(keys))]
    outputs, at = np.divmod(best, len(products))
    stems = products[at]
    # A full product gives up a contrast, so as to trade it for a better one.
    full = np.flatnonzero(stems[:, max_degree - 1] != NO_CONTRAST)
    stems[full, rng.integers(max_degree, size=len(full))] = NO_CONTRAST
    # Two features may matter together though neither does alone.
    blind = rng.permutation(factors)[: n_stems // 4 * (max_degree > 1)]
    # The constant's products are single thresholds.
    every = rng.permutation(len(worth))[: n_stems // 4]
    stems = np.vstack([stems, alone(blind), alone([NO_CONTRAST] * len(every))])
    guesses = rng.choice(np.append(outputs, every), len(blind))
    return _Stems(-np.sort(-stems, axis=1), np.concatenate([outputs, guesses, every]))


def _best(
    features: Features, stems: Products, factors: Numbers, scores: Matrix
) -> Iterator[tuple[tuple[int, ...], tuple[int, int]]]:
    """Yield each stem's best allowed product if it scores enough, with its cell.

    The best come first. A stem's other products share its rows, and say little more.
    """
    inside, variables = map(features.contrasts.variables, (stems, factors))
    scores[(inside[:, :, None] == variables).any(axis=1)] = 0
    for a, b in features.forbidden.tolist():
        scores[np.ix_((inside == a).any(axis=1), variables == b)] = 0
    found = scores.max(axis=1, initial=0)
    rows = np.argsort(-found)[: np.count_nonzero(found > _LENIENCY)]
    columns = scores[rows].argmax(axis=1) if len(rows) else rows
    products = stems[rows]
    products[:, -1] = factors[columns]
    return zip(
        map(tuple, (-np.sort(-products, axis=1)).tolist()),
        zip(rows.tolist(), columns.tolist(), strict=True),
        strict=True,
    )
