"""What the default model must keep of synthetic tables, as an analyst would check."""

import numpy as np
import pandas as pd
import pytest

from sklearn_compmodel import CompositionalModelEstimator as Model
from sklearn_compmodel.factors import Terms
from tests.search.sources import network_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def synthetic(table, n_rows=20_000, **settings):
    return Model(**settings).fit(table).sample(n_rows, random_state=0)


def battery(n_rows, n_columns=16, seed=0):
    """Five-point answers that follow three traits."""
    loadings = np.random.default_rng(1).normal(size=(3, n_columns)) / 2
    rng = np.random.default_rng(seed)
    answers = rng.normal(size=(n_rows, 3)) @ loadings + rng.normal(
        size=(n_rows, n_columns)
    )
    return pd.DataFrame(np.digitize(answers, [-1.2, -0.4, 0.4, 1.2])).add_prefix("q")


def held_out(train, test, **settings):
    return Model(**settings).fit(train).score_samples(test).mean()


def test_a_battery_keeps_its_correlations():
    table, pairs = battery(1500), np.triu_indices(16, 1)
    real, made = (t.corr().to_numpy()[pairs] for t in (table, synthetic(table)))
    assert real @ made / (real @ real) > 0.925
    assert np.abs(real - made).mean() < 0.025


@pytest.mark.parametrize("seed", range(3))
def test_a_small_sample_keeps_a_clear_correlation(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 300))
    table = pd.DataFrame({"a": x, "b": np.rint(x + 2 * noise)})
    assert synthetic(table).corr().a.b > 0.88 * table.corr().a.b


@pytest.mark.parametrize("n_bins", ["auto", 100])
def test_finer_bins_keep_a_tight_link(rng, n_bins):
    x, noise = rng.normal(size=(2, 4000))
    table = pd.DataFrame({"a": x, "b": x + 0.05 * noise})
    assert synthetic(table, n_bins=n_bins).corr().a.b > 0.99


def test_a_long_table_keeps_a_small_effect_beside_large_ones(rng):
    n_rows = 40_000
    table = pd.DataFrame(rng.integers(8, size=(n_rows, 5))).add_prefix("x")
    table["sex"] = rng.integers(2, size=n_rows)
    table["pay"] = table.sum(axis=1) + rng.normal(0, 3, n_rows)
    gaps = [
        t.groupby("sex").pay.mean().diff()[1] for t in (table, synthetic(table, 10**5))
    ]
    assert gaps[1] == pytest.approx(gaps[0], abs=0.15)


def test_whole_numbers_may_be_codes(rng):
    region = rng.integers(40, size=6000)
    table = pd.DataFrame({"region": region})
    table["rent"] = rng.normal(size=40)[region] + rng.normal(size=6000)
    real, made = (t.groupby("region").rent.mean() for t in (table, synthetic(table)))
    assert np.abs(real - made).mean() < 0.12


@pytest.mark.parametrize("is_weighted", [False, True])
def test_noise_stays_unlinked_beside_dense_dependence(rng, is_weighted):
    table = battery(2000).assign(
        **{f"noise{j}": rng.integers(2 + j, size=2000) for j in range(8)},
        noise=rng.normal(size=2000),
    )
    weights = rng.lognormal(0, 1.3, 2000) if is_weighted else None
    cover = Model().fit(table, sample_weight=weights).cover_
    assert len(cover) > (30 if is_weighted else 100)
    assert not [e for e in cover if len(e) > 1 and any("noise" in name for name in e)]


def test_a_sparse_network_gets_no_terms():
    model = Model(categorical_features="all").fit(network_rows(3000)[0]).model_
    assert not any(isinstance(factor, Terms) for factor in model.factors)


@pytest.mark.parametrize("is_gate_first", [False, True])
def test_a_skip_pattern_does_not_leak(rng, is_gate_first):
    table = battery(900, 8).astype(float)
    for j, rate in enumerate(np.geomspace(0.01, 0.5, 20)):
        table[f"box{j}"] = np.where(rng.random(900) < rate, "ticked", None)
    asked = list(table)
    table.insert(0 if is_gate_first else 28, "takes_part", rng.random(900) < 0.9)
    table.loc[~table.takes_part, asked] = None
    made = synthetic(table)
    assert made.takes_part.mean() == pytest.approx(table.takes_part.mean(), abs=0.015)
    assert made[~made.takes_part][asked].notna().any(axis=1).mean() < 0.02


@pytest.mark.parametrize(("ratio", "lead"), [(0.015, 0), (0.04, 0.15), (1, 0.2)])
def test_terms_beat_tables_alone_at_any_budget(ratio, lead):
    train, test = battery(1200), battery(4000, seed=1)
    tables = held_out(train, test, max_bits_ratio=ratio, structure="tables")
    fitted = Model(max_bits_ratio=ratio).fit(train)
    assert fitted.score_samples(test).mean() >= tables + lead
    assert fitted.model_bits_ < ratio * fitted.data_bits_
    assert all((step.bits < step.budget) == step.accepted for step in fitted.history_)
    assert not lead or any(step.move == "terms" for step in fitted.history_)


def test_base_rounds_the_coefficients():
    fine, coarse = (Model(base=base).fit(battery(1200)) for base in (1200, 30))
    assert (set(fine.bases_), set(coarse.bases_)) == ({1200}, {30})
    assert len(coarse.cover_) < len(fine.cover_)
    assert coarse.model_bits_ < fine.model_bits_ / 2


def test_limits_on_the_cover_hold_for_terms():
    table, pairs = battery(1200, 8), [("q0", "q7"), ("q2", "q3")]
    cover = Model(forbidden=pairs, max_marginal_size=2).fit(table).cover_
    assert len(cover) > 20
    assert max(map(len, cover)) == 2
    assert not {frozenset(pair) for pair in pairs} & set(map(frozenset, cover))
    assert max(map(len, Model(max_marginal_size=1).fit(table).cover_)) == 1


@pytest.mark.parametrize("ratio", [1, 0.012])
def test_a_required_feature_meets_the_target_under_any_budget(rng, ratio):
    X = battery(600, 6).assign(noise=rng.integers(3, size=600))
    y = X.pop("q0") > 2
    fitted = Model(required=[("noise", "q0")], max_bits_ratio=ratio).fit(X, y)
    assert ("noise", "q0") in fitted.cover_


def test_an_entry_that_brings_in_nothing_is_a_term(rng):
    table = pd.DataFrame(rng.integers(2, size=(3000, 3)), columns=list("abc"))
    table["y"] = rng.logistic(size=3000) < 2 * table.a + 3 * (table.b & table.c) - 2
    alone = [(name,) for name in table]
    with_terms = Model(cover=[*alone, ("y", "a"), ("b", "c", "y")]).fit(table)
    assert with_terms.cover_ == (
        *alone,
        ("a", "y"),
        ("b", "y"),
        ("c", "y"),
        ("b", "c", "y"),
    )
    chance = with_terms.model_.query("y", given={"a": 0, "b": 1, "c": 1})
    assert chance.probability({"y": True}) == pytest.approx(
        1 / (1 + np.exp(-1)), abs=0.05
    )


def test_a_rough_effect_of_a_measure_is_kept(rng):
    hour = rng.uniform(0, 24, 6000)
    table = pd.DataFrame(
        {"hour": hour, "busy": rng.logistic(size=6000) < 2 * np.sin(2 * hour)}
    )
    real, made = (t.busy.groupby(t.hour // 1).mean() for t in (table, synthetic(table)))
    assert np.abs(real - made).mean() < 0.05


@pytest.mark.parametrize("base", [4, "auto"])
def test_a_users_cover_keeps_a_required_term_and_an_entry_too_wide_for_one(base):
    noise = np.random.default_rng(0).integers(2, size=(200, 6))
    cover = [*((v,) for v in range(6)), (1, 0)]
    fitted = Model(cover=cover, required=[(0, 1)], base=base).fit(noise)
    assert ("x0", "x1") in fitted.cover_
    read = fitted.model_.from_bytes(fitted.model_.to_bytes(), fitted.domain_)
    assert read.cover == fitted.cover_
    wide = Model(cover=[*cover, tuple(range(6))], base=base).fit(noise)
    assert wide.domain_.names in wide.cover_


def test_a_small_survey_keeps_a_pay_gap_that_no_single_test_makes_clear():
    kept = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        is_woman, school = rng.random(500) < 0.5, rng.integers(8, 19, 500)
        X = pd.DataFrame(rng.integers(5, size=(500, 6)), columns=list("abcdef"))
        X["sex"], X["school"] = np.where(is_woman, "f", "m"), school
        X["job"] = np.where(rng.random(500) < 0.2 + 0.5 * is_woman, "office", "plant")
        X["hours"] = 30 + 5 * (X["job"] == "plant") + rng.integers(8, size=500)
        X["a"] += (school > 13) * 2 + (X["job"] == "office") * 2
        X["wage"] = 0.3 * school - 0.3 * is_woman + rng.normal(size=500)
        model = Model().fit(X).model_
        women, men = (model.expectation("wage", {"sex": sex}) for sex in "fm")
        kept.append([men - women, np.diff(X.groupby("sex")["wage"].mean())[0]])
    modelled, seen = np.mean(kept, axis=0)
    assert modelled > 0.6 * seen


def test_a_sparse_network_in_small_whole_codes_gets_no_terms(rng):
    codes = rng.integers(5, size=(2000, 12))
    for j in range(1, 12):
        is_copy = rng.random(2000) < 0.5
        codes[is_copy, j] = (2 * codes[is_copy, j - 1]) % 5
    assert not Model().fit(codes).model_.network.terms
