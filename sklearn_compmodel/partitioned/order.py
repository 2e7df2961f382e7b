"""Tell when the order of a collection's rows is a matter of chance.

After a merge, a sort or a shuffle it depends on timing, and on what Dask's optimiser
makes of the query. So `X`, `y.values` and `y.compute()` may each have their own.
"""

from __future__ import annotations

import re
from typing import Any

from dask.core import istask
from dask.task_spec import Alias
from dask.utils import key_split

# Dask has no public mark for such steps, so they are known by their names.
_FRAME_STEPS = re.compile("Shuffle|SortValues|Merge|Join")
_ARRAY_TASKS = re.compile("(task|disk|simple|p2p)shuffle|hash-?join|broadcastjoin")


def reordering_steps(collection: Any) -> set[str]:
    """Return the names of the steps that leave a collection in no certain order."""
    if hasattr(collection, "divisions"):
        steps = collection.expr.lower_completely().walk()
        return {step._name for step in steps if _reorders(step)}
    # The array of a frame's `values` has only the tasks. Persisted ones are aliases.
    tasks = collection.__dask_graph__().items()
    names = {
        key[0]
        for key, task in tasks
        if istask(task) and not isinstance(task, Alias) and type(key) is tuple
    }
    return {name for name in names if _ARRAY_TASKS.search(key_split(name))}


def refuse_to_pair(what: str) -> ValueError:
    """Return the error for rows that cannot be lined up with `what`."""
    return ValueError(
        "After a merge, sort or shuffle, Dask does not keep the rows in one order, so "
        f"those of X cannot be lined up with {what}. Call frame.persist(), or write "
        "the frame to files, and take X and the rest from the result."
    )


def _reorders(step: Any) -> bool:
    name = type(step).__name__
    if name == "BlockwiseMerge" and step.right.npartitions == 1:
        return step.how not in (
            "left",
            "inner",
        )  # A look-up keeps the order on its left.
    return bool(_FRAME_STEPS.search(name))
