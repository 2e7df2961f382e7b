"""Spend a binding budget where it buys the most.

A model is one option from each of some slots. Starting from the cheapest of each, the
upgrade with the most expected likelihood per bit is bought until none fits.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import Numbers
from ..coding import header_bits, largest_base, stored_bits
from ..factors import Factor, Terms
from ..rows import Variables
from ..tables import Marginal
from .budget import Budget, Step


class Option(NamedTuple):
    """One way to fill a slot.

    Attributes
    ----------
    factors : tuple of Factor
        What is stored, which may be nothing.
    fit : float
        The log-likelihood expected of as many new rows. Only differences count.
    variables : tuple of int
        What the history names. A step that keeps them is a "refine", others an "add".
    gives, needs : frozenset
        An option is bought only once all that it needs is given, and never gives
        less than the one that it replaces.
    """

    factors: tuple[Factor, ...]
    fit: float
    variables: Variables
    gives: frozenset[object] = frozenset()
    needs: frozenset[object] = frozenset()

    @property
    def has_terms(self) -> bool:
        """Whether this stores terms."""
        return any(isinstance(factor, Terms) for factor in self.factors)


NOTHING = Option((), 0.0, ())


class Slot(NamedTuple):
    """The options for one part of a model, and what a nat of their fit counts for."""

    options: Sequence[Option]
    worth: float = 1.0


class Allocation(NamedTuple):
    """The factors bought in the order of their slots, and the steps that did so.

    `parts` holds each option that was bought, with what it adds to the `fit`.
    """

    factors: list[Factor]
    history: list[Step]
    fit: float
    parts: list[tuple[Option, float]]


def base_ladder(full_base: int) -> list[int]:
    """Return the bases worth trying: 1, 2, 3, 4, 6, 8, 12 and so on to the full one."""
    rungs = {m << shift for m in (2, 3) for shift in range(full_base.bit_length())}
    return sorted({1, full_base} | {rung for rung in rungs if rung < full_base})


def allocate(slots: Sequence[Slot], budget: Budget) -> Allocation | None:
    """Return the best model below the budget, or None if the cheapest is too dear."""
    market = _Market(slots, budget)
    # A lower ceiling on the bases shortens the header and every factor.
    bases = np.unique(market.bases.clip(1)).tolist()
    ceilings = sorted({bases[0], *bases[::-2]}, reverse=True)
    found = filter(None, map(market.buy, ceilings))
    return max(found, key=lambda allocation: allocation.fit, default=None)


class _Market:
    """The options of all slots in one list, with what no ceiling changes."""

    def __init__(self, slots: Sequence[Slot], budget: Budget) -> None:
        self._budget = budget
        self._worth = np.array([slot.worth for slot in slots])
        self._options = options = [o for slot in slots for o in slot.options]
        bounds = np.cumsum([0, *(len(slot.options) for slot in slots)])
        self._slots = [np.arange(*bound) for bound in pairwise(bounds)]
        self._fits = np.array([option.fit for option in options])
        self.bases = np.array([largest_base(option.factors) for option in options])
        self._top_bits = self._prices(
            np.arange(len(options)), self.bases.max(initial=1)
        )
        self._is_needy = np.array([bool(option.needs) for option in options])
        # The header states the number of marginals.
        self._n_listed = [
            sum(isinstance(factor, Marginal) for factor in option.factors)
            for option in options
        ]

    def _worth_offering(self, slot: Numbers, ceiling: int) -> Numbers:
        """Leave out what costs more than a better option, unless the ceiling helps."""
        slot = slot[self.bases[slot] <= ceiling]
        slot = slot[np.argsort(self._top_bits[slot], kind="stable")]
        sure = np.where(self._is_needy[slot], -np.inf, self._fits[slot])
        is_best = self._fits[slot] >= np.maximum.accumulate(sure)
        return slot[is_best | (self.bases[slot] == ceiling)]

    def _prices(self, offered: Numbers, ceiling: int) -> NDArray[np.int64]:
        owners = [at for at in offered for _ in self._options[at].factors]
        factors = [f for at in offered for f in self._options[at].factors]
        bits = np.zeros(len(self._options), np.int64)
        np.add.at(bits, owners, stored_bits(factors, self._budget.sizes, ceiling))
        return bits

    def buy(self, ceiling: int) -> Allocation | None:
        """Fill the slots with options whose bases do not pass a ceiling."""
        budget, options, fits = self._budget, self._options, self._fits
        left = [self._worth_offering(slot, ceiling) for slot in self._slots]
        starts = [row[~self._is_needy[row]].tolist() for row in left]
        if not all(starts):
            return None
        bits = self._prices(np.concatenate(left), ceiling)
        held = [min(row, key=lambda at: (bits[at], -fits[at])) for row in starts]
        spent, n_listed = int(bits[held].sum()), sum(self._n_listed[at] for at in held)
        if spent + header_bits(n_listed, budget.sizes, ceiling) >= budget.limit:
            return None

        queue: list[tuple[float, int, int]] = []

        def offer(slot: int) -> None:
            gains = fits[left[slot]] - fits[held[slot]]
            if (gains > 0).any():
                # A gain for no further bits comes before any other.
                rates = gains / np.maximum(bits[left[slot]] - bits[held[slot]], 0.1)
                best = int(left[slot][rates.argmax()])
                heappush(queue, (-rates.max() * self._worth[slot], slot, best))

        for slot in range(len(held)):
            offer(slot)
        given = set().union(*(options[at].gives for at in held))
        history, refused = [], set()
        while queue:
            _, slot, at = heappop(queue)
            old, new = options[was := held[slot]], options[at]
            if not (new.needs <= given and new.gives >= old.gives):
                left[slot] = left[slot][left[slot] != at]
                offer(slot)
                continue
            after = spent + int(bits[at] - bits[was])
            n_after = n_listed + self._n_listed[at] - self._n_listed[was]
            move = "terms" if new.has_terms else "add"
            step = budget.step(
                "refine" if move == "add" and new.variables == old.variables else move,
                new.variables,
                new.fit - old.fit,
                after + header_bits(n_after, budget.sizes, ceiling),
            )
            if step.accepted or slot not in refused:
                history.append(step)
            if step.accepted:
                held[slot], spent, n_listed = at, after, n_after
                given |= new.gives
            else:
                refused.add(slot)
                room = budget.limit - (step.bits - bits[at])
                left[slot] = left[slot][bits[left[slot]] < room]
            offer(slot)

        factors = [factor for at in held for factor in options[at].factors]
        # If no base reaches the ceiling, the prices were not quite the real ones.
        if budget.bits(factors) >= budget.limit:
            return None
        added = fits[held] * self._worth
        parts = [(options[at], fit) for at, fit in zip(held, added, strict=True)]
        return Allocation(factors, history, float(added.sum()), parts)
