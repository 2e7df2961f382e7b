"""Synthetic tables for the version 1 files that have many kinds of table and state.

Release 0.1.0 wrote those files by running this script. No later release can.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_compmodel import CompositionalModelEstimator

FOLDER = Path(__file__).parent / "saved"
N_CHECKED = 40


def households(n_rows, seed):
    """Return linked columns with numbers, rare labels and gaps, and three classes."""
    rng = np.random.RandomState(seed)  # Its stream is the same in every NumPy.
    trait, region = rng.normal(size=n_rows), rng.randint(3, size=n_rows)
    answers = trait[:, None] + rng.normal(size=(n_rows, 6)) > 0.2
    X = pd.DataFrame(answers, columns=[f"q{at}" for at in range(6)])
    X["region"] = np.array(["north", "south", "west"], object)[region]
    X["income"] = np.exp(trait + region / 2 + rng.normal(size=n_rows) / 3)
    X.loc[rng.rand(n_rows) < 0.05 + 0.2 * answers[:, 0], "income"] = np.nan
    trade = np.minimum(rng.geometric(0.45, n_rows) + region, 14)
    X["trade"] = np.array([f"t{number}" for number in trade], object)
    X.loc[rng.rand(n_rows) < 0.1, "trade"] = None
    level = trait + (answers[:, 1] ^ (region == 1)) + rng.normal(size=n_rows) / 2
    return X, np.array(["low", "mid", "top"])[np.digitize(level, [0, 1])]


def probabilities(estimator, codes):
    """Return what must never change, for some rows of codes and some raw rows."""
    found = {"states": estimator.model_.log_probability(np.array(codes, np.int8))}
    if hasattr(estimator, "classes_"):
        found["classes"] = estimator.predict_proba(households(N_CHECKED, 1)[0])
    return {name: values.tolist() for name, values in found.items()}


def main():
    X, y = households(4000, 0)
    cases = {
        "network": ({}, None),
        "exponents": ({}, y),
        "rounded": ({"max_bits_ratio": 0.02}, y),
        "junction_tree": ({"structure": "decomposable", "base": 500}, None),
        "own_cover": ({"cover": [("q0", "q1"), ("trade", "q1", "region")]}, None),
        "paper": ({"criterion": "interdependence", "max_bits_ratio": 0.05}, None),
    }
    for name, (parameters, target) in cases.items():
        estimator = CompositionalModelEstimator(max_categories=7, **parameters)
        path = FOLDER / f"version1_{name}.cmodel"
        if path.exists():
            raise SystemExit(f"{path.name} must stay as release 0.1.0 wrote it.")
        estimator.fit(X, target).save(path)
        sizes = estimator.domain_.sizes
        codes = np.random.RandomState(0).randint(sizes, size=(N_CHECKED, len(sizes)))
        expected = {
            "bits": estimator.model_bits_,
            "codes": codes.tolist(),
            "probabilities": probabilities(estimator, codes),
        }
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
