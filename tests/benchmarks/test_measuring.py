"""The benchmarks' own instruments, against independent references."""

import gzip
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import cross_val_score

from benchmarks import data
from benchmarks.harness import Table
from benchmarks.networks import labelled, random_network, read_bif
from benchmarks.peers.classifiers import classifiers, cross_validate
from benchmarks.peers.structures import chow_liu, smoothed_log_likelihood

BIF = """
network unknown {
}
variable c {
  type discrete [ 2 ] { no, yes };
}
variable a {
  type discrete [ 2 ] { <5, 5+ };
}
variable b {
  type discrete [ 3 ] { x, y, z };
}
probability ( c | b, a ) {
  (x, <5) 1.0, 0.0;
  (y, <5) 0.8, 0.2;
  (z, <5) 0.7, 0.3;
  (x, 5+) 0.4, 0.6;
  (y, 5+) 0.1, 0.9;
  (z, 5+) 0.0, 1.0;
}
probability ( a ) {
  table 0.3, 0.7;
}
probability ( b | a ) {
  (5+) 0.1, 0.3, 0.6;
  (<5) 0.5, 0.4, 0.1;
}
"""


def test_samples_of_a_bif_file_follow_its_joint_distribution(tmp_path):
    path = tmp_path / "small.bif.gz"
    path.write_bytes(gzip.compress(BIF.encode()))
    rows = read_bif(path).sample(200_000)
    shares = rows.groupby(["a", "b", "c"], observed=False).size() / len(rows)

    a_and_b = np.array([[0.3], [0.7]]) * [[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]]
    yes = np.array([[0.0, 0.2, 0.3], [0.6, 0.9, 1.0]])
    joint = np.stack([a_and_b * (1 - yes), a_and_b * yes], axis=-1)
    np.testing.assert_allclose(shares, joint.ravel(), rtol=0.05)


def test_chow_liu_tree_has_the_greatest_mutual_information():
    rows = random_network(9, max_states=2).sample(2000)
    graph = nx.Graph()
    for a, b in combinations(rows, 2):
        graph.add_edge(a, b, weight=mutual_info_score(rows[a], rows[b]))
    arcs = chow_liu(rows)
    assert nx.is_arborescence(nx.DiGraph(arcs))
    assert nx.utils.edges_equal(arcs, nx.maximum_spanning_tree(graph).edges)


def test_smoothing_adds_half_a_count_to_each_cell():
    def table(a, b):
        return pd.DataFrame(
            {"a": labelled(a, list("xy")), "b": labelled(b, list("pqr"))}
        )

    train = table([0, 0, 0, 1], [0, 0, 1, 2])
    probabilities = [
        np.exp(smoothed_log_likelihood([("a", "b")], train, table([a], [b])))
        for a, b in product(range(2), range(3))
    ]
    assert probabilities[0] == pytest.approx(3.5 / 5 * 2.5 / 4.5)
    assert sum(probabilities) == pytest.approx(1)


def test_scores_of_classifiers_agree_with_scikit_learn():
    X = random_network(5, max_states=3).sample(300)
    y = X.pop("v0").astype(str)
    X["number"] = np.random.default_rng(0).normal(size=len(X))
    classifier = classifiers(X)["logistic"]
    scores = cross_validate(classifier, X, y)
    for scoring, ours in [
        ("neg_log_loss", -scores.log_loss),
        ("accuracy", scores.accuracy),
    ]:
        theirs = cross_val_score(
            classifier, X, y, cv=data.folds(len(y)), scoring=scoring
        )
        assert ours == pytest.approx(theirs.mean())


def test_a_class_unseen_in_training_costs_the_clipped_probability():
    X, y = pd.DataFrame({"x": range(10)}), pd.Series(list("abcdefghij"))
    scores = cross_validate(DummyClassifier(), X, y)
    assert scores[:2] == pytest.approx((-np.log(1e-6), 0))


@pytest.mark.parametrize(
    ("value", "verdicts"),
    [
        (1.0, ["**missed**.", "met."]),
        (2.0, ["met.", "met."]),
        (3.0, ["met.", "**missed**."]),
        (np.nan, ["**missed**.", "**missed**."]),
    ],
)
def test_a_table_says_whether_each_target_is_met(value, verdicts):
    table = Table("Title", "Method.", ["set"])
    table.at_least("Figure", value, 2)
    table.at_most("Figure", value, 2)
    assert [line.split()[-1] for line in table.markdown().splitlines()[-2:]] == verdicts
