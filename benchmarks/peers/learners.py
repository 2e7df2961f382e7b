"""Bayesian network learners. Each climbs hills with BIC, then fills its tables."""

import multiprocessing
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pybnesian

from ..data import codes
from ..harness import Timed, timed
from .structures import Arcs

R_START_SECONDS = 2


def fit_pybnesian(train: pd.DataFrame) -> pybnesian.DiscreteBN:
    network = pybnesian.hc(
        train, bn_type=pybnesian.DiscreteBNType(), score="bic", operators=["arcs"]
    )
    network.fit(train)
    return network


def _pyagrum_arcs(train: pd.DataFrame) -> Arcs:
    import pyagrum

    learner = pyagrum.BNLearner(train)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    # Without a prior it refuses to fill a row of a table that has no data.
    learner.useSmoothingPrior(1e-6)
    network = learner.learnBN()
    return [
        (network.variable(tail).name(), network.variable(head).name())
        for tail, head in network.arcs()
    ]


def _pgmpy_arcs(train: pd.DataFrame) -> Arcs:
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.models import DiscreteBayesianNetwork

    search = HillClimbSearch("bic-d", return_type="dag", show_progress=False)
    graph = search.fit(train).causal_graph_
    network = DiscreteBayesianNetwork(graph.edges())
    network.add_nodes_from(train)
    return list(network.fit(train).edges())


def _timed_in(folder: str, learn: Callable[[], Arcs]) -> Timed:
    # pyAgrum copies each frame to a temporary file and leaves it there.
    tempfile.tempdir = folder
    return timed(learn)


def _in_child(
    learn: Callable[[pd.DataFrame], Arcs], train: pd.DataFrame, limit: float
) -> Timed | None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [__name__, "pyagrum", "pgmpy.causal_discovery", "pgmpy.models"]
    )
    with tempfile.TemporaryDirectory() as folder, context.Pool(1) as pool:
        pool.apply(int)  # The child's start does not count against the limit.
        pending = pool.apply_async(_timed_in, (folder, partial(learn, train)))
        pending.wait(limit)
        return pending.get() if pending.ready() else None


def _bnlearn(train: pd.DataFrame, limit: float) -> Timed | None:
    sizes = [len(train[name].cat.categories) for name in train]
    script = Path(__file__).with_name("bnlearn.R")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "codes"
        path.write_bytes(codes(train).astype(np.int8).tobytes(order="F"))
        command = ["Rscript", *map(str, [script, path, len(train), *sizes])]
        try:
            output = subprocess.check_output(
                command, text=True, timeout=limit + R_START_SECONDS
            )
        except subprocess.TimeoutExpired:
            return None
    times, *lines = map(str.split, output.splitlines())
    arcs = [
        (train.columns[int(tail)], train.columns[int(head)]) for tail, head in lines
    ]
    return Timed(arcs, *map(float, times))


@cache
def _has_bnlearn() -> bool:
    command = ["Rscript", "-e", "library(bnlearn)"]
    return (
        shutil.which("Rscript") is not None
        and subprocess.run(command, capture_output=True).returncode == 0
    )


def limited_learners() -> dict[str, Callable[[pd.DataFrame, float], Timed | None]]:
    """Return the peers that run in a child process, under a limit in seconds.

    Each returns its arcs and times, or None if it was stopped at the limit.
    """
    learners = {
        "pyAgrum": partial(_in_child, _pyagrum_arcs),
        "pgmpy": partial(_in_child, _pgmpy_arcs),
    }
    return learners | ({"bnlearn": _bnlearn} if _has_bnlearn() else {})
