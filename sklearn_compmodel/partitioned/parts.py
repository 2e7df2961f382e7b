"""A lazy list of values, as a Dask collection that any scheduler can run."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from itertools import compress
from typing import Any
from uuid import uuid4

import dask
import dask.threaded
from dask.task_spec import DataNode, List, Task, TaskRef

# How many values one task of a reduction merges.
_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class Parts:
    """The values of some keys of a task graph.

    Each step adds plain tasks to one flat graph. `dask.delayed` would merge a graph
    for each task, which costs more than a round of the search on many partitions.
    """

    graph: Mapping[Any, Any]
    keys: Sequence[Any]

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def of(cls, values: Iterable[Any], name: str = "data") -> Parts:
        """Return values that this process holds."""
        name = unique_name(name)
        graph = {(name, i): DataNode((name, i), v) for i, v in enumerate(values)}
        return cls(graph, list(graph))

    def map(self, function: Callable[..., Any], *args: Any) -> Parts:
        """Apply `function(part, *args)`, sending plain arguments once for all parts.

        An argument that is `Parts` gives each call its own part, or its only one.
        """
        bound = Parts.of([partial(_call, function, _without_parts(args))], "arguments")
        sources = [bound, self, *(arg for arg in args if isinstance(arg, Parts))]
        name = unique_name(function.__name__)
        graph = {key: task for part in sources for key, task in part.graph.items()}
        keys = [(name, i) for i in range(len(self))]
        for i, key in enumerate(keys):
            inputs = (TaskRef(part.keys[i % len(part)]) for part in sources)
            graph[key] = Task(key, operator.call, *inputs)
        return Parts(graph, keys)

    def combine(
        self, function: Callable[..., Any], jobs: Iterable[tuple[Iterable[int], Any]]
    ) -> Parts:
        """Make a part `function([parts at positions], *args)` for each of the jobs."""
        name, graph, keys = unique_name(function.__name__), dict(self.graph), []
        for i, (positions, args) in enumerate(jobs):
            inputs = List(*(TaskRef(self.keys[at]) for at in positions))
            graph[name, i] = Task((name, i), function, inputs, *args)
            keys.append((name, i))
        return Parts(graph, keys)

    def select(self, mask: Iterable[bool]) -> Parts:
        """Return the parts at which the mask is true."""
        return Parts(self.graph, list(compress(self.keys, mask)))

    def merge_runs(self, merge: Callable[[list[Any]], Any], length: int) -> Parts:
        """Merge each run of `length` consecutive parts."""
        positions = range(len(self))
        runs = (positions[at : at + length] for at in positions[::length])
        return self.combine(merge, ((run, ()) for run in runs))

    def reduce(self, merge: Callable[[list[Any]], Any]) -> Parts:
        """Merge the parts into one, in a tree. A lone part stays as it is."""
        parts = self
        while len(parts) > 1:
            parts = parts.merge_runs(merge, _FAN_IN)
        return parts

    def total(self, merge: Callable[[list[Any]], Any]) -> Any:
        """Compute the merger of all parts."""
        return self.reduce(merge).compute()[0]

    def total_of_some(self, merge: Callable[[list[Any]], Any]) -> Any:
        """Compute the merger of the parts, leaving out a None for each without rows."""
        total = self.total(update_wrapper(partial(_merge_some, merge), _merge_some))
        if total is None:
            raise ValueError("X has no rows: all of its partitions are empty.")
        return total

    def compute(self) -> list[Any]:
        """Bring the values to this process."""
        return dask.compute(self)[0]

    def persist(self) -> Parts:
        """Keep the values where they are computed. Dask recomputes any that is lost."""
        return dask.persist(self)[0]

    def __dask_graph__(self) -> Mapping[Any, Any]:
        return self.graph

    def __dask_keys__(self) -> list[Any]:
        return list(self.keys)

    def __dask_postcompute__(self) -> tuple[Any, tuple[()]]:
        return list, ()

    def __dask_postpersist__(self) -> tuple[Any, tuple[Any]]:
        return Parts, (self.keys,)

    def __dask_tokenize__(self) -> Any:
        return tuple(self.keys)

    __dask_optimize__ = None
    __dask_scheduler__ = staticmethod(dask.threaded.get)


def unique_name(name: str) -> str:
    """Return a name for a group of tasks, of which the dashboard shows the start."""
    return f"{name.strip('_')}-{uuid4().hex}"


def _merge_some(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    present = [part for part in parts if part is not None]
    return merge(present) if present else None


def _without_parts(args: Sequence[Any]) -> dict[int, Any]:
    return {at: arg for at, arg in enumerate(args, 1) if not isinstance(arg, Parts)}


def _call(function: Callable[..., Any], plain: dict[int, Any], *parts: Any) -> Any:
    args = list(parts)
    for at, arg in plain.items():
        args.insert(at, arg)
    return function(*args)
