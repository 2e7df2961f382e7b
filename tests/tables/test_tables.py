import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_compmodel.search.smoothing import extend_conditionals, smooth_conditionals
from sklearn_compmodel.tables import Marginal, round_to_base, smoothed_tables
from sklearn_compmodel.tables.levels import conditionals

SHAPES = [(3,), (2, 5), (4, 2, 3), (2, 3, 4, 5), (1, 2), (3, 1)]


def random_tables(seed=0, mean=3):
    rng = np.random.default_rng(seed)
    tables = [rng.poisson(rng.exponential(mean, shape)) for shape in SHAPES]
    for table in tables:
        table.flat[0] += 1
    return tables


def by_the_format(table, strengths):
    """Smooth one table as the file format's page describes it."""
    n_parents = table.ndim - 1
    root = table.reshape(-1, table.shape[-1]).sum(axis=0) + 0.4
    estimate = root = root / root.sum()
    for level, code in enumerate(strengths):
        cells = table.sum(axis=tuple(range(level + 1, n_parents)))
        totals = cells.sum(axis=-1, keepdims=True)
        before, earlier = estimate[..., None, :], tuple(range(level))
        effect = (cells.sum(earlier) + 1) / ((totals * before).sum(earlier) + 1)
        prior = before * effect
        prior = 0.99 * prior / prior.sum(axis=-1, keepdims=True) + 0.01 * root
        strength = 2.0 ** (code - 2)
        estimate = (cells + strength * prior) / (totals + strength)
    return estimate, root


@given(st.integers(0, 1000), st.integers(1, 5000))
def test_numerators_sum_to_the_base_and_stay_within_one(seed, base):
    for table in random_tables(seed):
        numerators = round_to_base(table, base)
        assert numerators.sum() == base
        assert np.abs(numerators - table * base / table.sum()).max() < 1


@given(st.integers(0, 1000))
def test_a_batch_is_smoothed_as_each_table_would_be(seed):
    tables = random_tables(seed)
    rng = np.random.default_rng(seed)
    strengths = [rng.integers(0, 16, table.ndim - 1) for table in tables]
    smoothed = conditionals(tables, strengths)
    for table, codes, found in zip(tables, strengths, smoothed, strict=True):
        assert_allclose(found, by_the_format(table, codes)[0])


def test_the_tuner_predicts_what_a_reader_of_its_strengths_does():
    tuned = smooth_conditionals(tables := random_tables(mean=20))
    read = conditionals(tables, [each.strengths for each in tuned])
    for each, expected in zip(tuned, read, strict=True):
        assert_allclose(each.probabilities, expected)


def test_extending_a_table_equals_smoothing_it_afresh():
    tables = random_tables(mean=20)[1:]
    coarse = [table.sum(axis=-2) for table in tables]
    extended = extend_conditionals(tables, smooth_conditionals(coarse))
    afresh = smooth_conditionals(tables)
    for found, expected in zip(extended, afresh, strict=True):
        assert found.strengths == expected.strengths
        assert found.fit == pytest.approx(expected.fit)
        assert_allclose(found.probabilities, expected.probabilities)


def test_the_left_out_fit_is_close_to_really_leaving_rows_out():
    table = random_tables(mean=8)[2]
    (smoothed,) = smooth_conditionals([table])
    really = 0.0
    for cell in map(tuple, np.argwhere(table)):
        without = table.copy()
        without[cell] -= 1
        estimate, _ = by_the_format(without, smoothed.strengths)
        really += table[cell] * np.log(estimate[cell])
    in_sample = (table * np.log(smoothed.probabilities)).sum()
    assert abs(smoothed.fit - really) < 0.25 * (in_sample - really)


def test_strength_is_low_for_an_interaction_and_high_without_one():
    exclusive_or = np.array([[[50, 0], [0, 50]], [[0, 50], [50, 0]]])
    independent = np.random.default_rng(0).poisson(25, (6, 6, 6))
    tables = [exclusive_or, independent]
    low, high = (c.strengths[-1] for c in smooth_conditionals(tables))
    assert low <= 2 < 8 <= high


def test_an_exponent_tempers_the_effect_of_the_last_variable_in_the_domain():
    table = np.random.default_rng(0).poisson(3, (2, 4, 3))
    cover = [
        Marginal((1, 2), table.sum(axis=2)),
        Marginal((1, 2, 0), table, (4, 3, 7)),
    ]
    joint = smoothed_tables(cover)[1]
    estimate, _ = by_the_format(table, [4, 3])
    weights = table.sum(axis=2) + (table.sum(axis=(0, 2)) + 1) / (table.sum() + 1)
    mean = np.einsum("oy,oyx->ox", weights, estimate)[:, None]
    expected = estimate ** (2**-1.5) * mean ** (1 - 2**-1.5)
    assert_allclose(
        joint / joint.sum(axis=2, keepdims=True),
        expected / expected.sum(axis=2, keepdims=True),
    )


def test_new_variables_may_stand_at_any_axis():
    table = random_tables()[2]
    first = Marginal((1,), table.sum(axis=(0, 2)))
    mixed = smoothed_tables([first, Marginal((0, 1, 2), table)])[1]
    ordered = smoothed_tables([first, Marginal((1, 0, 2), table.transpose(1, 0, 2))])[1]
    assert mixed.min() > 0
    assert mixed.sum() == pytest.approx(1)
    assert_allclose(mixed, ordered.transpose(1, 0, 2))
