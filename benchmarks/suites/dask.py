"""Fits on a local cluster, and from them an estimate for a billion rows."""

import pickle
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pyarrow
import pyarrow.parquet
from distributed import Client, LocalCluster

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.partitioned import PartitionedRows, Parts

from ..harness import Table, median_of_three, timed
from ..isolated import MB, in_new_interpreter
from ..long_table import (
    DESCRIPTION,
    N_COLUMNS,
    fingerprint,
    fit_rows,
    read_frame,
    write_codes,
)

N_FILES = 50
LIMIT_MB = 1250

BILLION, WORKERS, LINK_MB = 10**9, 50, 125
# A record travels as its codes and two 64-bit sums, in three stages at this size.
EXCHANGED_BYTES = 3 * (N_COLUMNS + 16)


@dataclass
class Trace:
    """What a fit on the cluster did. Bytes and seconds are sums over the rounds."""

    rounds: int = 0
    shards: int = 0
    argument_bytes: int = 0
    result_bytes: int = 0
    seconds_before: float = 0
    seconds_in_rounds: float = 0
    seconds: float = 0
    model: Any = None


def run(data: Path, quick: bool) -> list[Table]:
    # A cluster leaves its settings in the environment, which later suites would get.
    return in_new_interpreter(_run, quick)


def _run(quick: bool) -> list[Table]:
    n_rows = 100_000 if quick else 10_000_000
    n_files = 4 if quick else N_FILES
    times = Table(
        "A cluster against memory",
        f"{DESCRIPTION} The cluster has two worker processes with one thread and "
        f"{LIMIT_MB:,} MB each, and its time includes reading {n_files} Parquet files. "
        "The fit in memory starts from pandas categoricals. The text files hold the "
        "same rows with longer labels, neither compressed nor in dictionaries, and "
        "only their workers hand freed memory back at once, as is Dask's default. A "
        "worker's peak is the highest that Dask's monitor sampled. The median of three "
        "fits counts.",
        ["fit", "rows", "MB on disk", "seconds", "a worker's peak MB", "same model"],
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = write_codes(folder / "long.npy", n_rows)
        in_memory = {}
        for n_jobs in (1, 2):
            fit = partial(in_new_interpreter, fit_rows, path, n_rows, n_jobs)
            in_memory[n_jobs] = local = median_of_three(fit)
            times.add(
                f"memory, n_jobs={n_jobs}", n_rows, None, local.seconds, None, None
            )
        traces = {}
        for kind in ("categories", "text"):
            size = _write_parquet(path, folder / kind, n_rows, n_files)
            frame = dd.read_parquet(folder / kind)
            with (
                _allocator(kind),
                _cluster(folder) as cluster,
                Client(cluster) as client,
            ):
                if kind == "categories":
                    shard_seconds = _seconds_a_shard(20 if quick else 200)
                # The workers import their libraries outside the timing.
                CompositionalModelEstimator(cover=[]).fit(frame.partitions[:2])
                traces[kind] = trace = median_of_three(partial(_traced_fit, frame))
                peak = max(client.run(_peak_of_worker).values())
            same = "yes" if trace.model == local.result else "**no**"
            times.add(f"cluster, {kind}", n_rows, size, trace.seconds, peak, same)
    trace = traces["categories"]
    for n_jobs, local in in_memory.items():
        name = f"Cluster's time over memory's with n_jobs={n_jobs}"
        times.at_most(name, trace.seconds / local.seconds, 2)
    times.at_least("Text files over both memory limits", size / (2 * LIMIT_MB), 1)
    return [
        times,
        _traffic(trace, shard_seconds),
        _estimate(trace, n_rows, shard_seconds),
    ]


def _allocator(kind: str) -> dask.config.set:
    """Take the advice of docs/scaling.md where the workers have room to spare."""
    name = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"
    return dask.config.set({name: None} if kind == "categories" else {})


def _cluster(folder: Path) -> LocalCluster:
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=LIMIT_MB * MB,
        local_directory=str(folder),
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


def _peak_of_worker(dask_worker: Any) -> float:
    return max(dask_worker.monitor.quantities["memory"]) / MB


def _write_parquet(codes: Path, folder: Path, n_rows: int, n_files: int) -> float:
    """Write the rows as the folder's name says, and return their MB on disk."""
    folder.mkdir()
    step = n_rows // n_files
    for number in range(n_files):
        frame = read_frame(codes, number * step, (number + 1) * step)
        file = folder / f"{number:03}.parquet"
        if folder.name == "categories":
            frame.to_parquet(file)
            continue
        texts = {
            name: pyarrow.array(
                [f"is {label}" for label in column.cat.categories]
            ).take(column.array.codes)
            for name, column in frame.items()
        }
        pyarrow.parquet.write_table(
            pyarrow.table(texts),
            file,
            use_dictionary=False,
            compression="none",
            write_statistics=False,
        )
    return sum(file.stat().st_size for file in folder.iterdir()) / MB


def _traced_fit(frame: dd.DataFrame) -> Trace:
    trace, total, start = Trace(), PartitionedRows.total, time.perf_counter()

    def traced_total(rows: PartitionedRows, *args: Any) -> Any:
        if not trace.rounds:
            trace.seconds_before = time.perf_counter() - start
        result, seconds, _ = timed(partial(total, rows, *args))
        trace.rounds += 1
        trace.shards = len(rows.shards)
        trace.seconds_in_rounds += seconds
        trace.argument_bytes += len(pickle.dumps(args))
        trace.result_bytes += len(pickle.dumps(result))
        return result

    with patch.object(PartitionedRows, "total", traced_total):
        estimator = CompositionalModelEstimator().fit(frame)
    trace.seconds = time.perf_counter() - start
    trace.model = fingerprint(estimator)
    return trace


def _seconds_a_shard(n_shards: int) -> float:
    """Time a round in which the tasks do nothing."""
    shards = Parts.of(range(n_shards)).map(np.int64).persist()
    shards.total(sum)
    return timed(lambda: shards.map(abs).total(sum)).seconds / n_shards


def _traffic(trace: Trace, shard_seconds: float) -> Table:
    table = Table(
        "Rounds and bytes",
        "The fit from categories above. Bytes are the pickled sizes of what the "
        "client sends once a round and of the total that it gets back.",
        ["measured", "value"],
    )
    table.add("rounds", trace.rounds)
    table.add("shards", trace.shards)
    table.add("MB sent, all rounds", trace.argument_bytes / MB)
    table.add("MB received, all rounds", trace.result_bytes / MB)
    table.add("seconds to read, code and exchange the rows", trace.seconds_before)
    table.add("seconds in rounds", trace.seconds_in_rounds)
    table.add("seconds on the client between rounds", _client_seconds(trace))
    table.add("ms to schedule a shard in an idle round", 1000 * shard_seconds)
    return table


def _client_seconds(trace: Trace) -> float:
    return trace.seconds - trace.seconds_before - trace.seconds_in_rounds


def _estimate(trace: Trace, n_rows: int, shard_seconds: float) -> Table:
    growth = BILLION / n_rows
    work = growth * 2 / WORKERS
    shards = ceil(trace.shards * growth)
    moved = (
        BILLION * EXCHANGED_BYTES
        + WORKERS * trace.argument_bytes
        + shards * trace.result_bytes
    )
    table = Table(
        "Estimate for a billion rows",
        f"**An estimate, not a measurement**: {BILLION:,} such rows in {shards:,} "
        f"shards on {WORKERS} workers of one core, each with a link of {LINK_MB} MB/s. "
        "The page on scaling gives the method and what it leaves out.",
        ["part", "estimated seconds"],
    )
    table.add("read, code and exchange", work * trace.seconds_before)
    table.add("count", work * trace.seconds_in_rounds)
    table.add("schedule", trace.rounds * shards * shard_seconds)
    table.add("network", moved / MB / (WORKERS * LINK_MB))
    table.add("client", _client_seconds(trace))
    minutes = sum(table.column("estimated seconds")) / 60
    table.note(f"Estimated in all: **{minutes:.0f} minutes**.")
    memory = BILLION * (N_COLUMNS + 8) / WORKERS / MB
    table.note(f"Estimated codes and weights on each worker: {memory:,.0f} MB.")
    return table
