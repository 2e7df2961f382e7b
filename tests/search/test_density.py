from itertools import combinations
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln

from sklearn_compmodel.exceptions import UnacceptableModelError
from sklearn_compmodel.rows import Counts, LocalRows
from sklearn_compmodel.search import Settings, learn
from sklearn_compmodel.search.budget import Budget
from sklearn_compmodel.search.structure.criteria import PredictiveCriterion
from sklearn_compmodel.search.structure.gains import Appraiser
from sklearn_compmodel.search.structure.graph import Graph
from sklearn_compmodel.search.structure.ledger import Ledger
from sklearn_compmodel.search.structure.workspace import Workspace
from tests.search.sources import (
    SIZES,
    learn_codes,
    network_rows,
    share_a_marginal,
    trait_rows,
)

TRAIN, _ = network_rows(4000)
TEST, LOG_TRUTH = network_rows(20_000, seed=1)
PAIRS = st.lists(
    st.sampled_from(list(combinations(range(8), 2))), max_size=4, unique=True
)


def dirichlet_score(codes, sizes, family):
    table = np.zeros([sizes[v] for v in family])
    np.add.at(table, tuple(codes[:, family].T), 1)
    half = table.shape[-1] / 2
    cells = gammaln(table + 0.5) - gammaln(0.5)
    return cells.sum() - (gammaln(table.sum(axis=-1) + half) - gammaln(half)).sum()


@pytest.mark.parametrize("unit", [1, 64])
def test_batched_gains_equal_the_scores_of_single_tables(unit):
    sizes = (2, 3, 40, 5, 1, 4)
    codes = np.random.default_rng(0).integers(0, sizes, (900, 6), np.int8)
    rows = LocalRows(codes, sizes, np.full(900, unit), unit)
    settings = Settings(tuple("abcdef"))
    singles = Counts.of(rows, [(v,) for v in range(6)])
    ledger = Ledger(singles, Budget(settings, sizes, 1), binds=False)
    criterion = PredictiveCriterion(unit, rows.weight, sizes)
    workspace = Workspace(rows, criterion, Graph(sizes, settings), ledger, 10**5)
    families = [(0,), (3, 1), (2, 0, 5)]
    _, gains = Appraiser(workspace).appraise(families)
    for family, row in zip(families, gains, strict=True):
        assert row[4] == row[family[-1]] == -inf
        for other in {0, 1, 2, 3, 5} - {family[-1]}:
            removes = other in family
            changed = [v for v in family if v != other] if removes else [other, *family]
            expected = dirichlet_score(codes, sizes, changed) - dirichlet_score(
                codes, sizes, family
            )
            assert row[other] == pytest.approx(expected)


def test_the_true_marginals_are_found_and_nothing_is_linked_to_noise():
    learned, model = learn_codes(TRAIN)
    assert share_a_marginal(learned, 0, 1, 2)
    assert share_a_marginal(learned, 1, 3, 4, 5)
    assert (7,) in [marginal.variables for marginal in learned.factors]
    assert LOG_TRUTH.mean() - model.log_probability(TEST).mean() < 0.03
    assert learned.stop_reason == "converged"
    assert learned.history[-1].bits == model.bits


def test_causes_listed_before_effects_are_found_without_reversals():
    rng = np.random.default_rng(0)
    columns = [rng.random(3000) < 0.5]
    for _ in range(6):
        cause = rng.random(3000) < 0.5
        columns += [cause, (cause & ~columns[-1]) ^ (rng.random(3000) < 0.1)]
    learned, _ = learn_codes(np.column_stack(columns).astype(np.int8), (2,) * 13)
    assert all(step.move != "reverse" for step in learned.history)
    for effect in range(2, 13, 2):
        assert share_a_marginal(learned, effect - 2, effect - 1, effect)


@pytest.mark.parametrize("n_columns", [200, 1000])
def test_many_columns_of_noise_get_next_to_no_links(n_columns):
    codes = np.random.default_rng(0).integers(0, 3, (60, n_columns), np.int8)
    learned, _ = learn_codes(codes, (3,) * n_columns)
    assert sum(len(table.variables) - 1 for table in learned.factors) < 0.05 * n_columns


@pytest.mark.parametrize("seed", range(4))
def test_the_climb_ends_under_huge_weights(seed):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(0, 3, (300, 6), np.int8), rng.integers(1, 10**7, 300)
    settings = Settings(
        tuple("abcdef"), criterion="interdependence", max_marginal_size=2
    )
    steps = iter(range(100))
    learned = learn(
        LocalRows(codes, (3,) * 6, weights), settings, lambda _: next(steps)
    )
    assert len(learned.factors) == 5


def test_the_climb_takes_back_and_turns_links():
    # Two noisy readings of a sum look linked, until both have its terms as parents.
    moves = set()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        terms = rng.integers(0, 3, (5000, 2))
        readings = terms.sum(axis=1, keepdims=True) + (rng.random((5000, 2)) < 0.2)
        codes = np.hstack([readings, terms]).astype(np.int8)
        learned, _ = learn_codes(codes, (6, 6, 3, 3))
        moves |= {step.move for step in learned.history}
    assert {"add", "remove", "reverse"} <= moves


@pytest.mark.parametrize("n_columns", [25, 320])
def test_many_weak_parents_are_added_up(n_columns):
    sizes = (2,) * n_columns
    train, test = trait_rows(1500, n_columns), trait_rows(2000, n_columns, seed=1)
    deep, shallow = (
        learn_codes(train, sizes, max_marginal_size=size)[1]
        .log_probability(test)
        .mean()
        for size in (None, 5)
    )
    assert deep > shallow + 0.003 * n_columns


def test_wide_tables_find_their_chain_in_any_column_order():
    rng = np.random.default_rng(0)
    chain = (rng.random((600, 350)) < 0.15).cumsum(axis=1) % 2
    places = rng.permutation(350)
    learned, _ = learn_codes(chain[:, np.argsort(places)].astype(np.int8), (2,) * 350)
    assert all(map(share_a_marginal, [learned] * 349, places, places[1:]))


def test_a_column_of_many_states_can_be_the_parent_of_many():
    rng = np.random.default_rng(0)
    area = rng.integers(0, 60, 3000)
    codes = np.column_stack([*rng.integers(0, 3, (5, 60))[:, area], area])
    _, model = learn_codes(codes.astype(np.int8), (3,) * 5 + (60,))
    assert model.log_probability(codes).mean() > -np.log(60) - 0.1


@given(
    required=PAIRS,
    forbidden=PAIRS,
    size=st.sampled_from([None, 2, 3]),
    structure=st.sampled_from(["general", "decomposable"]),
    target=st.sampled_from([None, 7]),
    ratio=st.sampled_from([1.0, 0.08]),
)
def test_limits_on_the_cover_hold(required, forbidden, size, structure, target, ratio):
    codes = TRAIN[:500, [0, 1, 2, 3, 4, 7, 6, 5]]
    forbidden = [pair for pair in forbidden if pair not in required]
    try:
        learned, model = learn_codes(
            codes,
            SIZES,
            required=tuple(required),
            forbidden=tuple(forbidden),
            max_marginal_size=size,
            structure=structure,
            target=target,
            max_bits_ratio=ratio,
        )
    except UnacceptableModelError:
        assert required
        assert ratio < 1
        return
    except ValueError:
        assert len(required) >= 3  # Only a cycle of pairs needs a larger marginal.
        return
    assert all(share_a_marginal(learned, *pair) for pair in required)
    assert not any(share_a_marginal(learned, *pair) for pair in forbidden)
    assert max(len(m.variables) for m in learned.factors) <= (size or 8)
    assert structure == "general" or model.is_decomposable()


def test_a_decomposable_cover_beats_the_best_tree():
    tree, junction = (
        learn_codes(TRAIN, structure="decomposable", max_marginal_size=size)[1]
        for size in (2, None)
    )
    assert junction.is_decomposable()
    gain = junction.log_probability(TEST) - tree.log_probability(TEST)
    assert gain.mean() > 0.03


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"required": ((0, 1),), "forbidden": ((1, 0),)}, "required and forbidden"),
        ({"required": ((2, 2),)}, "'x2' with itself"),
        ({"required": ((0, 1),), "max_marginal_size": 1}, "max_marginal_size"),
        ({"cover": ((0, 1, 2),), "max_marginal_size": 2}, "max_marginal_size=2"),
        ({"cover": ((0, 1, 2),), "forbidden": ((2, 0),)}, "forbidden pair"),
        ({"cover": ((0, 1),), "required": ((0, 2),)}, "required pair"),
        ({"cover": ((0, 0),)}, "distinct"),
        (
            {"cover": ((0, 1), (1, 2), (0, 2, 3)), "structure": "decomposable"},
            "decomposable",
        ),
    ],
)
def test_contradictions_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        learn_codes(TRAIN[:50], **settings)
