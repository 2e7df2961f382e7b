from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from sklearn_compmodel.columns import ColumnSettings, read_table, summaries, weights
from sklearn_compmodel.columns.states.tally import MAX_SLICES
from tests.columns.helpers import FRAMES, arrow_table, fit, frame

SETTINGS = ColumnSettings()


def fit_in_parts(tables, ys, given):
    totals = weights.merge_weight_totals(map(weights.weight_totals, given))
    parts = [
        (read_table(X, allow_empty=True), y, weights.scale_weights(w, totals))
        for X, y, w in zip(tables, ys, given, strict=True)
    ]
    each = [summaries.summarise(*part, SETTINGS) for part in parts]
    summary = reduce(lambda *pair: summaries.merge_summaries(pair, SETTINGS), each)
    return summaries.decide_domain(summary, SETTINGS), summary


def split(data, bounds):
    return [None if data is None else data[a:b] for a, b in pairwise(bounds)]


@pytest.mark.parametrize("y", [None, np.repeat([*"abcd"], 50)])
@pytest.mark.parametrize("kind", ["nullable", "pyarrow", "polars"])
def test_partitions_give_the_domain_of_the_whole(kind, y):
    X = FRAMES[kind](arrow_table(gaps=True))
    given = np.arange(200) % 5 / np.where(np.arange(200) < 90, 1, 3)
    bounds = [0, 0, 1, 2, 90, 90, 200]
    domain, _ = fit_in_parts(*(split(each, bounds) for each in (X, y, given)))
    assert domain == fit(X, y, given).domain


def test_long_columns_of_numbers_give_the_same_bins_from_small_summaries():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    X = pd.DataFrame(
        {"x": x, "sorted": np.sort(x) + 1e9, "whole": (x * 1e5).astype(int)}
    )
    y, given = x + rng.normal(size=len(x)) > 0, np.ones(len(x))
    bounds = [0, 100, 25_000, 40_000, 60_000]
    domain, summary = fit_in_parts(*(split(each, bounds) for each in (X, y, given)))
    assert domain == fit(X, y).domain
    assert max(len(tally.values) for tally in summary.tallies) <= 2 * MAX_SLICES


@pytest.mark.parametrize(
    "parts",
    [
        [pd.Categorical([*"cb"]), pd.Categorical([]), pd.Categorical([*"ab"])],
        [[1, 4], [0.5, None], [4, 9]],
        [list(range(60)), ["?", "61"], [None]],
    ],
)
def test_partitions_may_differ_in_dtype(parts):
    given = [np.ones(len(part)) for part in parts]
    domain, _ = fit_in_parts(list(map(frame, parts)), [None] * 3, given)
    assert domain == fit(frame([cell for part in parts for cell in part])).domain


def test_a_column_gets_the_same_states_beside_others_of_its_values():
    note = "what one person wrote in the box"
    X = pd.DataFrame(
        {
            "a": ["no", "yes"] * 50,
            "b": ["no"] * 90 + ["yes"] * 10,
            "c": pd.Categorical(["no", "yes"] * 50, ordered=True),
            "d": ["no", note] * 50,
            "e": ["no"] * 99 + [note],
            "f": ["no"] * 70 + ["no "] * 30,
            "g": ["no"] * 30 + ["no "] * 70,
            "h": [0, 1] * 50,
            "i": [False, True] * 50,
        }
    )
    for column in fit(X).domain:
        alone = fit(X[[column.name]]).domain[0]
        assert (column, repr(column)) == (alone, repr(alone))
