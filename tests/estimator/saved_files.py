"""Write the saved files that the tests keep, each with what it must predict.

    python -m tests.estimator.saved_files

It writes the files of the current format version. Those of a released version must
stay as they are: they show that users' files still load.
"""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor
from sklearn_compmodel.estimator.prediction import log_density, map_blocks
from sklearn_compmodel.formats.container import VERSION

FOLDER = Path(__file__).parent / "saved"


def synthetic_table(n_rows):
    """Return dependent columns of many types, and classes, with no randomness."""
    row = np.arange(n_rows)
    kind = (row * row // 7) % 5 % 3
    shifted = (kind + (row % 11 == 0)) % 3
    X = pd.DataFrame(
        {
            "město": np.array(["Brno", "Plzeň", "10"], object)[kind],
            "mixed": np.array([0, "0", dt.date(2020, 2, 29)], object)[shifted],
            "flag": (kind == 1) ^ (row % 4 == 0),
            "size": np.where(row % 13 == 0, np.nan, kind + row * 0.618 % 1),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(row % 50, unit="D"),
        }
    )
    return X, np.where((shifted > 0) ^ (row % 3 == 0), "ano", "ne")


def behaviour(estimator):
    """Return, as JSON data, what must not change between saving and loading."""
    X, _ = synthetic_table(30)
    # Version 1 recorded the probability of a row's states, not of its values in them.
    numbers = {"score_samples": map_blocks(estimator, X, log_density).tolist()}
    if hasattr(estimator, "score_samples"):
        numbers["values"] = estimator.score_samples(X).tolist()
    facts = {
        "cover": [list(names) for names in estimator.cover_],
        "numerators": [
            m.numerators.ravel().tolist() for m in estimator.model_.marginals
        ],
        "bits": [estimator.model_bits_, estimator.data_bits_],
        "moves": [step.move for step in estimator.history_],
        "mixed": sorted(map(repr, estimator.domain_["mixed"].states)),
    }
    if hasattr(estimator, "classes_"):
        numbers["predict_proba"] = estimator.predict_proba(X).ravel().tolist()
        facts["predict"] = estimator.predict(X).tolist()
    elif isinstance(estimator, CompositionalRegressor):
        numbers["quantiles"] = (
            estimator.predict_quantiles(X, [0.1, 0.6]).ravel().tolist()
        )
    return {"facts": facts, "numbers": numbers}


def main():
    X, y = synthetic_table(600)
    estimators = {
        "classifier": CompositionalModelEstimator(
            max_bits_ratio=np.inf, aggression={0.05: 1, 0.5: 2}
        ).fit(X, y),
        "density": CompositionalModelEstimator(
            base=100, required=[("město", "flag")], aggression=stats.beta(2, b=5)
        ).fit(X),
        "regressor": CompositionalRegressor(max_bits_ratio=0.3).fit(
            X, np.round((y == "ano") + X["size"].fillna(3) * (1 + X.flag), 2)
        ),
    }
    FOLDER.mkdir(exist_ok=True)
    for name, estimator in estimators.items():
        path = FOLDER / f"version{VERSION}_{name}.cmodel"
        estimator.save(path)
        path.with_suffix(".json").write_text(json.dumps(behaviour(estimator)) + "\n")
        print(f"Wrote {path.name}: {estimator.model_bits_} bits.")


if __name__ == "__main__":
    main()
