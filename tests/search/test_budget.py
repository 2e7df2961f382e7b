from math import inf

import numpy as np
import pytest

from sklearn_compmodel.coding import model_bits
from tests.search.sources import SIZES, learn_codes, network_rows

TRAIN, _ = network_rows(600)
TEST, _ = network_rows(10_000, seed=1)


def held_out(**settings):
    samples = (network_rows(600, seed)[0] for seed in range(2, 7))
    models = (learn_codes(sample, **settings)[1] for sample in samples)
    return np.mean([model.log_probability(TEST).mean() for model in models])


@pytest.mark.parametrize("criterion", ["predictive", "interdependence"])
@pytest.mark.parametrize("base", [None, 40])
@pytest.mark.parametrize("ratio", [0.001, 0.005, 0.02, 0.06])
def test_a_binding_budget_shows_in_the_history(criterion, base, ratio):
    learned, _ = learn_codes(
        TRAIN, criterion=criterion, base=base, max_bits_ratio=ratio
    )
    budget = ratio * learned.data_bits
    assert model_bits(learned.factors, SIZES) < budget
    assert learned.stop_reason == "budget"
    assert any(not step.accepted for step in learned.history)
    assert all((step.bits < budget) == step.accepted for step in learned.history)


def test_precision_falls_before_marginals_are_dropped():
    coarse, _ = learn_codes(TRAIN, base=600, max_bits_ratio=0.018)
    assert len(coarse.marginals) == len(SIZES)
    assert "precision is lowered" in coarse.shortfall
    dropped, _ = learn_codes(TRAIN, base=600, max_bits_ratio=0.005)
    assert 0 < len(dropped.marginals) < len(SIZES)
    assert "left uniform" in dropped.shortfall
    assert f"{dropped.data_bits:,}" in dropped.shortfall


@pytest.mark.parametrize("ratio", [0.04, 0.07])
def test_auto_spends_the_budget_as_well_as_any_fixed_base(ratio):
    learned, _ = learn_codes(TRAIN, max_bits_ratio=ratio)
    assert len({marginal.base for marginal in learned.factors}) > 1
    fixed = [held_out(base=base, max_bits_ratio=ratio) for base in (8, 32, 128, 600)]
    assert held_out(max_bits_ratio=ratio) > max(fixed)


def test_a_loose_budget_leaves_precision_and_cover_alone():
    full, _ = learn_codes(TRAIN)
    rounded, _ = learn_codes(TRAIN, base=30)
    assert {marginal.base for marginal in full.marginals} == {600}
    assert {marginal.base for marginal in rounded.marginals} == {30}
    assert [m.variables for m in rounded.factors] == [m.variables for m in full.factors]
    assert model_bits(rounded.marginals, SIZES) < model_bits(full.marginals, SIZES)


def test_a_plan_that_fits_only_once_merged_is_stored_whole():
    structure = "decomposable"
    full, model = learn_codes(TRAIN, structure=structure)
    ratio = (model.bits + 1) / full.data_bits
    tight, same = learn_codes(TRAIN, structure=structure, max_bits_ratio=ratio)
    assert same.to_bytes() == model.to_bytes()
    assert tight.stop_reason == "converged"
    assert max(step.bits for step in full.history) > model.bits + 1
    assert all(step.bits < step.budget for step in tight.history)
    gains = [sum(step.gain for step in each.history) for each in (tight, full)]
    assert gains[0] == pytest.approx(gains[1])


def test_raw_information_gain_overfits_and_the_budget_limits_the_damage():
    unbounded = held_out(criterion="interdependence", max_bits_ratio=inf)
    bounded = held_out(criterion="interdependence", max_bits_ratio=0.25)
    assert unbounded < bounded < held_out()
