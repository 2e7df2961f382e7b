"""Files of release 0.1.0 open, give the same probabilities, and can be saved again."""

import io
import json

import pytest
from numpy.testing import assert_allclose

from sklearn_compmodel import CompositionalModelEstimator
from tests.estimator.version1_networks import FOLDER, probabilities

NAMES = ["network", "exponents", "rounded", "junction_tree", "own_cover", "paper"]


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_probabilities_of_states_and_classes_are_as_released(name, saved_again):
    expected = json.loads((FOLDER / f"version1_{name}.json").read_text())
    estimator = CompositionalModelEstimator.load(FOLDER / f"version1_{name}.cmodel")
    if saved_again:
        estimator.save(file := io.BytesIO())
        estimator = CompositionalModelEstimator.load(io.BytesIO(file.getvalue()))
    assert estimator.model_bits_ == expected["bits"]
    found = probabilities(estimator, expected["codes"])
    assert found.keys() == expected["probabilities"].keys()
    for kind, values in expected["probabilities"].items():
        assert_allclose(found[kind], values, rtol=1e-9)
