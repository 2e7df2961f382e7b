"""Read the public data sets of the folder that docs/benchmarks.md describes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import KFold

from .networks import Network, labelled, random_network, read_bif

Split = tuple[pd.DataFrame, pd.DataFrame]

N_TEST_ROWS = 10_000

_BUNDLED = {"wine": load_wine, "iris": load_iris, "wisconsin": load_breast_cancer}
NUMERIC = (*_BUNDLED, "segment", "pendigits", "letter", "optdigits", "spambase")


def _names(folder: Path, suffix: str) -> list[str]:
    names = sorted(path.name.removesuffix(suffix) for path in folder.glob(f"*{suffix}"))
    if not names:
        raise FileNotFoundError(f"No {suffix} files in {folder}.")
    return names


def classification_names(data: Path) -> list[str]:
    return _names(data / "classification", ".csv.gz")


def classification(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return float and categorical features, with gaps, and the class as text."""
    folder = data / "classification"
    numeric = json.loads((folder / "index.json").read_text())[name]["numeric_columns"]
    frame = pd.read_csv(
        folder / f"{name}.csv.gz", dtype=str, keep_default_na=False, na_values=[""]
    )
    # `sick` has a column with no value at all, on which histogram boosting fails.
    X, y = frame.iloc[:, :-1].dropna(axis="columns", how="all"), frame.iloc[:, -1]
    return X.astype({c: float if c in numeric else "category" for c in X}), y


def numeric(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return one of the `NUMERIC` tables and its class. Three are bundled."""
    if name in _BUNDLED:
        return _BUNDLED[name](return_X_y=True, as_frame=True)
    return classification(data, name)


def _mixed_index(data: Path) -> dict[str, dict]:
    return json.loads((data / "mixed" / "index.json").read_text())


def mixed_names(data: Path, task: str | None = None) -> list[str]:
    """Name the mixed tables: all, or those for "classification" or "regression"."""
    index = _mixed_index(data)
    return [name for name in index if task in (None, index[name]["task"])]


def mixed(data: Path, name: str) -> pd.DataFrame:
    """Return a table of categories, scales and numbers, as pandas reads it."""
    return pd.read_csv(data / "mixed" / f"{name}.csv.gz")


def supervised_names(data: Path, task: str) -> list[str]:
    """Name every table that has a target for "classification" or "regression"."""
    own = classification_names(data) if task == "classification" else []
    return own + mixed_names(data, task)


def supervised(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return float and categorical features, with gaps, and the target."""
    index = _mixed_index(data)
    if name not in index:
        return classification(data, name)
    X = mixed(data, name)
    y = X.pop(index[name]["target"])
    numeric = X.select_dtypes("number").columns
    return X.astype({c: float if c in numeric else "category" for c in X}), y


def folds(n_rows: int) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Return three of five shuffled folds, or only the first above 3,000 rows."""
    splits = list(KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows)))
    return splits[: 1 if n_rows > 3000 else 3]


def blanked(X: pd.DataFrame, share: float = 0.3) -> pd.DataFrame:
    """Return a frame with a seeded share of its cells made gaps."""
    return X.mask(np.random.default_rng(0).random(X.shape) < share)


def density_names(data: Path) -> list[str]:
    return _names(data / "density", ".npz")


def density(data: Path, name: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return train + valid, and test, of one of the Twenty Datasets."""
    with np.load(data / "density" / f"{name}.npz") as parts:
        return np.vstack([parts["train"], parts["valid"]]), parts["test"]


def published(data: Path) -> pd.DataFrame:
    """Return published test log-likelihoods: a row a set, a column a method."""
    return pd.read_csv(data / "density" / "published.csv", index_col="dataset")


def survey_names(data: Path) -> list[str]:
    return _names(data / "surveys", ".csv.gz")


def survey(data: Path, name: str) -> pd.DataFrame:
    """Return a survey as pandas reads it, with only blanks and NA as gaps."""
    path = data / "surveys" / f"{name}.csv.gz"
    return pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])


def network(data: Path, name: str) -> Network:
    """Return a repository network, or the synthetic ``random-VARIABLES-STATES``."""
    if name.startswith("random-"):
        n_variables, max_states = map(int, name.split("-")[1:])
        return random_network(n_variables, max_states, seed=n_variables)
    return read_bif(data / "networks" / f"{name}.bif.gz")


def binary_frame(array: NDArray[np.uint8]) -> pd.DataFrame:
    """Return zeros and ones as categorical columns."""
    return pd.DataFrame(
        {f"x{j}": labelled(column, ["0", "1"]) for j, column in enumerate(array.T)}
    )


def split(data: Path, name: str, n_rows: int | None = None) -> Split:
    """Return training and test frames of categorical columns without gaps.

    With `n_rows` they are seeded samples of a network. Without, `name` is one
    of the Twenty Datasets.
    """
    if n_rows is None:
        train, test = density(data, name)
        return binary_frame(train), binary_frame(test)
    source = network(data, name)
    return source.sample(n_rows, seed=0), source.sample(N_TEST_ROWS, seed=1)


def codes(frame: pd.DataFrame) -> NDArray[np.signedinteger]:
    """Return the state positions of categorical columns, with -1 for a gap."""
    return np.column_stack([frame[name].cat.codes for name in frame])
