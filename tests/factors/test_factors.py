import math

import numpy as np
import pytest

from sklearn_compmodel import CompositionalModel, Domain
from sklearn_compmodel.coding import decode_model
from sklearn_compmodel.coding.bitstream import BitWriter
from sklearn_compmodel.coding.models import write_model
from sklearn_compmodel.columns import Column
from sklearn_compmodel.factors import Contrasts, Inputs, Steps, Terms
from sklearn_compmodel.tables import Marginal
from tests.factors.examples import DOMAIN, all_records, listed_joint, random_model


def test_contrasts_are_as_documented():
    contrasts = Contrasts(DOMAIN)
    # A scale of 1, 2, 5, 9, 10 and a gap: four waves, the value, six indicators, and
    # four thresholds each way.
    values = contrasts.values(1, np.arange(*contrasts.starts[1:3]))
    assert values.shape == (19, 6)
    assert np.allclose(values[:4, :5] @ values[:4, :5].T / 5, np.eye(4) / 4, atol=1e-3)
    assert np.allclose(values[0], [-0.731, -0.299, 0, 0.299, 0.731, 0], atol=1e-3)
    assert np.corrcoef(values[4, :5], [1, 2, 5, 9, 10])[0, 1] > 0.99999
    assert np.array_equal(values[5:11], np.eye(6))
    assert np.array_equal(values[11:15], np.arange(4)[:, None] < [0, 1, 2, 3, 4, 0])
    assert np.array_equal(values[15:], np.arange(4)[:, None] >= np.arange(6))


def test_sparse_and_dense_inputs_give_the_products():
    domain = Domain((Column("shop", tuple(range(200))), *DOMAIN.variables))
    contrasts, rng = Contrasts(domain), np.random.default_rng(0)
    products = np.full((130, 4), -1)
    products[:100, 0] = rng.permutation(200)[:100]
    products[100:, :2] = rng.integers(len(contrasts), size=(30, 2))
    # An indicator and a product come twice.
    products = rng.permutation(np.vstack([products, products[[0, -1]], [-1] * 4]))
    codes = rng.integers(domain.sizes, size=(300, 6)).astype(np.int16)
    listed = [
        contrasts.values(v, np.arange(*contrasts.starts[v : v + 2]))[:, codes[:, v]]
        for v in range(6)
    ]
    inputs = Inputs(contrasts, products)
    wanted = np.vstack([*listed, np.ones(300)])[products].prod(axis=1)[inputs.order]
    design = inputs.design(codes)
    assert inputs.n_dense == 33
    assert np.allclose(design.forward(np.eye(133)), wanted)
    sums, weights = np.ones((2, 300)), rng.normal(size=(2, 133))
    inputs.add_to(sums, weights, codes)
    assert np.allclose(sums, 1 + weights @ wanted)
    assert np.allclose(design.backward(np.eye(300)), wanted.T)


@pytest.mark.parametrize("seed", range(8))
def test_complete_rows_follow_the_definition(seed):
    model = random_model(seed)
    joint = listed_joint(model)
    assert joint.sum() == pytest.approx(1)
    logs = model.log_probability(all_records(DOMAIN))
    assert np.allclose(logs, np.log(joint).ravel())


def test_steps_and_scale_have_their_meaning():
    domain = Domain((Column("a", (0, 1)), Column("b", (0, 1, 2))))
    table = Marginal((0, 1), np.array([[800, 200], [200, 800]]) * 10**6)
    steps = Steps(1, np.array([2, 1]), np.array([1, 3, 7]) * 10**6)
    none = np.zeros((0, 4), int), np.zeros(0, int), np.zeros((0, 0), int)
    halved = Terms(1, 16, -1, *none)
    model = CompositionalModel.from_marginals([steps, table, halved], domain)
    chances = np.exp(model.log_probability(all_records(domain)))
    assert np.allclose(chances * 24, [2, 6, 4, 1, 3, 8], atol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_a_model_round_trips_in_exactly_its_bits(seed):
    model, writer = random_model(seed), BitWriter()
    write_model(writer, model.factors, DOMAIN.sizes)
    assert len(writer) == model.bits
    assert len(model.to_bytes()) == math.ceil(model.bits / 8)
    read = decode_model(model.to_bytes(), DOMAIN.sizes)
    for before, after in zip(model.factors, read, strict=True):
        np.testing.assert_equal(vars(after), vars(before))


@pytest.mark.parametrize("seed", range(2))
def test_an_altered_stream_is_refused_or_is_a_distribution(seed):
    bits = np.unpackbits(np.frombuffer(random_model(seed).to_bytes(), np.uint8))
    records, n_refused = all_records(DOMAIN), 0
    for at in range(0, len(bits), 3):
        data = np.packbits(bits ^ (np.arange(len(bits)) == at)).tobytes()
        try:
            model = CompositionalModel.from_bytes(data, DOMAIN)
        except ValueError:
            n_refused += 1
        else:
            assert np.exp(model.log_probability(records)).sum() == pytest.approx(1)
    assert 0 < n_refused < len(bits) / 3
