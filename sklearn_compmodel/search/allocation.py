"""Spend a binding budget where it buys the most: on links, or on precision.

Each planned marginal has options: fewer of its parents, a lower base, default
smoothing. Starting from the cheapest of each, the upgrade with the most
expected likelihood per bit is bought until none fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import combinations, pairwise
from math import log

import numpy as np

from ..coding import header_bits, model_bits, stored_bits
from ..tables import Marginal
from .ledger import Step
from .settings import Settings
from .storing import Draft, store

# A table rounded to far fewer numerators than cells has lost what it was planned for.
_MAX_CELLS_PER_NUMERATOR = 8


@dataclass(frozen=True)
class Allocation:
    """The marginals bought, and the steps that bought them."""

    drafts: list[Draft]
    marginals: list[Marginal]
    history: list[Step]
    fit: float


def base_ladder(full_base: int) -> list[int]:
    """Return the bases worth trying: 1, 2, 3, 4, 6, 8, 12 and so on to the full one."""
    rungs = {m << shift for m in (2, 3) for shift in range(full_base.bit_length())}
    return sorted({1, full_base} | {rung for rung in rungs if rung < full_base})


def with_parents(draft: Draft, n_parents: int) -> Draft:
    """Keep only the first parents of a family's draft."""
    dropped = tuple(range(n_parents, len(draft.variables) - 1))
    family = (*draft.variables[:n_parents], draft.variables[-1])
    return Draft(
        family,
        (False,) * n_parents + (True,),
        draft.counts.sum(axis=dropped),
        draft.base,
        None if draft.expected is None else draft.expected.sum(axis=dropped),
    )


class Market:
    """The options for each marginal of a plan, with their fit.

    Parameters
    ----------
    shapes : sequence of sequences of Draft
        For each marginal, the tables that it may be, smallest first.
    bases : sequence of int
        The bases on offer.
    worth : sequence of float
        What a nat of each marginal's fit counts for.
    """

    def __init__(
        self,
        shapes: Sequence[Sequence[Draft]],
        bases: Sequence[int],
        worth: Sequence[float],
        unit: int,
        settings: Settings,
        sizes: Sequence[int],
    ) -> None:
        self._settings, self._sizes = settings, sizes
        offers = [
            (slot, draft._replace(base=base))
            for slot, drafts in enumerate(shapes)
            for draft in drafts
            for base in bases
            if draft is drafts[0]
            or base == bases[-1]
            or draft.counts.size <= _MAX_CELLS_PER_NUMERATOR * base
        ]
        linked = [offer for offer in offers if len(offer[1].variables) > 1]
        marginals, fits = store([draft for _, draft in offers], unit, tuned=False)
        tuned, tuned_fits = store([draft for _, draft in linked], unit)
        slots = np.array([slot for slot, _ in offers + linked])
        order = np.argsort(slots, kind="stable").tolist()
        drafts, marginals = [draft for _, draft in offers + linked], marginals + tuned
        self._drafts = [drafts[at] for at in order]
        self._marginals = [marginals[at] for at in order]
        self._bases = np.array([draft.base for draft in self._drafts])
        bounds = np.searchsorted(slots[order], np.arange(len(shapes) + 1))
        self._options = [np.arange(*bound) for bound in pairwise(bounds)]
        self._worth = np.asarray(worth)
        # Fits are measured from that of the uniform distribution, which is free.
        uniform = [_uniform_fit(drafts[0]) / unit for drafts in shapes]
        self._fits = (np.array(fits + tuned_fits) - np.take(uniform, slots))[order]
        # Expected counts carry the noise of main effects: a nat for each parameter.
        self._fits -= [_n_effects(draft) for draft in self._drafts]

    def buy(self, budget: float, may_drop: bool) -> Allocation | None:
        """Return the best allocation below the budget, or None if there is none."""
        # A lower ceiling on the bases shortens the header and every table.
        bases = np.unique(self._bases).tolist()
        ceilings = sorted({bases[0], *bases[::-2]}, reverse=True)
        best, n_worse = None, 0
        for ceiling in ceilings:
            found = self._buy_under(ceiling, budget, may_drop)
            if found is not None and (best is None or found.fit > best.fit):
                best, n_worse = found, 0
            elif best is not None and not may_drop and (n_worse := n_worse + 1) == 3:
                break
        return best

    def _buy_under(
        self, ceiling: int, budget: float, may_drop: bool
    ) -> Allocation | None:
        # The extra last option is that of storing nothing.
        fits, bits = np.append(self._fits, 0), np.zeros(len(self._fits) + 1, dtype=int)
        offered = np.flatnonzero(self._bases <= ceiling)
        bits[offered] = stored_bits(
            [self._marginals[at] for at in offered], self._sizes, ceiling
        )
        options = [row[self._bases[row] <= ceiling] for row in self._options]
        held = [-1 if may_drop else self._cheapest(row, bits) for row in options]
        n_held = 0 if may_drop else len(held)
        spent = int(bits[held].sum())
        if spent + header_bits(n_held, self._sizes, ceiling) >= budget:
            return None

        queue: list[tuple[float, int, int]] = []

        def offer(slot: int) -> None:
            gains = fits[options[slot]] - fits[held[slot]]
            if (gains > 0).any():
                rates = gains / np.maximum(bits[options[slot]] - bits[held[slot]], 0.1)
                best = int(options[slot][rates.argmax()])
                heappush(queue, (-rates.max() * self._worth[slot], slot, best))

        for slot in range(len(held)):
            offer(slot)
        links = {pair for at in held if at >= 0 for pair in self._pairs(at)}
        history, refused = [], set()
        while queue:
            _, slot, option = heappop(queue)
            current, variables = held[slot], self._drafts[option].variables
            same = current >= 0 and variables == self._drafts[current].variables
            if current >= 0 and not (same or self._can_grow(current, option, links)):
                options[slot] = options[slot][options[slot] != option]
                offer(slot)
                continue
            extra = int(bits[option] - bits[current])
            n_after = n_held + (current < 0)
            total = spent + extra + header_bits(n_after, self._sizes, ceiling)
            accepted = total < budget
            if accepted or slot not in refused:
                move, gain = "refine" if same else "add", fits[option] - fits[current]
                names = self._settings.named(variables)
                history.append(Step(move, names, float(gain), total, budget, accepted))
            if accepted:
                held[slot], spent, n_held = option, spent + extra, n_after
                links.update(self._pairs(option))
            else:
                refused.add(slot)
                room = budget - (total - bits[option])
                options[slot] = options[slot][bits[options[slot]] < room]
            offer(slot)

        marginals = [self._marginals[at] for at in held if at >= 0]
        if model_bits(marginals, self._sizes) >= budget:
            return None
        drafts = [self._drafts[at] for at in held if at >= 0]
        return Allocation(drafts, marginals, history, float(fits[held] @ self._worth))

    def _cheapest(self, options: np.ndarray, bits: np.ndarray) -> int:
        smallest = self._drafts[options[0]].variables
        return min(
            (at for at in options.tolist() if self._drafts[at].variables == smallest),
            key=lambda at: (bits[at], -self._fits[at]),
        )

    def _pairs(self, option: int) -> list[frozenset[int]]:
        return list(map(frozenset, combinations(self._drafts[option].variables, 2)))

    def _can_grow(self, current: int, option: int, links: set[frozenset[int]]) -> bool:
        family = self._drafts[option].variables
        if not self._settings.decomposable:
            return True
        return len(family) > len(self._drafts[current].variables) and all(
            frozenset(pair) in links for pair in combinations(family[:-1], 2)
        )


def _n_effects(draft: Draft) -> int:
    *parents, child = draft.counts.shape
    return (sum(parents) - len(parents)) * (child - 1)


def _uniform_fit(draft: Draft) -> float:
    shape = np.compress(draft.is_new, draft.counts.shape)
    return -float(draft.counts.sum()) * sum(map(log, shape))
