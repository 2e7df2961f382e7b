"""Turn exact count tables into stored marginals: merged, rounded and smoothed."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tables import Marginal, child_tables, round_to_base, smooth_conditionals
from ..tables.conditionals import DEFAULT_STRENGTH
from .settings import Variables


class Draft(NamedTuple):
    """A marginal before rounding, with a mark on each variable that it brings in."""

    variables: Variables
    is_new: tuple[bool, ...]
    counts: NDArray[np.int64]
    base: int

    @classmethod
    def of_family(
        cls, family: Variables, counts: NDArray[np.int64], base: int
    ) -> "Draft":
        """Return the draft that brings in the family's last variable."""
        return cls(family, (False,) * (len(family) - 1) + (True,), counts, base)


def merge_contained(drafts: Sequence[Draft]) -> list[Draft]:
    """Let a marginal take the place of an earlier one that is exactly its context.

    That saves the earlier one's bits, and loses nothing where it was no more precise.
    """
    merged: list[Draft] = []
    places: dict[frozenset[int], int] = {}
    for draft in drafts:
        context = frozenset(
            v for v, new in zip(draft.variables, draft.is_new, strict=True) if not new
        )
        place = places.get(context)
        if place is None or merged[place].base > draft.base:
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
    """Return the drafts as marginals, with the leave-one-out fit of each.

    Unless `tuned`, smoothing is the default, which takes no bits.
    """
    numerators = [round_to_base(draft.counts, draft.base) for draft in drafts]
    stored, exact = [], []
    for draft, table in zip(drafts, numerators, strict=True):
        stored += child_tables(table, draft.is_new)
        exact += child_tables(draft.counts, draft.is_new)
    strengths = None if tuned else [[DEFAULT_STRENGTH] * (t.ndim - 1) for t in stored]
    conditionals = iter(smooth_conditionals(stored, strengths, exact, unit))
    marginals, fits = [], []
    for draft, table in zip(drafts, numerators, strict=True):
        parts = list(islice(conditionals, sum(draft.is_new)))
        smoothing = tuple(code for part in parts for code in part.strengths)
        marginals.append(Marginal(draft.variables, table, smoothing if tuned else ()))
        fits.append(sum(part.fit for part in parts))
    return marginals, fits
