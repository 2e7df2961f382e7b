"""Long and wide tables on one machine, with peak memory."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import GridSearchCV

from sklearn_compmodel import CompositionalImputer, CompositionalModelEstimator
from sklearn_compmodel.rows import LocalRows, count_tables

from .. import data as sets
from ..harness import Table, median_of_three, timed
from ..isolated import MB, Measured, in_child, in_new_interpreter, measured
from ..long_table import DESCRIPTION, N_COLUMNS, fit_rows, read_frame, write_codes
from ..networks import random_network
from ..peers.learners import fit_pybnesian

WORKING_MEMORY = 16
# PyBNesian is stopped once it has taken this many times our time.
PATIENCE = 2


def run(data: Path, quick: bool) -> list[Table]:
    return in_new_interpreter(_run, quick)


def _run(quick: bool) -> list[Table]:
    n_rows = 100_000 if quick else 10_000_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = write_codes(folder / "long.npy", n_rows)
        return [
            _long(path, n_rows),
            _many_states(n_rows // 10),
            _wide(folder, *((500, 300) if quick else (5_000, 10_000))),
            _blocks(path, n_rows // 10),
            _exact(),
            _nested(path, n_rows // 50),
            _interrupts(path, n_rows),
        ]


def _long(path: Path, n_rows: int) -> Table:
    table = Table(
        "Long tables",
        f"{DESCRIPTION} They are fitted as pandas categoricals, with defaults. Each "
        "case of this suite has a process of its own. Extra memory is that process's "
        "peak less what it held before the call. The median of three fits counts.",
        ["rows", "n_jobs", "seconds", "peak MB", "extra MB", "extra bytes a cell"],
    )
    fits = []
    for rows, n_jobs in [(n_rows // 10, 1), (n_rows, 1), (n_rows, 2)]:
        fits.append(
            fit := median_of_three(partial(in_child, fit_rows, path, rows, n_jobs))
        )
        table.add(rows, n_jobs, *fit[1:], fit.extra * MB / (rows * N_COLUMNS))
    short, long, threaded = fits
    worst = max(table.column("extra bytes a cell")[1:])
    table.at_most(f"Extra bytes a cell at {n_rows:,} rows", worst, 3)
    table.at_most("Time for ten times the rows", long.seconds / short.seconds, 11)
    table.at_least("Speed-up of n_jobs=2", long.seconds / threaded.seconds, 1.4)
    verdict = "the same" if long.result == threaded.result else "**another**"
    table.note(f"n_jobs=2 gives {verdict} model.")
    return table


def _fit_many_states(n_rows: int, n_states: int) -> Measured:
    rng = np.random.default_rng(0)
    X = np.empty((n_rows, N_COLUMNS), np.int8, order="F")
    for j in range(N_COLUMNS):
        X[:, j] = rng.integers(n_states, size=n_rows, dtype=np.int8)
        if j:
            copied = rng.integers(2, size=n_rows, dtype=bool)
            X[copied, j] = X[copied, j - 1]
    estimator = CompositionalModelEstimator(categorical_features="all")
    return measured(lambda: len(estimator.fit(X).cover_))


def _many_states(n_rows: int) -> Table:
    table = Table(
        "Many states a column",
        f"A synthetic chain of {N_COLUMNS} columns, each a copy of the one before in "
        "half of the rows. A matrix of indicators would take a byte for each state.",
        ["rows", "states", "marginals", "seconds", "peak MB", "extra MB"],
    )
    for n_states in (16, 100):
        table.add(n_rows, n_states, *in_child(_fit_many_states, n_rows, n_states))
    return table


def _fit_file(path: Path) -> Measured:
    X = sparse.load_npz(path) if path.suffix == ".npz" else np.load(path)
    return measured(lambda: len(CompositionalModelEstimator().fit(X).cover_))


def _fit_rival(path: Path, n_columns: int, pipe: Any) -> None:
    frame = sets.binary_frame(np.load(path)[:, :n_columns])
    pipe.send("started")
    pipe.send(timed(partial(fit_pybnesian, frame)).seconds)


def _rival_seconds(path: Path, n_columns: int, limit: float) -> float | None:
    context = multiprocessing.get_context("forkserver")
    ours, theirs = context.Pipe()
    child = context.Process(target=_fit_rival, args=(path, n_columns, theirs))
    child.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(limit) else None
    finally:
        child.kill()
        child.join()


def _wide(folder: Path, n_rows: int, n_columns: int) -> Table:
    table = Table(
        "Wide tables",
        f"{n_rows:,} rows of a synthetic network of binary variables. The sparse table "
        "holds the same rows as floats, with each cell cleared at a chance of 0.95. "
        "PyBNesian climbs hills with BIC on a tenth of the dense columns.",
        ["fit", "columns", "marginals", "seconds", "peak MB", "extra MB"],
    )
    X = sets.codes(random_network(n_columns, 2).sample(n_rows))
    kept = np.random.default_rng(0).integers(20, size=X.shape, dtype=np.int8) == 0
    np.save(folder / "wide.npy", X)
    sparse.save_npz(folder / "wide.npz", sparse.csr_array(X * kept, dtype=float), False)
    dense = in_child(_fit_file, folder / "wide.npy")
    table.add("dense", n_columns, *dense)
    table.add("sparse", n_columns, *in_child(_fit_file, folder / "wide.npz"))
    limit = PATIENCE * dense.seconds
    seconds = _rival_seconds(folder / "wide.npy", n_columns // 10, limit)
    shown = seconds or f"stopped at {limit:.1f}"
    table.add("PyBNesian", n_columns // 10, None, shown, None, None)
    table.at_most("Peak GB", max(table.column("peak MB")[:2]) / 1000, 4)
    name = "PyBNesian's time over ours" + ("" if seconds else ", a lower bound")
    table.at_least(name, (seconds or limit) / dense.seconds, 1)
    table.note(f"Made dense whole, the sparse table would take {8 * X.size // MB} MB.")
    return table


def _read_in_blocks(estimator: Any, method: str, path: Path, n_rows: int) -> Measured:
    X = read_frame(path, 0, n_rows)
    y = X.pop("v0")
    if method == "transform":
        for j, name in enumerate(X):
            X[name].array[j :: 2 * N_COLUMNS] = None
    arguments = (X, y) if method == "score" and hasattr(estimator, "classes_") else (X,)
    with config_context(working_memory=WORKING_MEMORY):
        call = measured(partial(getattr(estimator, method), *arguments))
    if method == "transform":
        return call._replace(result=call.result.memory_usage().sum() / MB)
    return call._replace(result=np.asarray(call.result).nbytes / MB)


def _blocks(path: Path, n_rows: int) -> Table:
    table = Table(
        "Predictions, scores and imputation",
        f"Models of 2,000 rows read the long table with working_memory={WORKING_MEMORY}"
        " MiB. Half of the imputer's rows have a gap.",
        ["call", "rows", "seconds", "result MB", "extra MB beyond the result"],
    )
    X = read_frame(path, 0, 2_000)
    y = X.pop("v0")
    classifier = CompositionalModelEstimator().fit(X, y)
    density = CompositionalModelEstimator().fit(X)
    for name, estimator, method in [
        ("predict_proba", classifier, "predict_proba"),
        ("score of a classifier", classifier, "score"),
        ("score_samples", density, "score_samples"),
        ("score of a density", density, "score"),
        ("imputer", CompositionalImputer().fit(X), "transform"),
    ]:
        for rows in (n_rows // 2, 2 * n_rows):
            call = in_child(_read_in_blocks, estimator, method, path, rows)
            beyond = max(0.0, call.extra - call.result)
            table.add(name, rows, call.seconds, float(call.result), beyond)
    return table


def _count_ones(n_rows: int, weight: int) -> int:
    codes = np.ones((n_rows, 1), np.int8)
    weights = None if weight == 1 else np.full(n_rows, weight)
    return int(count_tables(LocalRows(codes, [2], weights), [(0,)])[0][1])


def _exact() -> Table:
    table = Table(
        "Exact counts",
        "One cell's count, at odd totals that float32 and int32 cannot hold.",
        ["rows", "weight of each", "counted", "error"],
    )
    for n_rows, weight in [(2**24 + 1, 1), (100_001, 2**15 + 1), (1_001, 2**41 + 1)]:
        counted = in_child(_count_ones, n_rows, weight)
        table.add(n_rows, weight, counted, counted - n_rows * weight)
    table.at_most("Largest error", max(map(abs, table.column("error"))), 0)
    return table


def _search_seconds(path: Path, n_rows: int) -> list[float]:
    def search(n_jobs: int, rows: int) -> float:
        estimator = CompositionalModelEstimator(n_jobs=n_jobs)
        grid = {"max_marginal_size": [3, 4]}
        search = GridSearchCV(estimator, grid, cv=2, n_jobs=2, refit=False)
        return timed(partial(search.fit, read_frame(path, 0, rows))).seconds

    search(1, 1_000)  # Starts the workers.
    seconds = [search(n_jobs, n_rows) for n_jobs in (1, 2)]
    # Idle workers would keep this process from ending for minutes.
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return seconds


def _nested(path: Path, n_rows: int) -> Table:
    table = Table(
        "Threads inside a parallel search",
        f"Four fits and scores in GridSearchCV(n_jobs=2), on {n_rows:,} rows in all.",
        ["the estimator's n_jobs", "seconds"],
    )
    plain, threaded = _search_seconds(path, n_rows)
    table.add(1, plain)
    table.add(2, threaded)
    table.note(f"Asking for threads takes {threaded / plain:.2f} times as long.")
    return table


def _interrupt(path: Path, n_rows: int, after: float) -> float | None:
    X = read_frame(path, 0, n_rows)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + after
    timer.start()
    try:
        CompositionalModelEstimator(n_jobs=2).fit(X)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    timer.cancel()
    return None


def _interrupts(path: Path, n_rows: int) -> Table:
    table = Table(
        "Ctrl-C",
        f"A fit of {n_rows:,} rows with n_jobs=2 gets SIGINT. A dash means that it "
        "had ended by then.",
        ["seconds into the fit", "seconds until it stops"],
    )
    for after in np.array([1.0, 3.0, 8.0]) * n_rows / 10_000_000:
        table.add(float(after), in_child(_interrupt, path, n_rows, after))
    return table
