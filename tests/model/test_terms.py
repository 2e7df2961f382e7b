"""Every answer of a model with steps or terms, against its listed joint."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from sklearn_compmodel import MISSING, CompositionalModel
from sklearn_compmodel.factors import Terms
from sklearn_compmodel.inference.rows import RowInference
from sklearn_compmodel.model import composition
from tests.factors.examples import DOMAIN, all_records, listed_joint, random_factors
from tests.model.oracle import given_row, marginal_of, random_rows
from tests.model.oracle import listed_joint as composed_joint

SIZES = DOMAIN.sizes


@pytest.fixture(params=["steps 0", "steps 1", "terms 0", "terms 1", "terms 2"])
def model(request):
    kind, seed = request.param.split()
    factors = random_factors(int(seed))
    kept = [f for f in factors if kind == "terms" or not isinstance(f, Terms)]
    return CompositionalModel.from_marginals(kept, DOMAIN)


@pytest.fixture(params=["eliminated", "enumerated"])
def either(request, model):
    """The model, with each of the exact ways of summing a row's gaps."""
    if request.param == "enumerated":
        model._inference = RowInference(model.network, 0, work=8)
    return model


def follows(codes, joint):
    counts = np.bincount(np.ravel_multi_index(codes.T, SIZES), minlength=joint.size)
    expected = len(codes) * joint.ravel() / joint.sum()
    assert not counts[expected == 0].any()
    pooled = np.where(expected > 5, np.arange(joint.size), expected.argmax())
    groups = np.unique(pooled, return_inverse=True)[1]
    return (
        chisquare(np.bincount(groups, counts), np.bincount(groups, expected))[1] > 1e-3
    )


def test_rows_with_gaps_are_sums_of_the_joint(either):
    codes, joint = random_rows(SIZES, 40), listed_joint(either)
    parts = [given_row(joint, row) for row in codes]
    expected = np.log([part.sum() for part in parts])
    assert_allclose(either.log_probability(codes), expected, atol=1e-10)
    assert_allclose(either.log_cells(codes).sum(axis=1), expected, atol=1e-10)
    assert_allclose(either.log_terms(codes).sum(axis=1), expected, atol=1e-10)
    left = codes < 0
    for rows, variables, chances in either.gap_marginals(codes):
        assert left[rows, variables].all()
        left[rows, variables] = False
        for row, v, found in zip(rows, variables, chances.T, strict=True):
            assert_allclose(found, marginal_of(parts[row], [v]))
    assert not left.any()


@pytest.mark.parametrize("variable", range(len(SIZES)))
def test_posteriors_and_their_odds(either, variable):
    codes, joint = random_rows(SIZES, 20), listed_joint(either)
    found = either.log_posterior(codes, variable)
    odds = either.log_odds_terms(codes, variable, np.tile([1, 0], (20, 1)))
    assert odds.shape == (20, len(either.cover))
    assert_allclose(odds.sum(axis=1), found[:, 1] - found[:, 0], atol=1e-10)
    codes[:, variable] = -1
    expected = [marginal_of(given_row(joint, row), [variable]) for row in codes]
    assert_allclose(np.exp(found), expected)


def test_a_terms_share_of_the_odds_is_what_dropping_it_takes_away():
    factors = random_factors(2)
    model = CompositionalModel.from_marginals(factors, DOMAIN)
    terms, codes = factors[-1], all_records(DOMAIN)[::7]
    child, (scopes, term_of) = terms.child, model.network.scopes(terms.child)
    assert child == model.network.order[-1]
    rivals = np.tile([1, 0], (len(codes), 1))
    shares = model.log_odds_terms(codes, child, rivals)
    for at, scope in enumerate(scopes[1:], 1):
        numbers = terms.coefficients * (term_of != at)[:, None]
        rest = Terms(
            child, terms.base, terms.scale, terms.inputs, terms.outputs, numbers
        )
        without = CompositionalModel.from_marginals([*factors[:-1], rest], DOMAIN)
        lost = model.log_posterior(codes, child) - without.log_posterior(codes, child)
        column = model.entries.index(((*scope, child), terms.base, True))
        assert_allclose(shares[:, column], lost[:, 1] - lost[:, 0], atol=1e-10)


def test_completions_follow_the_joint(model):
    row = np.array([1, -1, -1, 2, -1], np.int8)
    drawn = model.complete_codes(np.tile(row, (5000, 1)), np.arange(5000))
    assert follows(drawn, given_row(listed_joint(model), row))


GIVEN = {"a": "y", "b": slice(2, 9), "d": {"low", "top"}}
MASK = np.einsum("a,b,d->abd", [0, 1], [0, 1, 1, 1, 0, 0], [1, 0, 0, 1])[
    :, :, None, :, None
]


def test_queries_take_sets_and_ranges(model):
    joint = listed_joint(model) * MASK
    for asked in ([2], [4, 1], [3]):
        found = model.query(asked, GIVEN)
        assert_allclose(found.probabilities, marginal_of(joint, asked), atol=1e-15)
        assert not found.standard_error.any()
    whole = model.query(range(5))
    assert_allclose(whole.condition(GIVEN).probabilities, joint[1] / joint.sum())
    assert whole.probability(GIVEN) == pytest.approx(joint.sum())
    best = model.most_probable(GIVEN) | {"a": "y"}
    cell = tuple(v.state_of(best[v.name]) for v in DOMAIN)
    assert joint[cell] == pytest.approx(joint.max())


def test_an_expectation_leaves_out_those_who_did_not_answer(model):
    chances = marginal_of(listed_joint(model)[1], [0])[:5]
    expected = chances @ [1, 2, 5, 9, 10] / chances.sum()
    assert model.expectation("b", {"a": "y"}) == pytest.approx(expected)
    with pytest.raises(ValueError, match="'c' has no mean"):
        model.expectation("c")
    with pytest.raises(ValueError, match="'b' is never a number"):
        model.expectation("b", {"b": {MISSING}})


def test_a_range_of_ordered_labels_is_the_run_between_them(model):
    ranged = model.query("a", {"d": slice("mid", None)})
    listed = model.query("a", {"d": ["mid", "high", "top"]})
    assert_array_equal(ranged.probabilities, listed.probabilities)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"c": slice("p", "q")}, "'c' have no order"),
        ({"b": slice(3, 4)}, "No value of 'b'"),
        ({"b": []}, "No value of 'b'"),
        ({"b": slice(1, 9, 2)}, "cannot have a step"),
        ({"c": {"p", "z"}}, "'z' is not a state of 'c'"),
    ],
)
def test_bad_sets_and_ranges(given, message):
    with pytest.raises(ValueError, match=message):
        CompositionalModel.from_marginals(random_factors(0), DOMAIN).query("a", given)


@pytest.mark.parametrize("limit", [0, 2**20])
def test_samples_follow_the_joint(model, limit, monkeypatch):
    monkeypatch.setattr(composition, "_MAX_CHAIN_CELLS", limit)
    monkeypatch.setattr(composition, "_CHEAP_CELLS", limit)
    joint, rng = listed_joint(model), np.random.default_rng(0)
    assert follows(model.sample_codes(20000, rng), joint)
    assert follows(model.sample_codes(20000, rng, GIVEN), joint * MASK)
    assert follows(
        model.sample_codes(20000, rng, {"e": 3}), given_row(joint, [-1] * 4 + [3])
    )


def test_listed_tables_compose_to_the_model(model):
    joint = listed_joint(model)
    assert len(model.distributions) == len(model.marginals)
    assert_allclose(composed_joint(model), joint)
    perfect = model.perfectize()
    assert perfect.is_perfect()
    assert_allclose(perfect.query(DOMAIN.names).probabilities, joint)
    product = np.ones(SIZES)
    for name, node in model.to_networkx().nodes(data=True):
        axes = DOMAIN.positions([*node["parents"], name])
        product = np.einsum(product, range(5), node["probabilities"], axes, range(5))
    assert_allclose(product, joint)
