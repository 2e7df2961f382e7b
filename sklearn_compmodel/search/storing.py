"""What may be stored of exact tables: all of them, or options for the allocator."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, compress, islice
from math import log, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..rows import Variables
from ..tables import Marginal, child_tables, newcomers, round_to_base, smoothed_tables
from .allocation import NOTHING, Option, Slot, base_ladder
from .budget import Budget
from .smoothing import Conditional, smooth_conditionals
from .structure import Plan

# A table rounded to far fewer numerators than cells has lost what it was planned for.
# Such options are not worth smoothing and pricing.
_MAX_CELLS_PER_NUMERATOR = 8


class _Draft(NamedTuple):
    """A marginal in rows before rounding, with a mark on each variable it brings in."""

    variables: Variables
    is_new: tuple[bool, ...]
    rows: NDArray[np.float64]
    base: int
    expected: NDArray[np.float64] | None = None


class TableOffer:
    """The ways to store a plan's tables."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._settings = plan, budget.settings
        counts = plan.counts
        self.full_base = budget.full_base(counts.n_rows)
        # The planner has smoothed exact tables, which only whole rows leave unrounded.
        is_exact = counts.unit == 1 and self.full_base == counts.weight
        is_same = is_exact and self._settings.is_predictive
        self._known = dict(plan.smoothed) if is_same else {}
        self._drafts = [
            _Draft(variables, is_new, table, self.full_base)
            for variables, is_new, table in zip(
                counts.scopes, newcomers(counts.scopes), counts.in_rows(), strict=True
            )
        ]

    def whole(self) -> tuple[list[Marginal], dict[Variables, Conditional]]:
        """Store the plan as it is, and return each family's conditional too."""
        marginals, parts = _smooth(
            self._drafts, self._settings.is_predictive, self._known
        )
        return marginals, _by_family(self._drafts, parts)

    def merged(self) -> list[Marginal] | None:
        """Store a searched plan in fewer tables, if some contain others."""
        drafts = _merge_contained(self._drafts)
        if self._settings.cover is not None or len(drafts) == len(self._drafts):
            return None
        return _smooth(drafts, self._settings.is_predictive, self._known)[0]

    def least(self, base: int) -> tuple[list[Marginal], dict[Variables, Conditional]]:
        """Do as `whole`, but store no more than the user has asked for."""
        drafts = [shapes[0]._replace(base=base) for shapes in self._shapes]
        marginals, parts = _smooth(drafts, tuned=False)
        return marginals, _by_family(drafts, parts)

    def slots(self) -> list[Slot]:
        """Offer each table with fewer parents, default smoothing or a lower base."""
        is_free = self._settings.base is None
        bases = base_ladder(self.full_base) if is_free else [self.full_base]
        return self._slots(self._shapes, bases)

    def last_resorts(self, may_drop: bool) -> list[Slot]:
        """Offer each variable on its own at any base, or even left uniform."""
        slots = self._slots([s[:1] for s in self._shapes], base_ladder(self.full_base))
        extra = [NOTHING] * may_drop
        return [Slot([*extra, *options], worth) for options, worth in slots]

    @cached_property
    def _shapes(self) -> list[list[_Draft]]:
        """What each table may be cut down to, smallest first.

        They are judged by the counts that the whole table, smoothed, expects of new
        rows. Leaving rows out would flatter a rounded table, as it is not rounded anew.
        """
        n_rows = self._plan.counts.n_rows
        precise = _store([draft._replace(base=n_rows) for draft in self._drafts])
        return [
            [
                _without_last_parents(draft._replace(expected=table * n_rows), n)
                for n in range(n_optional, -1, -1)
            ]
            for draft, table, n_optional in zip(
                self._drafts,
                smoothed_tables(precise),
                self._plan.n_optional,
                strict=True,
            )
        ]

    def _slots(self, shapes: list[list[_Draft]], bases: Sequence[int]) -> list[Slot]:
        n_rows = self._plan.counts.n_rows
        free = _free_fits([d._replace(base=n_rows) for own in shapes for d in own])
        offers = [
            (slot, draft._replace(base=base), free_fit)
            for slot, drafts in enumerate(shapes)
            for draft, free_fit in zip(drafts, free, strict=False)
            for base in bases
            if draft is drafts[0]
            or base == bases[-1]
            or draft.rows.size <= _MAX_CELLS_PER_NUMERATOR * base
        ]
        linked = [offer for offer in offers if len(offer[1].variables) > 1]
        options: list[list[Option]] = [[] for _ in shapes]
        for tuned, some in ((False, offers), (True, linked)):
            marginals, parts = _smooth([draft for _, draft, _ in some], tuned)
            for (slot, draft, free_fit), marginal, own in zip(
                some, marginals, parts, strict=True
            ):
                fit = sum(part.fit for part in own) - free_fit
                option = Option((marginal,), fit, draft.variables)
                if self._settings.decomposable:
                    option = option._replace(gives=_pairs(draft.variables))
                    if draft.variables != shapes[slot][0].variables:
                        option = option._replace(needs=_pairs(draft.variables[:-1]))
                options[slot].append(option)
        return list(map(Slot, options))


def _by_family(
    drafts: Sequence[_Draft], parts: Sequence[Sequence[Conditional]]
) -> dict[Variables, Conditional]:
    """Name each conditional by its parents and then its child."""
    families: dict[Variables, Conditional] = {}
    for draft, own in zip(drafts, parts, strict=True):
        marks = dict(zip(draft.variables, draft.is_new, strict=True))
        order = tuple(sorted(marks, key=marks.__getitem__))
        families |= {order[: part.root.ndim]: part for part in own}
    return families


def _pairs(variables: Variables) -> frozenset[object]:
    return frozenset(combinations(sorted(variables), 2))


def _free_fits(drafts: Sequence[_Draft]) -> Iterator[float]:
    """Yield the fit of the uniform distribution, and what noise adds to a draft's.

    Expected counts carry the noise of the rows. Leaving rows out shows how much.
    """
    flattered = _smooth(drafts, True)[1]
    honest = _smooth([draft._replace(expected=None) for draft in drafts], True)[1]
    for draft, high, low in zip(drafts, flattered, honest, strict=True):
        noise = sum(part.fit for part in high) - sum(part.fit for part in low)
        n_states = prod(compress(draft.rows.shape, draft.is_new))
        yield noise - draft.rows.sum() * log(n_states)


def _without_last_parents(draft: _Draft, n_dropped: int) -> _Draft:
    n_kept = len(draft.variables) - 1 - n_dropped
    dropped = tuple(range(n_kept, n_kept + n_dropped))
    return _Draft(
        (*draft.variables[:n_kept], draft.variables[-1]),
        (*draft.is_new[:n_kept], draft.is_new[-1]),
        draft.rows.sum(axis=dropped),
        draft.base,
        None if draft.expected is None else draft.expected.sum(axis=dropped),
    )


def _merge_contained(drafts: Sequence[_Draft]) -> list[_Draft]:
    """Let a marginal replace an earlier one that is exactly its context."""
    merged: list[_Draft] = []
    places: dict[frozenset[int], int] = {}
    for draft in drafts:
        context = frozenset(
            v for v, new in zip(draft.variables, draft.is_new, strict=True) if not new
        )
        place = places.pop(context, len(merged))
        if place == len(merged):
            merged.append(draft)
        else:
            inner = merged[place]
            added = tuple(v for v in draft.variables if v not in context)
            variables = inner.variables + added
            rows = draft.rows.transpose([draft.variables.index(v) for v in variables])
            is_new = inner.is_new + (True,) * len(added)
            merged[place] = _Draft(variables, is_new, rows.copy(), draft.base)
        places[frozenset(draft.variables)] = place
    return merged


def _store(drafts: Sequence[_Draft], tuned: bool = True) -> list[Marginal]:
    return _smooth(drafts, tuned)[0]


def _smooth(
    drafts: Sequence[_Draft],
    tuned: bool,
    known: dict[Variables, Conditional] | None = None,
) -> tuple[list[Marginal], list[list[Conditional]]]:
    """Return the drafts as marginals, with a conditional for each new variable.

    Fit is judged by the drafts' `expected` counts if they have them, and else by
    leaving rows out. Unless `tuned`, smoothing is the default, which takes no bits.
    The conditionals of whole marginals are taken from `known`, and added to it.
    """
    numerators = [round_to_base(draft.rows, draft.base) for draft in drafts]
    known = {} if known is None else known
    found = [known.get(d.variables) if sum(d.is_new) == 1 else None for d in drafts]
    stored, rows = [], []
    for draft, table, part in zip(drafts, numerators, found, strict=True):
        if part:
            continue
        stored += child_tables(table, draft.is_new)
        judge = draft.rows if draft.expected is None else draft.expected
        rows += child_tables(judge, draft.is_new)
    leave_out = all(draft.expected is None for draft in drafts)
    conditionals = iter(smooth_conditionals(rows, stored, tuned, leave_out))
    marginals, smoothed = [], []
    for draft, table, part in zip(drafts, numerators, found, strict=True):
        parts = [part] if part else list(islice(conditionals, sum(draft.is_new)))
        if len(parts) == 1:
            known[draft.variables] = parts[0]
        smoothing = tuple(code for part in parts for code in part.strengths)
        marginals.append(Marginal(draft.variables, table, smoothing if tuned else ()))
        smoothed.append(parts)
    return marginals, smoothed
