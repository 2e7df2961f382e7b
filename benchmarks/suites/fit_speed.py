"""Time and held-out fit of density models, beside four network learners."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..charts import dot_chart
from ..harness import Table, Timed, side_by_side
from ..peers.learners import fit_pybnesian, limited_learners
from ..peers.structures import smoothed_log_likelihood

CASES = [
    ("alarm", 1207),
    ("alarm", 100_000),
    ("hepar2", 20_000),
    ("andes", 5000),
    ("insurance", 1_000_000),
    ("nltcs", None),
    ("msnbc", None),
    ("plants", None),
    ("baudio", None),
    ("dna", None),
    ("random-20-8", 100_000),
    ("random-50-8", 20_000),
    ("random-100-8", 5000),
    ("random-40-4", 50_000),
]
QUICK_CASES = [("alarm", 1207), ("nltcs", None)]
OURS = {"tables": "tables", "default": "general"}


def _summarise_times(times: Table, peers: list[str]) -> None:
    speedups = np.array(times.column("PyBNesian / tables"))
    is_large = np.array(times.column("rows")) >= 10_000
    is_random = np.char.startswith(times.column("set"), "random")
    name = "Speed-up of {} over PyBNesian, geometric mean"
    default = gmean(times.column("PyBNesian / default"))
    times.at_least(name.format("the default"), default, 5)
    times.at_least(name.format("tables"), gmean(speedups), 10)
    if is_random.any():
        times.note(
            f"That is {gmean(speedups[~is_random]):.1f} on the named sets and "
            f"{gmean(speedups[is_random]):.1f} on the random networks."
        )
    times.at_least("Its least from 10,000 rows on", speedups[is_large].min(), 2)
    seconds = {
        name: [None if isinstance(cell, str) else cell for cell in times.column(name)]
        for name in [*OURS, *peers]
    }
    cases = [f"{name}, {n_rows:,} rows" for name, n_rows, *_ in times.rows]
    times.figure = dot_chart(cases, seconds, "seconds a fit (no dot: over the limit)")


def _race(train: pd.DataFrame) -> list[Timed]:
    fitters = {
        label: partial(CompositionalModelEstimator(structure=kind).fit, train)
        for label, kind in OURS.items()
    }
    fitters["PyBNesian"] = partial(fit_pybnesian, train)
    return list(side_by_side(fitters, patience=2).values())


def run(data: Path, quick: bool) -> list[Table]:
    limit = 2 if quick else 10
    learners = limited_learners()
    peers = ["PyBNesian", *learners]
    times = Table(
        "Seconds to fit a density model",
        "All get the same frame of categorical columns, and learn both structure and "
        'tables. "tables" is ours with `structure="tables"`, the peers\' own kind of '
        "model. The peers climb hills with BIC. PyBNesian and ours take turns, and "
        "the median of up to five fits counts. The others fit once, in a child "
        f"process that is ended after {limit} s. bnlearn is timed inside R, with the "
        "frame loaded. `random-V-S` is a synthetic network of V variables with up to "
        "S states.",
        ["set", "rows", "columns", *OURS, *peers, *(f"PyBNesian / {k}" for k in OURS)],
    )
    fits = Table(
        "Held-out log-likelihood of those models",
        "Nats a row, on the test split or on 10,000 fresh rows; higher is better. Each "
        "peer's structure gets half a count in every cell of its tables. A dash marks "
        "a peer that did not finish. The lead is our tables' less the best peer's.",
        ["set", "rows", *OURS, *peers, "lead"],
    )
    cases = QUICK_CASES if quick else CASES
    splits = [sets.split(data, name, n_rows) for name, n_rows in cases]
    # The close race comes first, so that it needs only a minute of an idle machine.
    races, fit_rows = [_race(train) for train, _ in splits], []
    print("The race with PyBNesian is over.", flush=True)
    for (name, _), (train, test), race in zip(cases, splits, races, strict=True):
        *ours, rival = race
        runs = [rival._replace(result=rival.result.arcs())]
        runs += [learn(train, limit) for learn in learners.values()]
        seconds = [run.seconds if run else f"> {limit}" for run in runs]
        spent = [run.seconds for run in ours]
        speedups = [rival.seconds / each for each in spent]
        times.add(name, *train.shape, *spent, *seconds, *speedups)

        own = [run.result.score_samples(test).mean() for run in ours]
        theirs = [
            run and smoothed_log_likelihood(run.result, train, test) for run in runs
        ]
        lead = own[0] - max(filter(None, theirs))
        fit_rows.append((name, len(train), *own, *theirs, lead))
    _summarise_times(times, peers)
    for row in fit_rows:
        fits.add(*row)
    n_led = sum(lead >= 0 for lead in fits.column("lead"))
    fits.at_least(
        "Sets where our tables are level with every peer or ahead", n_led, len(fit_rows)
    )
    return [times, fits]
