"""Store a plan and its terms whole if they fit, and else as much of them as does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import fsum
from typing import NamedTuple

import numpy as np

from ..coding import largest_base, stored_bits
from ..exceptions import UnacceptableModelError
from ..factors import Factor, Steps, Terms
from ..rows import Counts
from ..tables import Marginal, round_to_base
from .allocation import NOTHING, Allocation, Option, Slot, allocate
from .budget import Budget, Step
from .refining import Refiner
from .steps import StepOffer
from .storing import TableOffer
from .structure import Plan
from .terms.solution import Solution

# With a target, bits go first to what holds it.
_WORTH_WITHOUT_TARGET = 0.001
# Terms that keep this share of their gain leave little to win from cheaper tables.
_KEPT_GAIN = 0.9
# In a few hundred bits, a target is best served by many coefficients of a bit or two.
_COARSE_BASES = 2, 4, 8, 16, 32


class Learned(NamedTuple):
    """A model's factors, with the record of how they were found.

    `shortfall` is a warning for the user, if the budget has cost the model its point.
    """

    factors: tuple[Factor, ...]
    history: tuple[Step, ...]
    data_bits: int
    shortfall: str | None = None

    @property
    def marginals(self) -> tuple[Marginal, ...]:
        """The tables among the factors."""
        return tuple(f for f in self.factors if isinstance(f, Marginal))

    @property
    def stop_reason(self) -> str:
        """Whether the budget rejected a step."""
        return "converged" if all(step.accepted for step in self.history) else "budget"


class Spender:
    """Turns a plan into stored factors below the budget."""

    def __init__(self, plan: Plan, steps: StepOffer, budget: Budget) -> None:
        self._plan, self._steps, self._budget = plan, steps, budget
        self._settings = budget.settings
        self._tables = TableOffer(plan, budget)
        self._base = self._tables.full_base
        self._may_lower = budget.settings.base is None

    def spend(self, refiner: Refiner | None) -> Learned:
        """Fit terms to the whole tables, if there is a refiner, and store them all."""
        steps = self._steps.whole(self._base)
        tables, smoothed = self._tables.whole()
        solutions = refiner.fit(smoothed, steps) if refiner else []
        rounded = [(s.rounded(self._base), s.gain) for s in solutions]
        gains = {terms: gain for terms, gain in rounded if terms.has_inputs}
        if not gains:  # Merging moves variables ahead of those that terms would need.
            solutions = []
            tables = self._tables.merged() or tables
        whole: tuple[Factor, ...] = (*steps.values(), *tables, *gains)
        is_merged = len(tables) < len(self._plan.counts.scopes)
        bits = self._budget.bits(whole)
        last = self._budget.step("merge" if is_merged else "complete", (), 0.0, bits)
        if last.accepted:
            history = self._history(last, gains, largest_base(whole))
            return Learned(whole, history, self._budget.data_bits)

        found = self._make_room([*steps.values(), *tables], solutions)
        is_roomy = found is not None
        found = found or self._allocate(solutions, refiner)
        if all(step.accepted for step in found.history):
            found.history.append(last._replace(move="complete"))
        shortfall = None if is_roomy else self._shortfall(whole, solutions, found)
        # The order of the stream.
        kinds = Steps, Marginal, Terms
        factors = sorted(found.factors, key=lambda factor: kinds.index(type(factor)))
        return Learned(
            tuple(factors), tuple(found.history), self._budget.data_bits, shortfall
        )

    def _history(
        self, last: Step, gains: dict[Terms, float], base: int
    ) -> tuple[Step, ...]:
        """Tell how a model that fits was found. Some steps may fit only as a whole."""
        planned, budget = self._plan.steps, self._budget
        prices = stored_bits(list(gains), budget.sizes, base)
        last = last._replace(bits=last.bits - int(prices.sum()))
        kept = list(
            takewhile(lambda s: s.bits < last.budget or not s.accepted, planned)
        )
        if last.move == "merge" or len(kept) < len(planned):
            kept.append(last._replace(gain=fsum(s.gain for s in planned[len(kept) :])))
        for (terms, gain), bits in zip(gains.items(), prices.cumsum(), strict=True):
            kept.append(budget.step("terms", (terms.child,), gain, last.bits + bits))
        return tuple(kept)

    def _buy(self, slots: Sequence[Slot]) -> Allocation | None:
        if (target := self._settings.target) is not None:
            slots = [
                slot
                if any(target in option.variables for option in slot.options)
                else slot._replace(worth=_WORTH_WITHOUT_TARGET)
                for slot in slots
            ]
        return allocate(slots, self._budget)

    def _make_room(
        self, whole: list[Factor], solutions: Sequence[Solution]
    ) -> Allocation | None:
        """Keep the tables and the target whole, if coarser terms lose next to nothing.

        That is the usual case at the default budget, and it spares pricing every table
        at every base, which takes ten times as long as the rest of a fit.
        """
        others = [s for s in solutions if not self._is_aim(s)]
        whole = whole + [s.rounded(self._base) for s in solutions if self._is_aim(s)]
        if not others or self._budget.bits(whole) >= self._budget.limit:
            return None
        held = Slot([Option(tuple(whole), 0.0, ())])
        found = allocate([held, *map(self._slot, others)], self._budget)
        is_enough = found and found.fit > _KEPT_GAIN * fsum(s.gain for s in others)
        return found if is_enough else None

    def _allocate(
        self, solutions: Sequence[Solution], refiner: Refiner | None
    ) -> Allocation:
        """Weigh tables, steps and terms against each other by their gain per bit."""
        settings = self._settings
        slots = self._steps.slots(self._base, self._may_lower)
        aimed = [
            self._aim(s, refiner) for s in solutions if refiner and self._is_aim(s)
        ]
        others = [solution for solution in solutions if not self._is_aim(solution)]
        if refiner is None or settings.cover is not None:
            slots += [*self._tables.slots(), *map(self._slot, others)]
        else:
            slots += self._refined_tables(others, refiner)
        found = self._buy(slots + aimed)
        if settings.cover is not None or settings.for_tables().required:
            return found or self._refuse()
        if found is None or aimed:
            # Even the cheapest tables of the features may be too dear for the target.
            apart = self._independent(aimed)
            found = apart if found is None or apart.fit > found.fit else found
        return found

    def _is_aim(self, solution: Solution) -> bool:
        settings = self._settings
        return settings.has_target_last and solution.child == settings.target

    def _slot(self, solution: Solution) -> Slot:
        """Offer a child's terms in ever cheaper forms, or not at all."""
        forms = solution.options(self._base, self._may_lower)
        options = [Option((terms,), fit, (solution.child,)) for terms, fit, _ in forms]
        return Slot(options if solution.is_required else [NOTHING, *options])

    def _aim(self, solution: Solution, refiner: Refiner) -> Slot:
        """Offer the target's terms, and measure what each form keeps of their gain.

        They overlap too much for the estimate that serves the features.
        """
        options = list(self._slot(solution).options)
        for base in _COARSE_BASES if self._may_lower else ():
            forms = solution.options(min(base, self._base), may_lower=False)
            options += [Option((terms,), 0.0, (solution.child,)) for terms, *_ in forms]
        shares = round_to_base(self._plan.counts.tables[-1], self._base)
        table = Marginal((solution.child,), shares)
        fits = np.array([refiner.log_likelihood([table, *o.factors]) for o in options])
        fits -= refiner.log_likelihood([table])
        fits *= solution.gain / max(fits.max(), 1e-9)
        return Slot([o._replace(fit=fit) for o, fit in zip(options, fits, strict=True)])

    def _refined_tables(
        self, solutions: Sequence[Solution], refiner: Refiner
    ) -> list[Slot]:
        """Offer each table on its own, and with the terms that were fitted to it."""
        families, bare = self._plan.counts.scopes, self._tables.least(self._base)[1]
        steps = self._steps.whole(self._base)
        instead = refiner.fit_instead(bare, steps, families, solutions)
        slots = zip(families, self._tables.slots(), strict=True)
        offered = {family[-1]: slot.options for family, slot in slots}
        options = {child: list(tables) for child, tables in offered.items()}
        for scopes, fitted in ((families, solutions), (bare, instead)):
            scope_of = {scope[-1]: scope for scope in scopes}
            for solution in fitted:
                scope = scope_of[child := solution.child]
                tables = [o for o in offered[child] if o.variables == scope]
                options[child] += self._together(tables, solution)
        return list(map(Slot, options.values()))

    def _together(
        self, tables: Sequence[Option], solution: Solution
    ) -> Iterator[Option]:
        """Offer each form of some terms with their table, at the base that suits it."""
        fits = np.array([table.fit for table in tables])
        bits = stored_bits(
            [t.factors[0] for t in tables], self._budget.sizes, self._base
        )
        for terms, gain, price in solution.options(self._base, self._may_lower):
            table = tables[int(np.argmax(fits - price * bits))]
            yield Option((*table.factors, terms), table.fit + gain, table.variables)

    def _independent(self, aimed: Sequence[Slot]) -> Allocation:
        """Give up all links of tables, the user's base, and then whole variables."""
        counts = self._plan.counts
        tables = [
            table.reshape(-1, table.shape[-1]).sum(axis=0) for table in counts.tables
        ]
        alone = dict(zip((scope[-1:] for scope in counts.scopes), tables, strict=True))
        alone |= zip(self._steps.counts.scopes, self._steps.counts.tables, strict=True)
        plan = Plan(
            Counts(list(alone), list(alone.values()), counts.unit), [0] * len(alone)
        )
        offer = TableOffer(plan, self._budget)
        slots = offer.last_resorts(may_drop=True)
        kept = offer.last_resorts(may_drop=False)
        if aimed:
            kept = [*slots[:-1], kept[-1], *aimed]
        if (found := self._buy(kept)) is None and self._settings.required:
            self._refuse()
        return found or self._buy(slots) or Allocation([], [], 0.0, [])

    def _least_bits(self, base: int) -> int:
        return self._budget.bits(
            [*self._steps.whole(base).values(), *self._tables.least(base)[0]]
        )

    def _refuse(self) -> Allocation:
        base = 1 if self._may_lower else self._base
        what = "required pairs need" if self._settings.cover is None else "cover needs"
        raise UnacceptableModelError(
            f"The {what} {self._least_bits(base):,} bits at base {base:,}, but "
            f"{self._budget.rule}. Ask for smaller marginals, lower base or raise "
            "max_bits_ratio."
        )

    def _shortfall(
        self, whole: Sequence[Factor], solutions: Sequence[Solution], found: Allocation
    ) -> str | None:
        """Say so if the budget leaves no dependence, or little of the target's."""
        advice, budget = "Use more rows or raise max_bits_ratio.", self._budget
        bases = [f.base for f in found.factors if isinstance(f, Marginal)]
        n_tables = len(self._plan.counts.scopes)
        if _has_links(found.factors):
            for solution in filter(self._is_aim, solutions):
                kept = fsum(
                    option.fit
                    for option, _ in found.parts
                    if option.has_terms and option.variables == (solution.child,)
                )
                if kept < solution.gain / 2:
                    return (
                        f"The bit budget keeps only {kept / solution.gain:.0%} of what "
                        f"the features tell of the target: {budget.rule}. {advice}"
                    )
            return None
        is_lowered = len(bases) < n_tables or (
            not self._may_lower and min(bases) < self._base
        )
        # Constants are modelled exactly by nothing at all.
        if max(budget.sizes) == 1 or not (_has_links(whole) or is_lowered):
            return None
        outcome = ""
        if n_dropped := n_tables - len(bases):
            outcome = f" {n_dropped} of {n_tables} variables are left uniform."
        elif min(bases) < self._base:
            outcome = " Their precision is lowered."
        return (
            f"The bit budget admits no dependence between the variables: "
            f"{budget.rule}, and independent variables at base {self._base:,} take "
            f"{self._least_bits(self._base):,}.{outcome} {advice}"
        )


def _has_links(factors: Sequence[Factor]) -> bool:
    return any(
        isinstance(factor, Terms)
        or (isinstance(factor, Marginal) and len(factor.variables) > 1)
        for factor in factors
    )
