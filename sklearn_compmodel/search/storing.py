"""Turn exact count tables into stored marginals: merged, rounded and smoothed."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..rows import Variables, whole_rows
from ..tables import (
    DEFAULT_STRENGTH,
    Marginal,
    child_tables,
    round_to_base,
    smooth_conditionals,
    smoothed_tables,
)


class Draft(NamedTuple):
    """A marginal before rounding, with a mark on each variable that it brings in."""

    variables: Variables
    is_new: tuple[bool, ...]
    counts: NDArray[np.int64]
    base: int
    expected: NDArray[np.float64] | None = None


def merge_contained(drafts: Sequence[Draft]) -> list[Draft]:
    """Let a marginal take the place of an earlier one that is exactly its context.

    That saves the earlier one's bits.
    """
    merged: list[Draft] = []
    places: dict[frozenset[int], int] = {}
    for draft in drafts:
        context = frozenset(
            v for v, new in zip(draft.variables, draft.is_new, strict=True) if not new
        )
        place = places.get(context)
        if place is None:
            place = len(merged)
            merged.append(draft)
        else:
            inner = merged[places.pop(context)]
            added = tuple(v for v in draft.variables if v not in context)
            variables = inner.variables + added
            counts = draft.counts.transpose(
                [draft.variables.index(v) for v in variables]
            )
            is_new = inner.is_new + (True,) * len(added)
            merged[place] = Draft(
                variables, is_new, np.ascontiguousarray(counts), draft.base
            )
        places[frozenset(draft.variables)] = place
    return merged


def store(
    drafts: Sequence[Draft], unit: int, tuned: bool = True
) -> tuple[list[Marginal], list[float]]:
    """Return the drafts as marginals, with the log-likelihood of each on new rows.

    That is judged by the drafts' `expected` counts if they have them, and else by
    leaving rows out. Unless `tuned`, smoothing is the default, which takes no bits.
    """
    numerators = [round_to_base(draft.counts, draft.base) for draft in drafts]
    stored, rows = [], []
    for draft, table in zip(drafts, numerators, strict=True):
        stored += child_tables(table, draft.is_new)
        judge = draft.counts / unit if draft.expected is None else draft.expected
        rows += child_tables(judge, draft.is_new)
    strengths = None if tuned else [[DEFAULT_STRENGTH] * (t.ndim - 1) for t in stored]
    leave_out = all(draft.expected is None for draft in drafts)
    conditionals = iter(smooth_conditionals(stored, strengths, rows, leave_out))
    marginals, fits = [], []
    for draft, table in zip(drafts, numerators, strict=True):
        parts = list(islice(conditionals, sum(draft.is_new)))
        smoothing = tuple(code for part in parts for code in part.strengths)
        marginals.append(Marginal(draft.variables, table, smoothing if tuned else ()))
        fits.append(sum(part.fit for part in parts))
    return marginals, fits


def with_expectations(drafts: Sequence[Draft], unit: int) -> list[Draft]:
    """Add the counts that the drafts, smoothed at full precision, expect of new rows.

    Leaving rows out would flatter a rounded table, since it does not round again.
    """
    n_rows = whole_rows(drafts[0].counts.sum(), unit)
    precise = [draft._replace(base=n_rows) for draft in drafts]
    tables = smoothed_tables(store(precise, unit)[0])
    return [
        draft._replace(expected=table * n_rows)
        for draft, table in zip(drafts, tables, strict=True)
    ]
