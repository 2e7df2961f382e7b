import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_compmodel.domain import GAP, UNSEEN
from sklearn_compmodel.inference import elimination, stack
from sklearn_compmodel.inference.rows import RowInference
from sklearn_compmodel.model import CompositionalModel
from sklearn_compmodel.tables import Marginal
from tests.model.oracle import (
    COVERS,
    SIZES,
    given_row,
    listed_joint,
    make_domain,
    marginal_of,
    random_cover,
    random_model,
    random_rows,
)


@pytest.fixture(params=[(name, base) for name in COVERS for base in (3, 1000)], ids=str)
def model(request):
    name, base = request.param
    return random_model(COVERS[name], base=base)


def posterior_of(joint, row, variable):
    row = np.where(np.arange(len(row)) == variable, GAP, row)
    return marginal_of(given_row(joint, row), [variable])


def test_all_records_are_possible_and_sum_to_one(model):
    records = np.indices(SIZES, np.int8).reshape(len(SIZES), -1).T
    probabilities = np.exp(model.log_probability(records))
    assert probabilities.min() > 0
    assert probabilities.sum() == pytest.approx(1)
    assert_allclose(probabilities, listed_joint(model).ravel())


@pytest.mark.parametrize("without_class", [False, True])
def test_a_row_with_gaps_is_the_sum_of_its_completions(model, without_class):
    codes, joint = random_rows(SIZES, 100), listed_joint(model)
    if without_class:
        codes[:, -1] = GAP
    expected = np.log([given_row(joint, row).sum() for row in codes])
    assert_allclose(model.log_probability(codes), expected, atol=1e-12)
    assert_allclose(model.log_terms(codes).sum(axis=1), expected, atol=1e-12)
    codes[codes == GAP] = UNSEEN
    assert_allclose(model.log_probability(codes), expected, atol=1e-12)


def test_posteriors_match_the_listed_joint(model):
    codes, joint = random_rows(SIZES, 70), listed_joint(model)
    for variable in range(len(SIZES)):
        expected = [posterior_of(joint, row, variable) for row in codes]
        assert_allclose(np.exp(model.log_posterior(codes, variable)), expected)
    assert_allclose(np.exp(model.log_posterior(codes[:, :-1], variable)), expected)


def test_terms_belong_to_the_marginals_that_explain_known_cells():
    model = random_model([(0,), (0, 1), (1, 2)], sizes=(2, 3, 4, 5))
    joint = listed_joint(model)
    terms = model.log_terms(np.array([[1, GAP, 3, 0], [1, 2, GAP, GAP]], np.int8))
    first = marginal_of(joint, [0])[1]
    expected = [
        [first, 1, marginal_of(joint, [0, 2])[1, 3] / first, 1 / 5],
        [first, marginal_of(joint, [0, 1])[1, 2] / first, 1, 1],
    ]
    assert_allclose(np.exp(terms), expected)


def test_no_rows_give_empty_results():
    model, codes = random_model(COVERS["general"]), np.empty((0, 8), np.int8)
    assert model.log_probability(codes).shape == (0,)
    assert model.log_posterior(codes, 1).shape == (0, 3)
    assert model.log_terms(codes).shape == (0, 7)
    assert model.impute_codes(codes).shape == (0, 8)


@pytest.mark.parametrize(
    "sizes", [(127, 2), (1, 128), (128, 256), (1, 256, 128), (300, 3)]
)
def test_cell_numbers_do_not_overflow_at_the_edge_of_a_dtype(sizes):
    model = random_model([range(len(sizes))], sizes, base=10**6)
    codes = np.array([sizes, sizes], np.int16) - 1
    codes[1, -1] = GAP
    joint = listed_joint(model)
    expected = [given_row(joint, row).sum() for row in codes]
    assert_allclose(np.exp(model.log_probability(codes)), expected)
    drawn = model.sample_codes(5000, np.random.default_rng(0))
    assert_array_equal(drawn.max(axis=0), codes[0])


def test_a_rows_result_does_not_depend_on_its_batch(monkeypatch):
    sizes = (2, 3, 4) * 10
    inference = RowInference(random_model(random_cover(30, 3), sizes).network, 3000)
    codes = random_rows(sizes, 30)
    methods = inference.log_probability, lambda part: inference.log_posterior(part, 4)
    together = [method(codes) for method in methods]
    for method, expected in zip(methods, together, strict=True):
        alone = np.concatenate([method(row[None]) for row in codes])
        assert_allclose(alone, expected, atol=1e-12)
    monkeypatch.setattr(elimination, "_BLOCK_LINKS", 600)
    monkeypatch.setattr(elimination, "_SWEEP_CELLS", 1000)
    monkeypatch.setattr(stack, "_CACHED_CELLS", 1)
    for method, expected in zip(methods, together, strict=True):
        assert_allclose(method(codes[::-1])[::-1], expected, atol=1e-12)


def test_few_gaps_in_a_dense_cover_are_summed_exactly():
    sizes = (2,) * 120
    model = random_model(random_cover(120, 7), sizes)
    codes = random_rows(sizes, 8, share=0.07)
    expected = []
    for row in codes:
        n_gaps = np.count_nonzero(row < 0)
        completions = np.tile(row, (2**n_gaps, 1))
        completions[:, row < 0] = np.indices([2] * n_gaps).reshape(n_gaps, -1).T
        expected.append(np.logaddexp.reduce(model.log_probability(completions)))
    assert_allclose(model.log_probability(codes), expected)


def test_memory_stays_bounded_when_most_of_a_dense_cover_is_missing():
    sizes = (2,) * 120
    model = random_model(random_cover(120, 7), sizes)
    tracemalloc.start()
    logs = model.log_probability(random_rows(sizes, 40))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(logs).all()
    assert peak < 2**28


def test_thousands_of_informative_columns_do_not_underflow():
    n = 1500
    table = np.array([[900, 100], [100, 900]])
    marginals = [Marginal((n, v), table) for v in range(n)]
    model = CompositionalModel.from_marginals(marginals, make_domain([2] * (n + 1)))
    codes = np.full((3, n + 1), GAP, np.int8)
    codes[0, :n] = np.arange(n) % 2
    codes[1, : n - 100] = 0
    agree, differ = model.network.log_tables[n - 1][0]
    logs = model.log_posterior(codes, n)
    assert_allclose(logs[[0, 2]], np.log(0.5))
    assert logs[1, 1] == pytest.approx((n - 100) * (differ - agree))
    assert model.log_probability(codes)[0] == pytest.approx(n / 2 * (agree + differ))
