"""Conditions on a sequence of tables: a defined composition, a decomposable cover."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from ..domain import Domain, Variable
from ..inference.arrays import Mask
from ..inference.conditionals import Table, with_new_axes
from ..inference.queries import Queries


def first_marked(variables: Iterable[Variable], cells: Mask) -> dict[str, Hashable]:
    """Return the labels of the first cell that is marked."""
    cell = zip(variables, np.argwhere(cells)[0], strict=True)
    return {variable.name: variable.states[state] for variable, state in cell}


def check_defined(tables: Sequence[Table], domain: Domain, queries: Queries) -> None:
    """Refuse a table that forbids what the tables before it allow."""
    for position, ((variables, table), new) in enumerate(with_new_axes(tables)):
        shared = [v for axis, v in enumerate(variables) if axis not in new]
        if not (forbidden := table.sum(axis=new) == 0).any():
            continue
        if (
            clashes := forbidden
            & (queries.log_joint(shared, domain.condition({})) > -np.inf)
        ).any():
            states = first_marked((domain[v] for v in shared), clashes)
            raise ValueError(
                f"The composition is undefined: distribution {position} gives "
                f"probability 0 to {states}, which those before it allow."
            )


def has_running_intersection(cover: Iterable[Sequence[Hashable]]) -> bool:
    """Say whether each set meets those before it within a single one of them."""
    holders: dict[Hashable, set[int]] = {}
    for position, variables in enumerate(cover):
        earlier = [holders[v] for v in variables if v in holders]
        if len(earlier) > 1 and not set.intersection(*earlier):
            return False
        for variable in variables:
            holders.setdefault(variable, set()).add(position)
    return True
