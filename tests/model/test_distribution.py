import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from sklearn_compmodel.columns import MISSING, OTHER
from sklearn_compmodel.exceptions import QueryTooCostlyError
from sklearn_compmodel.model import Distribution

COUNTS = np.random.default_rng(0).integers(0, 9, (2, 3, 4))
TABLE = COUNTS / COUNTS.sum()
STATES = {"a": [False, True], "b": [0, "0", "é"], "c": list("wxyz")}
JOINT = Distribution(STATES, TABLE)


def test_marginals_have_their_axes_in_the_order_asked():
    marginal = JOINT.marginal(["c", 0])
    assert marginal.names == ("c", "a")
    np.testing.assert_allclose(marginal.probabilities, np.einsum("abc->ca", TABLE))
    assert JOINT.marginal([]).probabilities == 1


def test_conditioning_goes_by_label():
    part = TABLE[:, 1]
    conditional = JOINT.condition({"b": "0"})
    np.testing.assert_allclose(conditional.probabilities, part / part.sum())
    assert JOINT.probability({"b": "0"}) == pytest.approx(part.sum())
    assert JOINT.condition({"a": True, "b": 0, "c": "w"}).names == ()


def test_information_measures_match_peers():
    assert JOINT.entropy(unit="bits") == pytest.approx(
        stats.entropy(TABLE.ravel(), base=2)
    )
    expected = mutual_info_score(None, None, contingency=COUNTS.sum(axis=0))
    assert JOINT.mutual_information("b", "c") == pytest.approx(expected)
    assert JOINT.marginal(["b", "c"]).interdependence() == pytest.approx(expected)
    within = [mutual_info_score(None, None, contingency=part) for part in COUNTS]
    expected = TABLE.sum(axis=(1, 2)) @ within
    assert JOINT.mutual_information("b", "c", given="a") == pytest.approx(expected)


def test_interdependence_is_the_divergence_from_independence():
    independent = np.einsum("axy,zbw,uvc->cab", TABLE, TABLE, TABLE)
    expected = stats.entropy(TABLE.transpose(2, 0, 1).ravel(), independent.ravel())
    other = Distribution({name: STATES[name] for name in "cab"}, independent)
    assert JOINT.interdependence() == pytest.approx(expected)
    assert JOINT.kl_divergence(other) == pytest.approx(expected)
    assert other.kl_divergence(JOINT) == np.inf


def test_a_frame_keeps_the_labels_and_reads_back():
    frame = JOINT.to_frame()
    assert frame.iloc[5].tolist() == [False, "0", "x", pytest.approx(TABLE[0, 1, 1])]
    back = Distribution.from_data(frame[[*"abc"]], sample_weight=frame["probability"])
    assert back.kl_divergence(JOINT) == pytest.approx(0, abs=1e-14)
    taken = Distribution({"probability": ["high"]}, [1]).to_frame()
    assert taken.to_dict("list") == {"probability": ["high"], "probability_": [1]}


@pytest.mark.parametrize(
    "states",
    [[5, 20, MISSING], ["low", "high", MISSING], [(1, 2), OTHER, MISSING]],
)
def test_a_frame_with_blanks_sorts_and_groups_in_the_order_of_the_states(states):
    table = np.array([[0.1, 0.2, 0.3], [0.25, 0.1, 0.05]])
    frame = Distribution({"sex": ["f", "m"], "q": states}, table).to_frame()
    assert frame.sort_values("q")["q"].tolist()[::2] == states
    shares = frame.groupby("q", observed=True)["probability"].sum()
    assert shares.tolist() == pytest.approx(table.sum(axis=0))
    wide = frame.pivot(index="sex", columns="q", values="probability")
    assert wide.to_numpy() == pytest.approx(table)
    assert frame["probability"][frame["q"] == MISSING].sum() == pytest.approx(0.35)
    back = Distribution.from_data(frame[["q"]], sample_weight=frame["probability"])
    assert back.probability({"q": MISSING}) == pytest.approx(0.35)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_data_is_counted_with_gaps_as_a_state(kind):
    table = kind({"a": ["y", "x", None, "y", "z"], "n": [7, 3, 7, 7, 5]})
    counted = Distribution.from_data(table, sample_weight=[1, 1, 1, 1, 0])
    assert [v.states for v in counted.domain] == [("x", "y", MISSING), (3, 7)]
    assert counted.probabilities.tolist() == [[0.25, 0], [0, 0.5], [0, 0.25]]


def test_data_is_never_binned_or_pooled_and_keeps_declared_levels():
    assert Distribution.from_data(np.arange(500.0)[:, None] / 7).domain.sizes == (500,)
    levels = pd.Categorical(["low", "high"], ["low", "mid", "high"])
    counted = Distribution.from_data(pd.DataFrame({"a": levels}))
    assert counted.probabilities.tolist() == [0.5, 0, 0.5]
    with pytest.raises(QueryTooCostlyError, match="limit"):
        Distribution.from_data(np.eye(100))


def test_a_distribution_cannot_be_changed():
    table = np.array([0.5, 0.5])
    coin = Distribution({"a": [0, 1]}, table)
    table[0] = 0
    for copy in (coin, pickle.loads(pickle.dumps(coin))):
        assert copy.probabilities.tolist() == [0.5, 0.5]
        with pytest.raises(ValueError, match="read-only"):
            copy.probabilities[0] = 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Distribution({"a": [0, 1]}, [0.5, 0.6]), "sum to 1"),
        (lambda: Distribution({"a": [0, 1]}, [np.nan, 1]), "NaN"),
        (lambda: Distribution({"a": [0, 1]}, [1]), "shape"),
        (lambda: Distribution({"a": [0, 0]}, [1, 0]), "distinct states"),
        (lambda: Distribution({"a": "xy"}, [1, 0]), "must be a list"),
        (lambda: Distribution({0: [0]}, [1]), "must be text"),
        (lambda: Distribution(["a"], [1]), "map each name"),
        (lambda: Distribution({"a": [0, 1]}, [1, 0]).condition({"a": 1}), "is 0"),
        (lambda: Distribution.from_data([[1]], sample_weight=[0]), "zero for all"),
        (lambda: JOINT.condition({"b": 1}), "not a state of 'b'"),
        (lambda: JOINT.marginal(["a", 0]), "twice"),
        (lambda: JOINT.marginal("d"), "no variable 'd'"),
        (lambda: JOINT.entropy(unit="bans"), "unit"),
        (lambda: JOINT.kl_divergence(JOINT.marginal("a")), "same variables"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
