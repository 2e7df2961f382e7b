from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from sklearn_compmodel.factors import Design
from sklearn_compmodel.search.terms.likelihood import Children
from sklearn_compmodel.search.terms.solver import _SCALE_VARIANCE, Solver

N_ROWS, N_INPUTS = 300, 7


def random_children(rng, n_children, n_states, n_outputs):
    """Without `n_outputs`, the outputs are the states' own and there is no table."""
    shape = n_children, n_states
    return SimpleNamespace(
        states=rng.integers(n_states, size=(n_children, N_ROWS)),
        weights=rng.integers(3, size=(n_children, N_ROWS)).astype("f"),
        root=rng.standard_normal(shape, "f"),
        outputs=n_outputs and rng.standard_normal((*shape, n_outputs), "f"),
        lift=n_outputs and rng.standard_normal((*shape, N_ROWS), "f") / 4,
    )


def optimum(inputs, group, at, variances):
    """Minimise one child's penalised loss with SciPy, in double precision."""

    def loss(x):
        logits = (x[1:].reshape(variances.shape) * np.sqrt(variances)) @ inputs
        if group.outputs is not None:
            logits = group.outputs[at] @ logits + (1 + x[0]) ** 2 * group.lift[at]
        logs = log_softmax(logits + group.root[at, :, None], axis=0)
        own = logs[group.states[at], np.arange(N_ROWS)]
        return (x[1:] @ x[1:] + x[0] ** 2 / _SCALE_VARIANCE) / 2 - own @ group.weights[
            at
        ]

    x = minimize(loss, np.zeros(1 + variances.size)).x
    return x[1:].reshape(variances.shape) * np.sqrt(variances), (1 + x[0]) ** 2


def test_each_child_reaches_its_own_optimum():
    rng = np.random.default_rng(0)
    inputs = (rng.normal(1, 1, (N_INPUTS, N_ROWS)) + rng.normal(size=N_ROWS)).astype(
        "f"
    )
    inputs[0] = 1
    groups = [random_children(rng, *s) for s in [(2, 2, 1), (1, 3, None), (2, 5, 2)]]
    solver = Solver(Design(inputs, None), [Children(**vars(g)) for g in groups])
    solver.solve(np.ones_like(solver.coefficients), 3)
    variances = rng.choice([0, 0.01, 1], solver.coefficients.shape)
    determined = solver.solve(variances, 40, tolerance=1e-5)
    assert (determined[variances == 0] == 0).all()
    loose, tight = (determined[variances == v].mean() for v in (1, 0.01))
    assert loose > 0.9 > tight > 0
    children = [(group, at) for group in groups for at in range(len(group.root))]
    for child, (group, at) in enumerate(children):
        rows = solver.owner == child
        centred = inputs - solver.means[:, None]
        coefficients, scale = optimum(centred, group, at, variances[rows])
        assert solver.coefficients[rows] == pytest.approx(coefficients, abs=0.01)
        assert solver.scales[child] == pytest.approx(scale, abs=0.01)
        total = solver.row_losses()[child] @ group.weights[at]
        assert total == pytest.approx(solver.losses[child], rel=1e-5)


@pytest.mark.parametrize("size", [1, 300])
@pytest.mark.parametrize(("n_states", "n_outputs"), [(2, 1), (5, 2), (4, None)])
def test_losses_and_slopes_hold_for_logits_of_any_size(size, n_states, n_outputs):
    rng = np.random.default_rng(0)
    group = random_children(rng, 1, n_states, n_outputs)
    outputs = group.outputs[0] if n_outputs else np.eye(n_states)
    sums = size * rng.standard_normal((1, outputs.shape[1], N_ROWS), "f")
    logits = outputs @ sums[0].astype(float) + group.root[0, :, None]
    logs = log_softmax(logits + (group.lift[0] if n_outputs else 0), axis=0)
    is_own = group.states == np.arange(n_states)[:, None]

    slopes = np.empty_like(sums)
    losses = Children(**vars(group)).losses(sums, np.ones(1, "f"), slopes)[0]
    assert losses[0] == pytest.approx(-logs.T[is_own.T], abs=1e-5 * size)
    expected = outputs.T @ (np.exp(logs) - is_own) * group.weights
    assert slopes[0] == pytest.approx(expected, abs=1e-5 * size)
