import numpy as np
import pandas as pd
import pytest

from sklearn_compmodel.columns import (
    MISSING,
    OTHER,
    ColumnSettings,
    Weights,
    classes,
    extend_domain,
    fit_columns,
    read_table,
)
from tests.columns.helpers import fit, frame


def extend(domain, cells, y=None, **settings):
    table = read_table(frame(cells))
    return extend_domain(domain, table, y, Weights(), ColumnSettings(**settings))


@pytest.mark.parametrize(
    ("first", "second", "positions"),
    [
        ([*"db"], [*"abc", None], [1, 3]),
        ([3, None], [1, 3], [1, 2]),
        ([None, None], [*"ab"], [2]),
        ([*"ab"], [*"ba"], [0, 1]),
    ],
)
def test_two_batches_give_the_states_of_one_fit(first, second, positions):
    domain, moved = extend(fit(frame(first)).domain, second)
    assert domain == fit(frame(first + second)).domain
    assert moved[0].tolist() == positions


def test_new_levels_follow_the_declared_order():
    domain = fit(frame(pd.Categorical(["lo"], ["lo", "hi"]))).domain
    wider, _ = extend(domain, pd.Categorical(["mid"], ["lo", "mid", "hi"]))
    assert wider[0].states == ("lo", "mid", "hi")


def test_values_past_the_cap_are_pooled():
    domain, _ = extend(fit(frame([*"ab"])).domain, [*"cddef"], max_categories=4)
    assert domain[0].states == ("a", "b", "d", OTHER)
    full, _ = extend(fit(frame([*"ab"])).domain, ["c"], max_categories=2)
    wider, _ = extend(full, ["a", None], max_categories=2)
    assert wider[0].states == ("a", "b", OTHER, MISSING)


def test_bins_stay_and_gaps_are_admitted():
    domain = fit(frame(range(90))).domain
    wider, moved = extend(domain, [1e6, None])
    assert wider[0].states == (*domain[0].states, MISSING)
    assert moved[0].tolist() == list(range(12))
    assert extend(domain, [1e6, None], missing="marginalize")[0] == domain


@pytest.mark.parametrize(
    ("first", "second"), [([5, 7], [6, 5]), (["a", "c"], ["bb", "a"])]
)
def test_new_classes_are_sorted_in(first, second):
    domain, moved = extend(fit(frame([1, 2]), first).domain, [1, 2], second)
    np.testing.assert_array_equal(
        classes(domain), np.unique(first + second), strict=True
    )
    assert moved[-1].tolist() == [0, 2]


def test_classes_can_be_declared_before_they_occur():
    table = read_table(frame([1, 2]))
    fitted = fit_columns(table, ["b", "b"], Weights(), ColumnSettings(), ["b", "aa"])
    assert classes(fitted.domain).tolist() == ["aa", "b"]
    assert fitted.codes[:, -1].tolist() == [1, 1]


@pytest.mark.parametrize("first", [[0] * 50, [0.5], [1, 2, 3, None]])
def test_numbers_that_looked_few_at_first_are_binned(first):
    domain = fit(frame(first)).domain
    wider, moved = extend(domain, np.linspace(-5, 5, 1000))
    found = wider[0]
    assert found.n_bins >= 7
    assert not found.labels
    assert found.other_state is None
    assert found.state_of(-5) == 0
    assert found.state_of(5) == found.n_bins - 1
    assert len(set(moved[0])) == len(domain[0].states)


def test_declared_codes_are_not_binned_later():
    domain = fit(frame([1, 2]), categorical_features="all").domain
    wider, _ = extend(domain, [*range(40)] * 2, categorical_features="all")
    assert wider[0].states == tuple(range(40))


def test_values_pooled_by_a_small_first_batch_are_admitted_once_common():
    towns = [f"t{i:02}" for i in range(30)]
    domain = fit(frame(towns)).domain
    assert domain[0].states == (OTHER,)
    wider, moved = extend(domain, towns[:29] * 10 + towns)
    assert wider[0].states == (*towns[:29], OTHER)
    assert moved[0].tolist() == [29]
    capped, _ = extend(domain, towns[:2] + towns * 10, max_categories=3)
    assert capped[0].states == (*towns[:2], OTHER)
