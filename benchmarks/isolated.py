"""Run a case in a process of its own, whose peak memory is then the case's."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import psutil

from .harness import timed

MB = 10**6


class Measured(NamedTuple):
    """A call's result and seconds, the process's peak MB, and the call's part of it."""

    result: Any
    seconds: float
    peak: float
    extra: float


def in_new_interpreter(function: Callable[..., Any], *args: Any) -> Any:
    """Return `function(*args)` from a process that can start its own fork server."""
    return _call(multiprocessing.get_context("spawn"), function, args)


def in_child(function: Callable[..., Any], *args: Any) -> Any:
    """Return `function(*args)` from a process that inherits no peak of memory.

    Use it inside `in_new_interpreter`: the first caller decides what a process's one
    fork server imports, and the peers' timings rely on theirs.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([function.__module__])
    return _call(context, function, args)


def _call(context: Any, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *args).result()


def peak_megabytes() -> float:
    """Return the most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MB


def measured(call: Callable[[], Any]) -> Measured:
    """Time a call. Any higher peak before it counts against it."""
    before = psutil.Process().memory_info().rss / MB
    result, seconds, _ = timed(call)
    peak = peak_megabytes()
    return Measured(result, seconds, peak, peak - before)
