"""Floors for the table search on synthetic sources. Each needs a heuristic of it."""

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from sklearn_compmodel.rows import LocalRows
from sklearn_compmodel.search import Settings
from sklearn_compmodel.search.budget import Budget
from sklearn_compmodel.search.smoothing import smooth_conditionals
from sklearn_compmodel.search.structure import (
    plan_tables,
    planning,
)
from sklearn_compmodel.search.structure.graph import Graph
from sklearn_compmodel.search.structure.ordering import strongest_first
from tests.search.sources import trait_rows


def plan_of(codes, weights=None, **settings):
    sizes = tuple((codes.max(axis=0) + 1).tolist())
    settings = Settings(tuple(map(str, range(len(sizes)))), **settings)
    rows = LocalRows(codes.astype(np.int8), sizes, weights)
    return plan_tables(rows, Budget(settings, sizes, 10**9))


def n_links(plan):
    return sum(len(family) - 1 for family in plan.counts.scopes)


def held_out(codes, n_training):
    """Plan on the first rows, and return the mean log-probability of the others."""
    counts, new = plan_of(codes[:n_training]).counts, codes[n_training:]
    return sum(
        np.log(table.probabilities[tuple(new[:, family].T)]).mean()
        for family, table in zip(
            counts.scopes, smooth_conditionals(counts.in_rows()), strict=True
        )
    )


def sparse_network(n_rows, n_variables, seed, shuffled=True):
    """Sample a random network. Also return each row's true log-probability."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 5, n_variables)
    codes, truth = np.zeros((n_rows, n_variables), int), np.zeros(n_rows)
    for child, size in enumerate(sizes):
        parents = rng.permutation(child)[: rng.integers(1, 4)]
        table = rng.dirichlet([2] * size, sizes[parents]) ** 2
        table /= table.sum(axis=-1, keepdims=True)
        chances = np.broadcast_to(table[tuple(codes[:, parents].T)], (n_rows, size))
        codes[:, child] = (chances.cumsum(1) < rng.random((n_rows, 1))).sum(axis=1)
        truth += np.log(chances[np.arange(n_rows), codes[:, child]])
    return codes[:, rng.permutation(n_variables)] if shuffled else codes, truth


def regret(seeds, n_training=4000, **source):
    """Return the nats a row by which the search falls short of true networks."""
    samples = (sparse_network(n_training + 4000, 20, s, **source) for s in seeds)
    return np.mean(
        [t[n_training:].mean() - held_out(c, n_training) for c, t in samples]
    )


def test_the_climb_comes_close_to_true_networks():
    # Adding links in the forest's order falls 0.31 short, and in the columns' 0.12.
    assert regret(range(8)) < 0.1


def test_deepening_adds_up_weak_parents():
    assert held_out(trait_rows(6000, 30), 2000) > -16.85  # The climb alone has -17.33.


def test_deepening_takes_over_from_a_crowded_climb(monkeypatch):
    codes = trait_rows(14_000, 25)
    found = held_out(codes, 10_000)
    monkeypatch.setattr(planning, "_CROWDED", np.inf)
    assert found > held_out(codes, 10_000)


def test_a_wide_table_keeps_the_few_second_parents_that_it_has():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=(1000, 400), dtype=np.int8)
    codes[:, 1::2] = codes[:, ::2] ^ (rng.random((1000, 200)) < 0.1)
    chances = 0.1 + 0.6 * codes[:, 0] + 0.25 * codes[:, 2]
    codes[:, 3] = rng.random(1000) < chances
    assert any({0, 2, 3} <= set(scope) for scope in plan_of(codes).counts.scopes)


def test_a_wide_table_is_spared_the_climb():
    plan = plan_of(sparse_network(500, 310, seed=0)[0])
    assert {step.move for step in plan.steps} == {"add"}


def test_a_sketch_spares_steps_on_long_tables_and_comes_as_close(monkeypatch):
    assert regret(range(4), n_training=36_000) < 0.03
    codes, _ = sparse_network(36_000, 20, seed=0)
    n_steps = len(plan_of(codes).steps)
    monkeypatch.setattr(planning, "_FEWEST_SKETCHED", np.inf)
    assert n_steps < 0.7 * len(plan_of(codes).steps)


@pytest.mark.parametrize("structure", ["tables", "decomposable"])
def test_a_sketch_keeps_the_limits_and_ignores_the_order_of_rows(structure):
    codes, _ = sparse_network(36_000, 20, seed=1, shuffled=False)
    limits = {"required": ((3, 17),), "forbidden": ((0, 1),), "max_marginal_size": 3}
    first, second = (
        plan_of(rows, structure=structure, **limits) for rows in (codes, codes[::-1])
    )
    assert first.steps == second.steps
    assert all(step.gain > 0 for step in first.steps[:5])
    scopes = list(map(set, first.counts.scopes))
    assert any(scope >= {3, 17} for scope in scopes)
    assert not any(scope >= {0, 1} or len(scope) > 3 for scope in scopes)
    if structure == "decomposable":
        for at, family in enumerate(first.counts.scopes[1:], start=1):
            assert any(scope >= set(family[:-1]) for scope in scopes[:at])


def test_faint_links_are_kept_where_many_are_real():
    rng = np.random.default_rng(0)
    causes = rng.random((400, 40)) < 0.5
    effects = causes ^ (rng.random(causes.shape) < 0.405)
    # At the full cost of naming a link there are 20, and at none 121.
    assert 28 <= n_links(plan_of(np.hstack([causes, effects]) * 1)) <= 40


def test_a_few_columns_of_noise_stay_apart():
    tables = np.random.default_rng(0).integers(0, 2, (150, 200, 3))
    assert sum(n_links(plan_of(codes)) for codes in tables) <= 3


def test_a_dozen_rows_can_link_two_scales():
    assert n_links(plan_of(np.arange(24).reshape(12, 2) // 2 % 4)) == 1


@pytest.mark.parametrize(("repeats", "most"), [(1, 1000), (10**4, 2**15)])
def test_tables_stay_within_the_rows_and_a_fixed_limit(repeats, most):
    codes = np.random.default_rng(0).integers(0, 12, (1000, 6))
    codes[:, 1:] = (codes[:, :1] + (codes[:, 1:] > 5)) % 12
    tables = plan_of(codes, np.full(1000, repeats)).counts.tables
    assert most / 12 < max(table.size for table in tables) <= most


@pytest.mark.parametrize(("n_rows", "most"), [(12_000, 2**11), (70_000, 2**12)])
def test_deepening_stops_where_a_table_costs_more_than_its_rows(n_rows, most):
    tables = plan_of(trait_rows(n_rows, 16)).counts.tables
    assert max(table.size for table in tables) == most


def test_counts_that_favour_no_strength_get_a_middling_one():
    (smoothed,) = smooth_conditionals([np.eye(6)])
    assert 3 <= smoothed.strengths[0] <= 7


@pytest.mark.parametrize("seed", range(4))
def test_the_forest_joins_clusters_of_close_variables(seed):
    rng = np.random.default_rng(seed)
    points = np.repeat([0, 9, 3, 12, 6], 5) + rng.random(25) / 10
    distances = np.abs(points - points[:, None])
    graph = Graph((2,) * 25, Settings(tuple(map(str, range(25)))))
    order = strongest_first(graph, [(range(25), 100 - distances)])
    lengths = [distances[order[at], order[:at]].min() for at in range(1, 25)]
    assert sum(lengths) == pytest.approx(
        minimum_spanning_tree(distances).sum(), rel=0.01
    )
