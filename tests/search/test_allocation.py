"""The allocator, on factors of any kind."""

from itertools import product

import numpy as np
import pytest

from sklearn_compmodel.factors import NO_CONTRAST, Terms
from sklearn_compmodel.search import Settings
from sklearn_compmodel.search.allocation import NOTHING, Option, Slot, allocate
from sklearn_compmodel.search.budget import Budget
from sklearn_compmodel.tables import Marginal


def budget_of(bits):
    return Budget(Settings(("a", "b", "c")), (2, 2, 2), bits)


def table(variable):
    return Option((Marginal((variable,), np.array([40, 24])),), 0.0, (variable,))


def link(child, fit, **rules):
    inputs = np.array([[0] + [NO_CONTRAST] * 3])
    terms = Terms.of(child, 64, 0, inputs, np.array([0]), np.array([[3.0]]))
    return Option((terms,), fit, (0, child), **rules)


TABLES = [Slot([table(variable)]) for variable in range(3)]


def bought(slots, bits):
    factors = allocate([*TABLES, *slots], budget_of(bits)).factors
    return [factor.child for factor in factors[3:]]


@pytest.mark.parametrize("bits", range(40, 160, 7))
def test_the_best_choice_that_fits_is_bought(bits):
    slots = [*TABLES, Slot([NOTHING, link(1, 5.0)]), Slot([NOTHING, link(2, 9.0)])]
    budget = budget_of(bits)
    fits = [
        sum(option.fit for option in choice)
        for choice in product(*(slot.options for slot in slots))
        if budget.bits([f for option in choice for f in option.factors]) < bits
    ]
    found = allocate(slots, budget)
    assert (found and found.fit) == max(fits, default=None)
    if found and found.fit:
        last = [step for step in found.history if step.accepted][-1]
        assert last.bits == budget.bits(found.factors)


def test_worth_decides_who_is_served_first():
    one = [f for slot in TABLES for f in slot.options[0].factors] + [
        *link(2, 0).factors
    ]
    slots = [Slot([NOTHING, link(1, 5.0)]), Slot([NOTHING, link(2, 9.0)], worth=0.1)]
    assert bought(slots, budget_of(0).bits(one) + 3) == [1]


def test_an_option_waits_for_what_it_needs():
    needy = Slot([NOTHING, link(2, 1.0, needs=frozenset("x"))])
    giver = Slot([NOTHING, link(1, 5.0, gives=frozenset("x"))])
    assert bought([needy], 1000) == []
    assert bought([giver, needy], 1000) == [1, 2]
