"""A saved estimator comes back whole, and a bad file gets a clear error."""

import copy
import datetime as dt
import hashlib
import json
import struct

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor
from sklearn_compmodel.exceptions import BudgetWarning
from sklearn_compmodel.factors import Steps, Terms
from sklearn_compmodel.tables import Marginal
from tests.estimator.saved_files import FOLDER, behaviour, synthetic_table

X, y = synthetic_table(300)
load = CompositionalModelEstimator.load


@pytest.fixture(scope="module")
def fitted():
    return CompositionalModelEstimator().fit(X, y)


@pytest.fixture
def path(tmp_path, fitted):
    fitted.save(tmp_path / "model.cmodel")
    return tmp_path / "model.cmodel"


def reloaded(estimator, path):
    estimator.save(str(path))
    return load(path)


def unpack(path):
    """Split a file as docs/file-format.md says."""
    data = path.read_bytes()
    (length,) = struct.unpack_from(">Q", data, 10)
    return json.loads(data[26 : 26 + length]), data[26 + length : -32]


def pack(path, description, stream, version=2):
    """Write a file with a true checksum, as docs/file-format.md says."""
    text = description
    if not isinstance(description, bytes):
        text = json.dumps(description).encode()
    body = b"\x89CMODEL\n" + struct.pack(">HQQ", version, len(text), len(stream))
    body += text + stream
    path.write_bytes(body + hashlib.sha256(body).digest())


@pytest.mark.parametrize("target", [y, None], ids=["classifier", "density"])
@pytest.mark.parametrize(
    "table",
    [X, X.to_numpy(), pl.DataFrame({n: X[n].tolist() for n in ("město", "size")})],
    ids=["pandas", "array", "polars"],
)
def test_loaded_estimator_is_whole(path, table, target):
    original = CompositionalModelEstimator(max_bits_ratio=np.inf).fit(table, target)
    loaded = reloaded(original, path)
    assert vars(loaded).keys() == vars(original).keys()
    for name in vars(original).keys() - {"model_", "_state"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(original, name), name)
    assert loaded.summary() == original.summary()
    assert loaded.score(table, target) == original.score(table, target)
    for method in ["score_samples"] + ["predict_proba"] * (target is not None):
        results = [getattr(each, method)(table) for each in (loaded, original)]
        np.testing.assert_array_equal(*results)
    assert repr(loaded.sample(5, random_state=0)) == repr(
        original.sample(5, random_state=0)
    )


def test_file_holds_the_models_own_stream_and_is_reproducible(path, fitted):
    before = path.read_bytes()
    assert unpack(path)[1] == fitted.model_.to_bytes()
    load(path).save(path)
    assert path.read_bytes() == before


def test_empty_model_is_saved(path):
    with pytest.warns(BudgetWarning):
        original = CompositionalModelEstimator(max_bits_ratio=1e-9).fit(X, y)
    loaded = reloaded(original, path)
    assert (loaded.model_bits_, loaded.stop_reason_) == (0, "budget")
    np.testing.assert_array_equal(loaded.predict_proba(X), 0.5)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 10], np.int8),
        np.array(["0", "10"]),
        np.array([False, True]),
        np.array([2**53, 2**53 + 1]),
        np.array(["café", "Plzeň\n"], object),
        np.array(["2020-02-29", "2021-01-01"], "datetime64[D]"),
        np.array([dt.date(2020, 2, 29), dt.date(2021, 1, 1)]),
    ],
    ids=lambda labels: repr(labels[0]),
)
def test_labels_keep_their_types(path, labels):
    column = np.tile(labels, 50)
    table = pd.DataFrame({"copy": column})
    original = CompositionalModelEstimator().fit(table, column)
    loaded = reloaded(original, path)
    assert repr(loaded.domain_) == repr(original.domain_)
    assert loaded.classes_.dtype == original.classes_.dtype
    assert repr(loaded.predict(table).tolist()) == repr(column.tolist())


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("base", np.int32(200), 200),
        ("max_bits_ratio", np.float32("inf"), float("inf")),
        ("cover", [("a", 0), ["0"]], [("a", 0), ["0"]]),
        ("required", {frozenset([1, 2])}, {frozenset([1, 2])}),
        ("forbidden", np.array([[0, 1]]), [[0, 1]]),
        ("categorical_features", X.columns[:2], ["město", "mixed"]),
        ("categorical_features", pd.Series([True, False]), [True, False]),
        ("categorical_features", pl.Series([1, 2]), [1, 2]),
        ("categorical_features", range(2), [0, 1]),
        ("aggression", {0.05: 2, 1: 0.5}, {0.05: 2, 1: 0.5}),
    ],
)
def test_parameters_come_back(path, fitted, name, value, expected):
    loaded = reloaded(copy.copy(fitted).set_params(**{name: value}), path)
    assert repr(getattr(loaded, name)) == repr(expected)


@pytest.mark.parametrize(
    "profile",
    [
        stats.beta(2, b=np.float64(5)),
        stats.uniform(0.1, scale=0.2),
        stats.bernoulli(0.5),
        stats.rv_discrete(values=([0.05, 0.5], [0.25, 0.75]))(),
    ],
)
def test_aggression_distribution_comes_back(path, fitted, profile):
    original = copy.copy(fitted).set_params(aggression=profile)
    assert reloaded(original, path).score(X, y) == original.score(X, y)


class Triangle(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


@pytest.mark.parametrize(
    "profile", [Triangle(a=0, b=1, name="uniform")(), stats.beta([2], 5), print]
)
def test_parameter_that_needs_code_is_refused_by_name(path, fitted, profile):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="Cannot save the parameter aggression"):
        copy.copy(fitted).set_params(aggression=profile).save(path)
    assert path.read_bytes() == before


def test_unfitted_estimator_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        CompositionalModelEstimator().save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


KEPT = ["version1_classifier", "version1_density"]
KEPT += ["version2_classifier", "version2_density", "version2_regressor"]


def load_kept(name):
    kind = (
        CompositionalRegressor if "regressor" in name else CompositionalModelEstimator
    )
    return kind.load(FOLDER / f"{name}.cmodel")


def test_version_2_files_hold_every_kind_of_factor():
    factors = [factor for name in KEPT[2:] for factor in load_kept(name).model_.factors]
    assert set(map(type, factors)) == {Marginal, Steps, Terms}
    terms = [factor for factor in factors if isinstance(factor, Terms)]
    assert any(each.scale for each in terms)
    assert any((each.inputs[:, 1] >= 0).any() for each in terms)


@pytest.mark.parametrize("name", KEPT)
def test_kept_files_still_predict_the_same(name):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    actual = behaviour(load_kept(name))
    assert actual["facts"] == expected["facts"]
    for method, values in expected["numbers"].items():
        np.testing.assert_allclose(actual["numbers"][method], values, rtol=1e-10)


def test_newer_file_asks_for_a_newer_release(path):
    pack(path, *unpack(path), version=3)
    with pytest.raises(
        ValueError, match=r"model\.cmodel.*version 3.*newer sklearn-compmodel"
    ):
        load(path)


@pytest.mark.parametrize(
    "text", [b"", b"[]", b"{}", b"\xff", b"[" * 100_000], ids=lambda text: text[:2]
)
def test_description_that_is_no_description_is_refused(path, text):
    pack(path, text, b"")
    with pytest.raises(ValueError, match=r"Cannot load.*Its description"):
        load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": {"colour": 1}}, "colour"),
        ({"parameters": {"base": {"complex": 1}}}, "unknown form"),
        (
            {"parameters": {"aggression": {"distribution": ["describe", [1], []]}}},
            "'describe' is not a distribution",
        ),
        ({"supervised": False}, "does not match"),
        ({"n_samples_seen": -1}, "negative"),
        ({"data_bits": "many"}, "data_bits"),
        ({"history": [["add"]]}, "history"),
    ],
)
def test_false_description_is_refused(path, changes, message):
    description, stream = unpack(path)
    pack(path, description | changes, stream)
    with pytest.raises(ValueError, match=message):
        load(path)


def places(node):
    """Yield each (container, key) of a JSON value."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize("name", ["version1_density", "version2_classifier"])
def test_fuzzed_file_with_a_true_checksum_loads_or_is_refused(path, name):
    rng = np.random.default_rng(0)
    description, stream = unpack(FOLDER / f"{name}.cmodel")
    junk = [
        None,
        True,
        -1,
        10**30,
        0.5,
        "x",
        [],
        [[]],
        {},
        {"set": [[]]},
        {"dict": [1]},
    ]
    spots = list(places(description))
    outcomes = set()
    for _ in range(200):
        node, key = spots[rng.integers(len(spots))]
        kept, altered = node[key], bytearray(stream)
        if rng.random() < 0.7:
            node[key] = junk[rng.integers(len(junk))]
        else:
            altered[rng.integers(len(stream))] = rng.integers(256)
        pack(path, description, altered)
        node[key] = kept
        try:
            model = load(path).model_
        except ValueError as error:
            outcomes.add(str(error).partition(" '")[0])
        else:
            scores = model.log_probability(np.zeros((1, len(model.domain)), np.int8))
            outcomes.add("usable" if np.isfinite(scores).all() else "broken")
    assert outcomes == {"Cannot load", "usable"}


def test_file_that_lacks_any_one_key_loads_or_is_refused(path):
    description, stream = unpack(path)
    (version,) = struct.unpack_from(">H", path.read_bytes(), 8)
    outcomes = set()
    for node, key in [spot for spot in places(description) if type(spot[0]) is dict]:
        kept = node.pop(key)
        pack(path, description, stream, version)
        node[key] = kept
        try:
            outcomes.add(type(load(path)).__name__)
        except ValueError as error:
            outcomes.add(str(error).partition(" '")[0])
    assert outcomes == {"Cannot load", "CompositionalModelEstimator"}


def test_edges_that_are_times_are_saved(path):
    days = np.arange(90).astype("M8[D]")
    X = pd.DataFrame({"day": days, "span": days - days[0]})
    bins = {"day": [days[9], pd.Timestamp("1970-02-01")], "span": [days[9] - days[0]]}
    fitted = CompositionalModelEstimator(bins=bins).fit(X)
    fitted.save(path)
    assert load(path).domain_ == load(path).fit(X).domain_ == fitted.domain_
