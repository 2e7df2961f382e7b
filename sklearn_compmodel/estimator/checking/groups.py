"""Join a column's states into so few groups that a table of them can be read."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...columns import Column
from ...columns.states.cutting import share_out

# Rating scales of up to seven points stay whole, and longer ones become fifths.
_SHORT_SCALE, _N_RANGES = 7, 5
_MOST_CATEGORIES = 12
REST = "<rest>"


class Groups(NamedTuple):
    """The group of each state of a column, and a label for each group."""

    of_state: NDArray[np.intp]
    labels: tuple[str, ...]


def most_groups(column: Column) -> int:
    """Return about how many groups a column gets, whatever its shares."""
    return min(len(column.states), _MOST_CATEGORIES)


def group_states(column: Column, counts: NDArray[np.intp]) -> Groups:
    """Cut a long scale into ranges of even shares, and join the rarest categories."""
    n_ordered, n_states = column.n_ordered, len(column.states)
    starts = np.arange(n_ordered)
    if n_ordered > _SHORT_SCALE:
        starts = share_out(counts[:n_ordered] + 0.5, _N_RANGES, tapers=False)
    labels = [_span(column, a, b - 1) for a, b in pairwise([*starts, n_ordered])]
    kept = np.arange(n_ordered, n_states)
    is_long = len(kept) > _MOST_CATEGORIES
    if is_long:
        by_size = kept[np.argsort(-counts[kept], kind="stable")]
        kept = np.sort(by_size[: _MOST_CATEGORIES - 1])
    of_state = np.full(n_states, len(starts) + len(kept))
    of_state[:n_ordered] = starts.searchsorted(np.arange(n_ordered), "right") - 1
    of_state[kept] = len(starts) + np.arange(len(kept))
    labels += [str(column.states[state]) for state in kept] + [REST] * is_long
    return Groups(of_state, tuple(labels))


def _span(column: Column, first: int, last: int) -> str:
    low, high = (
        f"{state:.7g}" if isinstance(state, float) else str(state)
        for state in (column.states[first], column.states[last])
    )
    if first == last:
        return low
    if not column.bins:
        return f"{low} to {high}"
    if not column.bins.cuts:
        return f"{low.split(', ')[0].strip('[')} to {high.split(', ')[-1].strip(']')}"
    # The user's own bins read "< a", "[a, b)" and ">= b".
    start, stop = low.split(", ")[0].strip("["), high.split(", ")[-1].strip(")")
    if first == 0:
        return f"< {stop}"
    return f">= {start}" if last == column.n_bins - 1 else f"[{start}, {stop})"
