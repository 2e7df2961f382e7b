"""What the search loses when one of its constants is switched off.

Each test sets the defaults against a run without one constant, or checks a limit on an
input that would pass it. Work and memory are counted, never timed.
"""

from itertools import count
from math import inf
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import log_loss

from sklearn_compmodel import CompositionalModelEstimator as Model
from sklearn_compmodel import coding
from sklearn_compmodel.coding import model_bits
from sklearn_compmodel.rows import LocalRows
from sklearn_compmodel.rows.sample import Sample
from sklearn_compmodel.search import gaps, refining, spending, storing
from sklearn_compmodel.search.structure import (
    criteria,
    extensions,
    gains,
    ledger,
    planning,
)
from sklearn_compmodel.search.terms import (
    basis,
    density,
    likelihood,
    screening,
    skips,
    solution,
    solver,
)
from sklearn_compmodel.search.terms.offsets import Offsets
from tests.search.sources import network_rows, trait_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HUGE = 10**12


def battery(n_rows, rng, n_columns=12):
    answers = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, n_columns))
    return np.digitize(answers, [-1.5, -0.5, 0.5, 1.5])


def mild_pair(n_rows, rng):
    return (rng.normal(size=(n_rows, 1)) * 0.6 + rng.normal(size=(n_rows, 2))).round(1)


def network(n_rows, rng):
    return network_rows(n_rows, rng)[0].astype(str)


def curves(n_rows, rng):
    x, (a, b, c) = rng.normal(size=n_rows), rng.normal(size=(3, n_rows))
    columns = x, np.sin(3 * x) + 0.3 * a, x * x + 0.5 * b, (x + c > 0) * np.exp(a)
    return np.transpose(columns).round(2)


def near_copies(n_rows, rng):
    return (rng.normal(size=(n_rows, 1)) + 0.2 * rng.normal(size=(n_rows, 10))).round(1)


def heaped(n_rows, rng):
    is_zero = rng.random((n_rows, 1)) < 0.3
    amounts = np.where(is_zero, 0, 10 * rng.normal(size=(n_rows, 1)))
    return np.hstack([amounts, rng.normal(size=(n_rows, 8)) + is_zero]).round(1)


def rare_mismatches(n_rows, rng):
    labels, others = (
        rng.integers(12, size=(n_rows, 1)),
        rng.integers(12, size=(n_rows, 3)),
    )
    return np.where(rng.random((n_rows, 3)) < 0.9, labels, others).astype(str)


def codes(n_rows, rng):
    code = rng.integers(200, size=n_rows)
    return np.c_[code, (code * 7919 % 11 % 2) ^ (rng.random(n_rows) < 0.05)]


def drawn(source, n_rows, seed=0):
    return source(n_rows, np.random.default_rng(seed))


def name_of(value):
    return getattr(value, "__name__", str(value)).rpartition(".")[2]


@pytest.fixture
def spy(monkeypatch):
    """Record a measure of each call of a function."""

    def watch(owner, name, measure):
        seen, original = [], getattr(owner, name)

        def watched(*arguments, **options):
            seen.append(measure(*arguments))
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)
        return seen

    return watch


@pytest.mark.parametrize(
    ("module", "name", "off", "source", "n_rows", "ratio", "nats"),
    [
        (basis, "_WAVES", 1, battery, 600, 1, 0.05),
        (basis, "_HEAP", HUGE, heaped, 1500, 1, 0.05),
        (density, "_trust", lambda _: 1e-3, curves, 1500, 1, 0.02),
        (density, "_FIRST_VARIANCE", 1e-4, curves, 1500, 1, 0.1),
        (density, "_ROUNDS", 1, curves, 1500, 1, 0.1),
        (density, "_PASSES", 1, curves, 1500, 1, 0.02),
        (solver, "_SCALE_VARIANCE", 1e-6, battery, 600, 1, 0.1),
        (solver, "_MEMORY", 1, near_copies, 600, 1, 0.02),
        (solver, "_RANK", 1, battery, 100, 1, 0.01),
        (refining, "_STAND_INS", (), battery, 600, 0.1, 0.1),
        (storing, "_MAX_CELLS_PER_NUMERATOR", 0, network, 600, 0.05, 0.01),
        (solution, "_PRICES", np.zeros(0), battery, 600, 0.1, 0.01),
        (solution, "_COEFFICIENT_BITS", 0, curves, 600, 0.07, 0.01),
    ],
    ids=name_of,
)
def test_new_rows_fit_worse_without(
    monkeypatch, module, name, off, source, n_rows, ratio, nats
):
    def fit():
        fitted = Model(max_bits_ratio=ratio).fit(drawn(source, n_rows))
        return fitted.score_samples(drawn(source, 1500, seed=1)).mean()

    usual = fit()
    monkeypatch.setattr(module, name, off)
    assert fit() < usual - nats


@pytest.mark.parametrize(
    ("module", "name", "off", "source", "n_rows"),
    [
        (solver, "_STALE", 0, curves, 1500),
        (density, "_SETTLED", 0, mild_pair, 2000),
        (density, "_FIRST_RECORDS", HUGE, near_copies, 16_000),
        (screening, "_LEAST_SPREAD", 0, rare_mismatches, 300),
    ],
    ids=name_of,
)
def test_terms_take_more_work_without(
    monkeypatch, spy, module, name, off, source, n_rows
):
    work = spy(likelihood.Children, "_chances", lambda _, sums, scales: sums.size)
    Model().fit(drawn(source, n_rows))
    usual = sum(work)
    monkeypatch.setattr(module, name, off)
    Model().fit(drawn(source, n_rows))
    assert sum(work) - usual > 1.1 * usual


def test_tables_are_cut_down_only_once_terms_would_lose_much(spy):
    X = drawn(battery, 600)
    whole = Model().fit(X)
    tables = model_bits(whole.model_.marginals, whole.domain_.sizes)
    offers = spy(storing.TableOffer, "slots", id)
    for bits, n_offers in (0.95 * whole.model_bits_, 0), (1.02 * tables, 1):
        fitted = Model(max_bits_ratio=bits / whole.data_bits_).fit(X)
        assert (fitted.stop_reason_, len(offers)) == ("budget", n_offers)


def test_one_clear_pair_is_no_dependence_everywhere(spy):
    X = np.random.default_rng(0).integers(2, size=(1000, 20))
    X[:, 1] = X[:, 0]
    found = spy(refining, "candidates", lambda _, screened, settings: screened)
    Model(forbidden=[(0, 1)]).fit(X)
    assert len(found[0].clear) == 1
    assert not found[0].is_dense


def test_a_fit_prices_each_childs_terms_once(spy):
    priced = spy(coding.terms, "_write_body", lambda _, terms: terms.child)
    Model().fit(drawn(battery, 600))
    assert len(priced) == len(set(priced)) > 5


def test_large_tables_are_not_offered_at_tiny_bases(spy):
    cells = spy(storing, "round_to_base", lambda table, base: table.size / base)
    Model(max_bits_ratio=0.05).fit(drawn(network, 600))
    assert 4 < max(cells) < 20


@pytest.mark.parametrize(
    ("name", "off", "bits"),
    [("_COARSE_BASES", (), 90), ("_WORTH_WITHOUT_TARGET", 1.0, 400)],
)
def test_a_target_with_few_bits_is_served_worse_without(monkeypatch, name, off, bits):
    rows = trait_rows(4000, 17)
    X, y = rows[:, 1:], rows[:, 0]
    ratio = bits / Model(structure="tables").fit(X[:1000], y[:1000]).data_bits_

    def loss():
        fitted = Model(max_bits_ratio=ratio).fit(X[:1000], y[:1000])
        return log_loss(y[1000:], fitted.predict_proba(X[1000:]))

    usual = loss()
    monkeypatch.setattr(spending, name, off)
    assert loss() > usual + 0.005


def test_faint_effects_that_add_up_survive_a_budget():
    X = drawn(near_copies, 2030)
    y = np.digitize(X.mean(axis=1), [-1, -0.5, 0, 0.5, 1])
    whole = Model(max_bits_ratio=inf).fit(X[:30], y[:30])
    ratio = 0.5 * whole.model_bits_ / whole.data_bits_
    half = Model(max_bits_ratio=ratio).fit(X[:30], y[:30])
    accuracy = [np.mean(each.predict(X[30:]) == y[30:]) for each in (half, whole)]
    assert accuracy[0] > 0.8 * accuracy[1] > 0.4


def n_steps(X):
    fitted = Model(structure="tables", max_bits_ratio=inf).fit(X)
    return fitted.model_.marginals[0].numerators.shape[0]


def test_steps_spare_short_scales_and_stay_few():
    assert n_steps(np.arange(42)[:, None] % 7) == 7
    assert n_steps(np.arange(20)[:, None] % 10) == 3
    assert n_steps(np.arange(1000)[:, None] % 20) == 7
    assert n_steps(np.arange(100_000)[:, None] % 60) == 16


def test_tables_tell_hundreds_of_whole_codes_apart():
    (table,) = Model().fit(drawn(codes, 20_000)).model_.marginals
    assert max(table.numerators.shape) == 200


def test_a_column_of_many_labels_has_few_outputs(spy):
    outputs = spy(refining, "screen", lambda offsets, _: offsets.n_outputs.max())
    Model(max_categories=300).fit((np.arange(6000)[:, None] % [200, 2]).astype(str))
    assert 32 < outputs[0] <= 64


def test_a_users_wide_term_has_few_inputs(spy):
    inputs = spy(density, "Inputs", lambda _, products: (products[:, 2] >= 0).sum())
    cover = [(0,), (1,), (2,), (3,), (0, 1, 2, 3)]
    Model(cover=cover).fit(drawn(near_copies, 600)[:, :4])
    assert 32 < max(inputs) <= 64


class Stop(Exception):
    """Ends a fit once it has asked for the work that a test is about."""


def first_call(monkeypatch, owner, name, job):
    def stop(*arguments):
        raise Stop(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, stop)
        with pytest.raises(Stop) as stopped:
            job()
    return stopped.value.args


def repeated(n_records, n_columns):
    """Return a sample of any size that takes no memory."""
    ones = np.broadcast_to(1.0, n_records)
    return Sample(np.broadcast_to(np.int8(0), (n_records, n_columns)), ones, ones)


def offsets_of(monkeypatch, X, **parameters):
    fit = Model(max_marginal_size=2, **parameters).fit
    return first_call(monkeypatch, refining, "screen", lambda: fit(X))[0]


@pytest.fixture(scope="module")
def wide():
    """Return the offsets of 1,100 columns of noise."""
    with pytest.MonkeyPatch.context() as patch:
        return offsets_of(patch, np.random.default_rng(0).integers(2, size=(40, 1100)))


@pytest.mark.parametrize(("n_columns", "most"), [(10, 200_000), (10_000, 20_000)])
def test_the_sample_of_terms_is_bounded(n_columns, most):
    rows = SimpleNamespace(sizes=[2] * n_columns, sample=lambda n_records: n_records)
    assert most / 2 < refining.Refiner(rows, None)._sample < most


def test_the_screen_reads_few_records_and_fewer_of_many_outputs(monkeypatch, wide):
    def n_read(offsets):
        sample = repeated(10**5, len(offsets.rank))
        asked = first_call(
            monkeypatch, Offsets, "surprises", lambda: screening.screen(offsets, sample)
        )
        return len(asked[1].codes)

    labels = np.random.default_rng(0).integers(40, size=(2000, 100)).astype(str)
    many = offsets_of(monkeypatch, labels, max_categories=40)
    assert n_read(many) < 0.7 * n_read(wide) < 4000


def test_the_screen_never_holds_all_pairs_of_outputs(spy, wide):
    sizes = spy(screening, "_notable", lambda tests, *_: tests.size)
    screening.screen(wide, repeated(10, 1100))
    assert max(sizes) < 0.6 * len(wide.outputs) ** 2


def test_the_screen_of_many_scales_leaves_out_their_detail(monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 150))
    offsets = offsets_of(monkeypatch, X, n_bins=24)
    assert (offsets.outputs.kinds == basis.Kind.DETAIL).any()
    sample = repeated(10, 150)
    first_call(
        monkeypatch, Offsets, "surprises", lambda: screening.screen(offsets, sample)
    )
    assert not (offsets.outputs.kinds == basis.Kind.DETAIL).any()


def test_a_child_has_a_bounded_number_of_weak_parents(wide):
    order = list(wide.parents)
    chain = screening.Screening(np.c_[order[1:], order[:-1]], True, np.zeros(0, int))
    settings = SimpleNamespace(keeps_weak_links=False, forbidden=())
    assert 1000 < len(screening.candidates(wide, chain, settings)[order[-1]]) < 1050


def test_children_are_fitted_in_turns_on_a_bounded_sample(monkeypatch, wide):
    order = np.array(list(wide.parents))

    def first_turn(n_children, n_records):
        parents = dict.fromkeys(order[1 : 1 + n_children].tolist(), order[:1])
        fits = density.fit_density(wide, parents, repeated(n_records, 1100))
        _, chosen, sample = first_call(
            monkeypatch, density, "_fit_together", lambda: next(fits)
        )
        return len(chosen), len(sample.codes)

    assert 100 < first_turn(1000, 100)[0] < 500
    assert 10_000 < first_turn(1000, 10**5)[1] < 50_000
    assert first_turn(200, 10**5)[0] < 100


def test_a_wide_design_gets_fewer_records(spy, monkeypatch, wide):
    order, sample = np.array(list(wide.parents)), repeated(10**6, 1100)
    asked = spy(Sample, "first", lambda _, n_records: n_records)
    monkeypatch.setattr(density, "Inputs", dense_inputs(density.Inputs))
    fits = density._fit_together(wide, {int(order[-1]): order[:-1]}, sample)
    first_call(monkeypatch, Offsets, "children", lambda: next(fits))
    assert asked[0] < 10**5


def dense_inputs(inputs):
    def build(contrasts, products):
        return SimpleNamespace(
            order=inputs(contrasts, products).order, n_dense=len(products)
        )

    return build


def test_skip_patterns_of_a_wide_table_are_sought_in_fewer_records(monkeypatch, wide):
    domain = [SimpleNamespace(missing_state=1)] * 1100
    settings = SimpleNamespace(variables=domain, forbidden=())
    sample = repeated(10**5, 1100)
    asked = first_call(
        monkeypatch,
        skips,
        "_patterns",
        lambda: skips.skip_rules(wide, sample, settings),
    )
    assert 1000 < len(asked[2].codes) < 5000


def test_the_likelihood_works_in_blocks_of_some_rows_and_no_tiny_numbers():
    def blocks(n_children, n_rows):
        states, weights = np.zeros((n_children, n_rows), int), np.ones((1, n_rows), "f")
        children = likelihood.Children(states, weights, np.zeros((n_children, 2), "f"))
        sums = np.zeros((n_children, 2, n_rows), "f")
        sums[:, 1] = -95
        return [c for _, c, _ in children._chances(sums, np.ones(n_children, "f"))]

    assert len(blocks(100, 10_000)) > 2
    first, *_ = blocks(5000, 200)
    assert first.shape[-1] > 100
    assert first.min() > np.finfo("f").smallest_normal


def test_the_climb_scores_and_keeps_bounded_counts(spy):
    scored = spy(gains.Appraiser, "_scores", lambda _, counts, shapes: counts.size)
    counters = spy(extensions.Extensions, "count", lambda counter, *_: counter)
    X = np.random.default_rng(0).integers(12, size=(300, 100)).astype(str)
    Model(structure="tables").fit(X)
    assert sum(scored) > 2 * max(scored)
    rounds = counters[0]._rounds
    rounds.append((10**8, {}))
    counters[0].count([(0,)], kept := rounds[0][1].popitem()[1].columns, len(kept))
    assert sum(n_entries for n_entries, _ in rounds) < 10**8


def test_log_gammas_are_listed_only_for_a_short_table(spy):
    listed = spy(criteria, "gammaln", np.size)
    criteria.PredictiveCriterion(1, 10**6, [2])
    assert not listed
    criteria.PredictiveCriterion(1, 1000, [2])
    assert listed


def test_steps_are_priced_together_and_reported_as_time_passes(monkeypatch, spy):
    def n_pricings(tick):
        monkeypatch.setattr(ledger, "monotonic", count(step=tick).__next__)
        pricings = spy(ledger, "stored_bits", lambda *_: None)
        Model(structure="tables").fit(drawn(network, 600))
        return len(pricings)

    assert n_pricings(1e-4) == 1 < n_pricings(1)


def n_rounds(X):
    rows = LocalRows(X, (2,) * X.shape[1])
    return gaps._n_rounds(rows, rows.total(gaps._count_known))


def test_rounds_follow_a_crowded_group_in_any_column_unless_it_never_answers():
    def with_group(n_known):
        X = np.zeros((2000, 5), np.int8)
        X[:200, 0], X[n_known:200, 1], X[-250:, 2:4] = 1, -1, -1
        return X

    assert n_rounds(with_group(40)) > 3 * n_rounds(with_group(2))


@pytest.mark.parametrize(("n_rows", "least", "most"), [(300, 20, 40), (30_000, 4, 8)])
def test_rounds_are_many_only_for_a_small_table(monkeypatch, n_rows, least, most):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((n_rows, 20)) < 0.8, np.nan, trait_rows(n_rows, 20))
    fit = Model(missing="marginalize").fit
    *_, rounds = first_call(monkeypatch, gaps, "_completed", lambda: fit(X))
    assert least < rounds < most


def test_the_draws_of_repeated_records_are_bounded():
    X = np.array([[0, -1], [1, -1], [1, 1]], np.int8)
    rows = LocalRows(X, (2, 2), np.full(3, 10**6))
    draws = gaps._plan_draws(rows, rows.total(gaps._weigh_slots) / 1, inf)
    assert 1000 < draws.counts.max() < 10**5


def test_drawing_gaps_takes_less_work_than_predicting(monkeypatch):
    X = np.array([[0, np.nan], [1, 0], [1, 1]] * 9)
    fit = Model(missing="marginalize").fit
    usual = gaps.RowInference.__init__.__defaults__
    _, *given = first_call(monkeypatch, gaps, "RowInference", lambda: fit(X))
    assert all(np.less(given, usual))


def test_the_working_models_of_a_long_table_see_a_part_of_it(monkeypatch):
    X = np.random.default_rng(0).integers(50, size=(100_000, 4)).astype(float)
    X[::2, 0] = np.nan
    fit = Model(missing="marginalize", n_bins=50).fit
    _, _, draws, _ = first_call(monkeypatch, gaps, "_completed", lambda: fit(X))
    assert np.mean(draws.counts > 0) < 0.6


def test_a_sketch_sees_a_small_part_of_the_records(monkeypatch):
    X = np.random.default_rng(0).integers(4, size=(40_000, 12))
    sketch, _ = first_call(monkeypatch, planning, "climb", lambda: Model().fit(X))
    assert sketch.n_rows < len(X) / 10
