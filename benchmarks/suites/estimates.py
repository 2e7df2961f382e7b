"""Estimated sums beside exact ones, and what they cost on a long survey."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_compmodel import CompositionalModel, CompositionalModelEstimator
from sklearn_compmodel.inference.rows import RowInference

from .. import data as sets
from ..harness import Table, timed

MAX_ROWS = 10_000
MORE_WORK = 8


def small_tables(data: Path) -> dict[str, pd.DataFrame]:
    """Return a few columns of real tables. The last column serves as the class."""
    adult, income = sets.classification(data, "adult")
    people = ["age", "education", "education-num", "relationship", "sex"]
    flying = sets.survey(data, "flying-etiquette")
    return {
        "adult": adult[people].assign(income=income),
        "flying": flying.iloc[:, [1, 2, 4, 10, 11, 12, 13, 22]],
        "bfi": sets.mixed(data, "bfi")[["N1", "N2", "N3", "N4", "N5", "E2", "gender"]],
        "diamonds": sets.mixed(data, "diamonds")[["carat", "price", "x", "cut"]],
    }


def margin(joint: NDArray[np.float64], row: NDArray[np.integer], v: int) -> NDArray:
    """Return the sum of a row's completions for each state of one variable."""
    index = [
        slice(None) if s < 0 or u == v else slice(s, s + 1) for u, s in enumerate(row)
    ]
    return np.einsum(joint[tuple(index)], range(joint.ndim), [v])


def errors(
    model: CompositionalModel, joint: NDArray, codes: NDArray, work: float
) -> list[float]:
    """Return the mean errors of a gap, of the class and of a row's log-probability."""
    inference, last = RowInference(model.network, 0, work), joint.ndim - 1
    inference.completions.most_listed = 1

    def distance(found: NDArray, sums: NDArray) -> float:
        return float(np.abs(found - sums / sums.sum()).sum() / 2)

    cells = [
        distance(found, margin(joint, codes[row], v))
        for rows, variables, chances in inference.marginals(codes)
        for row, v, found in zip(rows, variables, chances.T, strict=True)
    ]
    sums = np.array([margin(joint, row, last) for row in codes])
    classes = map(distance, np.exp(inference.log_posterior(codes, last)), sums)
    own = codes[:, last]
    exact = np.where(own < 0, sums.sum(axis=1), sums[np.arange(len(codes)), own])
    nats = np.abs(inference.log_probability(codes) - np.log(exact))
    return [np.mean(cells), np.mean(list(classes)), nats.mean()]


def accuracy_table(data: Path, quick: bool) -> Table:
    n_rows, kinds = 40 if quick else 200, ["cell", "class", "row"]
    table = Table(
        "Estimates against exact sums",
        "A classifier is fitted to a few columns, so that its joint can be listed. "
        f"Cells are hidden in {n_rows} rows drawn from it, and every sum is estimated, "
        "however cheap. *Cell* and *class* are mean total variations, and *row* is "
        "the mean error of a log-probability in nats. `adult` has two columns that "
        "determine each other, `flying` has skip patterns, and the numbers of "
        "`diamonds` are nearly collinear.",
        ["set", "hidden", *kinds, *(f"{kind}, {MORE_WORK}x work" for kind in kinds)],
    )
    for name, frame in small_tables(data).items():
        frame = frame.dropna(subset=frame.columns[-1])
        frame = frame.sample(min(len(frame), MAX_ROWS), random_state=0)
        fitted = CompositionalModelEstimator().fit(
            frame.iloc[:, :-1], frame.iloc[:, -1]
        )
        model, rng = fitted.model_, np.random.default_rng(0)
        records = np.indices(model.domain.sizes, np.int8).reshape(frame.shape[1], -1)
        joint = np.exp(model.log_probability(records.T)).reshape(model.domain.sizes)
        for share in (0.3, 0.7):
            codes = model.sample_codes(n_rows, rng)
            codes[rng.random(codes.shape) < share] = -1
            found = [errors(model, joint, codes, work) for work in (1, MORE_WORK)]
            table.add(name, f"{share:.0%}", *found[0], *found[1])
    for kind, target in zip(kinds, (0.02, 0.01, 0.1), strict=True):
        table.at_most(f"Largest error of a {kind}", max(table.column(kind)), target)
    usual, more = np.mean([row[2:] for row in table.rows], axis=0).reshape(2, -1)
    table.at_most("Error with more work, as a share", (more / usual).max(), 1)
    return table


def survey_table(data: Path, quick: bool) -> Table:
    n_queries, n_rows = (3, 200) if quick else (20, 2000)
    frame = sets.survey(data, "nonvoters_data").drop(columns=["RespId", "weight"])
    fit = timed(partial(CompositionalModelEstimator().fit, frame))
    model, rng = fit.result.model_, np.random.default_rng(0)
    table = Table(
        "Queries on a long survey",
        f"On `nonvoters`, {n_queries} queries for a random question, given a random "
        "respondent's answers to some others. Times are CPU seconds.",
        ["given", "estimated", "largest standard error", "mean (s)", "longest (s)"],
    )
    for n_given in (1, 2, 3):
        runs = []
        for row in frame.sample(n_queries, random_state=n_given).to_dict("records"):
            asked, *known = rng.permutation(frame.columns)[: 1 + n_given].tolist()
            given = {name: row[name] for name in known}
            runs.append(timed(partial(model.query, asked, given)))
        spreads = [run.result.standard_error.max() for run in runs]
        seconds = [run.cpu_seconds for run in runs]
        n_estimated = int(np.count_nonzero(spreads))
        table.add(n_given, n_estimated, max(spreads), np.mean(seconds), max(seconds))
    worst = max(table.column("largest standard error"))
    table.at_most("Largest standard error", worst, 0.005)
    longest = max(table.column("longest (s)"))
    table.at_most("Longest query, as a share of the fit", longest / fit.cpu_seconds, 1)

    codes = model.sample_codes(n_rows, rng)
    codes[rng.random(codes.shape) < 0.3] = -1
    fill = timed(partial(model.impute_codes, codes))
    table.note(
        f"Filling 30% of the cells of {n_rows:,} rows takes "
        f"{1000 * fill.cpu_seconds / n_rows:.2f} ms a row."
    )
    return table


def run(data: Path, quick: bool) -> list[Table]:
    return [accuracy_table(data, quick), survey_table(data, quick)]
