import datetime as dt
from functools import reduce
from itertools import pairwise

import networkx as nx
import numpy as np
import pyagrum as gum
import pytest
from pgmpy.inference import VariableElimination
from sklearn.datasets import load_iris

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.model import CompositionalModel, Distribution, compose

STATES = {
    "a {b|c}": [1, 0],
    "věk [3]": [0, "0", ""],
    "0": ["x, y", dt.date(2020, 1, 2), 2.5, "<b>"],
    "last": [4, 3, 2, 1, 0],
    "constant": ["only"],
}
A, B, C, D, E = STATES


@pytest.fixture(scope="module", params=["composed", "learned"])
def case(request):
    """Return a model, and its joint table with axes in the order of its domain."""
    if request.param == "learned":
        X, y = load_iris(return_X_y=True)
        X[::9, 0] = np.nan
        model = CompositionalModelEstimator(n_bins=3).fit(X, y).model_
        return model, model.query(model.domain.names).probabilities
    rng = np.random.default_rng(0)
    parts = []
    for names in [(B, A), (C,), (C, D, A, B), (E, A)]:
        table = rng.random([len(STATES[name]) for name in names])
        parts.append(Distribution({n: STATES[n] for n in names}, table / table.sum()))
    return CompositionalModel(parts), reduce(compose, parts).probabilities


def test_pyagrum_has_the_same_joint_and_posteriors(case):
    model, joint = case
    network, names = model.to_pyagrum(verbatim=True), model.domain.names
    product = reduce(gum.Tensor.__mul__, map(network.cpt, range(len(names))))
    np.testing.assert_allclose(product.reorganize(names[::-1]).toarray(), joint)
    engine = gum.LazyPropagation(network)
    engine.setEvidence({names[2]: str(model.domain[2].states[1])})
    expected = joint[:, :, 1].reshape(len(joint), -1).sum(axis=1)
    posterior = engine.posterior(names[0]).toarray()
    np.testing.assert_allclose(posterior, expected / expected.sum())


def test_pyagrum_labels_stay_distinct():
    model = CompositionalModel(
        [Distribution(STATES, np.full((2, 3, 4, 5, 1), 1 / 120))]
    )
    network = model.to_pyagrum(verbatim=True)
    assert network.variable(A).labels() == ("1", "0")
    assert network.variable(B).labels() == ("0", "'0'", "''")
    assert network.variable(C).labels() == ("x, y", "2020-01-02", "2.5", "<b>")


def test_pgmpy_has_the_same_labels_and_posteriors(case):
    model, joint = case
    network, (first, *others) = model.to_pgmpy(verbatim=True), model.domain
    assert network.check_model()
    assert network.states == {v.name: list(v.states) for v in model.domain}
    names = [variable.name for variable in others]
    factor = VariableElimination(network).query(
        names, {first.name: first.states[1]}, show_progress=False
    )
    table = factor.values.transpose([factor.variables.index(name) for name in names])
    np.testing.assert_allclose(table, joint[1] / joint[1].sum())


def test_networkx_has_the_same_labels_and_joint(case):
    model, joint = case
    graph, operands = model.to_networkx(), []
    assert nx.is_directed_acyclic_graph(graph)
    for name, node in graph.nodes.items():
        assert node["states"] == model.domain[name].states
        assert set(node["parents"]) == set(graph.predecessors(name))
        axes = [model.domain.index(n) for n in (*node["parents"], name)]
        operands += [node["probabilities"], axes]
    np.testing.assert_allclose(np.einsum(*operands, list(range(joint.ndim))), joint)


AWKWARD = {
    "How old? (years)": ["(1.5, 2]", "[-1, 1.5]", "[1, 1.5]", "<missing>", -1, 1, 1e-9],
    "table": ["table", "default", "a table 1", "probability (x)", "variable x {", ""],
    "Table": ["a-b", "a.b", "a_b", " a b", "a b", "a\nb", 'a"b', "a//b", "/*", "a;b"],
    "0": ["ano", "áno", "是", "否", 0, "0", "01", "1a", 10**12, "$5 or more", "a|b"],
}


def through_pyagrum(model, path):
    gum.saveBN(model.to_pyagrum(), path)
    network = gum.loadBN(path)
    names = [network.variable(node).name() for node in range(network.size())]
    product = reduce(gum.Tensor.__mul__, map(network.cpt, names))
    return product.reorganize(names[::-1]).toarray()


def through_pgmpy(model, path):
    (exported := model.to_pgmpy()).save(path)
    network, names = type(exported).load(path), list(exported)
    assert network.states == {n: list(map(str, exported.states[n])) for n in names}
    factor = VariableElimination(network).query(names, show_progress=False)
    return factor.values.transpose([factor.variables.index(name) for name in names])


@pytest.mark.parametrize("through", [through_pyagrum, through_pgmpy])
def test_any_labels_survive_a_bif_file(case, through, tmp_path):
    rng, parts = np.random.default_rng(0), []
    for names in pairwise(AWKWARD):
        table = rng.random([len(AWKWARD[name]) for name in names])
        parts.append(Distribution({n: AWKWARD[n] for n in names}, table / table.sum()))
    awkward = CompositionalModel(parts), reduce(compose, parts).probabilities
    for model, joint in case, awkward:
        found = through(model, str(tmp_path / "model.bif"))
        found = found[tuple(map(slice, joint.shape))]  # a constant may gain a state
        np.testing.assert_allclose(found, joint, rtol=1e-4)


def test_labels_that_a_bif_file_can_hold_are_kept():
    states = {"sex": ["f", "not said"], "kids": [0, 1], "age group": ["(-5, 5]", "old"]}
    model = CompositionalModel([Distribution(states, np.full((2, 2, 2), 1 / 8))])
    assert model.to_pgmpy().states == {
        "sex": ["f", "not said"],
        "kids": [0, 1],
        "age_group": ["minus5_5", "old"],
    }
    assert model.to_pyagrum().variable("sex").labels() == ("f", "not_said")
