"""The long synthetic table of the suites on scale, and fits of it in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sklearn_compmodel import CompositionalModelEstimator

from .data import codes
from .isolated import Measured, measured
from .networks import labelled, random_network

N_COLUMNS = 30
NETWORK = random_network(N_COLUMNS, 8, seed=N_COLUMNS)
DESCRIPTION = (
    f"Rows are drawn from a synthetic network of {N_COLUMNS} variables with 2 to 8 "
    "states and up to three parents each."
)
_PIECE_ROWS = 250_000


def write_codes(path: Path, n_rows: int) -> Path:
    """Draw rows into a NumPy file that holds one column after another."""
    pieces = [
        codes(NETWORK.sample(min(_PIECE_ROWS, n_rows - start), seed=start)).T
        for start in range(0, n_rows, _PIECE_ROWS)
    ]
    np.save(path, np.ascontiguousarray(np.hstack(pieces)))
    return path


def read_frame(path: Path, start: int, stop: int) -> pd.DataFrame:
    """Return rows as categorical columns, with no temporary that outlasts a column."""
    columns = {
        name: labelled(np.array(np.load(path, mmap_mode="r")[j, start:stop]), states)
        for j, (name, states) in enumerate(NETWORK.states.items())
    }
    return pd.DataFrame(columns, copy=False)


def fit_rows(path: Path, n_rows: int, n_jobs: int) -> Measured:
    """Fit the first rows. The result is the estimator's fingerprint."""
    X = read_frame(path, 0, n_rows)
    estimator = CompositionalModelEstimator(n_jobs=n_jobs)
    return measured(lambda: fingerprint(estimator.fit(X)))


def fingerprint(estimator: Any) -> tuple[bytes, int]:
    """Return the model's bit stream and the bits of the data."""
    return estimator.model_.to_bytes(), estimator.data_bits_
