"""The manual's API page is complete, and what it lists is documented."""

import re
from inspect import ismodule
from pathlib import Path

import pytest

import sklearn_compmodel
from sklearn_compmodel import CompositionalModelEstimator, plots, underfit

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "explain",
    "summary",
    "load",
]


@pytest.mark.parametrize("module", [sklearn_compmodel, plots, underfit])
def test_every_exported_name_is_listed(module):
    listed = set(re.findall(r"^(?:   |\| `)(\w+)", PAGE, re.MULTILINE))
    assert {n for n in module.__all__ if not ismodule(getattr(module, n))} <= listed


@pytest.mark.parametrize(
    "method",
    [getattr(CompositionalModelEstimator, name) for name in METHODS]
    + [getattr(plots, name).from_estimator for name in plots.__all__],
)
def test_methods_document_their_arguments_and_results(method):
    assert re.search(r"Parameters\s+-{10}.*Returns\s+-{7}", method.__doc__, re.DOTALL)
