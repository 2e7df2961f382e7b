"""The cover under construction, as a directed graph that obeys the user's limits."""

from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...rows import Variables
from ...tables import MAX_TABLE_CELLS
from ..settings import Settings, partners_of


class Graph:
    """Each variable's parents: the earlier variables in the marginal that brings it in.

    Parents are kept in the order in which they were added, which smoothing takes as
    their order of importance. The first `n_required` of them are never removed.
    """

    def __init__(self, sizes: Sequence[int], settings: Settings) -> None:
        self._sizes = tuple(sizes)
        self.sizes = np.array(sizes)
        # A constant is never a parent, as if it had too many states.
        self._sizes_as_parents = np.where(
            self.sizes > 1, self.sizes, MAX_TABLE_CELLS + 1
        )
        self.parents: list[Variables] = [() for _ in sizes]
        self.neighbours: list[set[int]] = [set() for _ in sizes]
        self.decomposable = settings.decomposable
        self._max_size = settings.max_marginal_size or len(sizes)
        self._forbidden = partners_of(settings.forbidden)
        self._link_required(settings)
        self.n_required = [len(parents) for parents in self.parents]

    def __len__(self) -> int:
        return len(self.parents)

    def family(self, child: int) -> Variables:
        """Return a variable's parents, followed by the variable."""
        return (*self.parents[child], child)

    def n_cells(self, variables: Iterable[int]) -> int:
        """Return the size of the variables' table."""
        return prod(map(self._sizes.__getitem__, variables))

    def set_family(self, family: Variables) -> None:
        """Make the others the parents of the last variable."""
        child = family[-1]
        before, after = set(self.parents[child]), set(family[:-1])
        for parent in before - after:
            if child not in self.parents[parent]:
                self.neighbours[parent].discard(child)
                self.neighbours[child].discard(parent)
        for parent in after - before:
            self.neighbours[parent].add(child)
            self.neighbours[child].add(parent)
        self.parents[child] = family[:-1]

    def admissible(
        self, families: Sequence[Variables], max_cells: ArrayLike
    ) -> NDArray[np.bool_]:
        """Mark who may join each family, whatever the rest of the graph."""
        n_cells = [
            self.n_cells(family)
            if len(family) < self._max_size and self._sizes[family[-1]] > 1
            else MAX_TABLE_CELLS + 1
            for family in families
        ]
        allowed = self._sizes_as_parents <= np.floor_divide(max_cells, n_cells)[:, None]
        if self._forbidden:
            families = [
                (*family, *(v for m in family for v in self._forbidden.get(m, ())))
                for family in families
            ]
        rows = np.arange(len(families)).repeat(list(map(len, families)))
        allowed[rows, list(chain.from_iterable(families))] = False
        return allowed

    def joinable(self, parents: Variables) -> set[int] | None:
        """Return the variables that keep the cover decomposable beside these parents.

        None means that any variable does.
        """
        if not (self.decomposable and parents):
            return None
        return set.intersection(*(self.neighbours[parent] for parent in parents))

    def may_join(
        self, children: Sequence[int], max_cells: ArrayLike = MAX_TABLE_CELLS
    ) -> NDArray[np.bool_]:
        """Mark the variables that may become parents of children now, cycles aside."""
        allowed = self.admissible(list(map(self.family, children)), max_cells)
        for row, child in zip(allowed, children, strict=True):
            if (joinable := self.joinable(self.parents[child])) is not None:
                row &= np.bincount(list(joinable), minlength=len(self)) > 0
        return allowed

    def can_unlink(self, parent: int, child: int) -> bool:
        """Say whether a link is neither required nor what another marginal rests on."""
        if parent in self.parents[child][: self.n_required[child]]:
            return False
        return not self.decomposable or not any(
            parent in self.parents[other] and child in self.parents[other]
            for other in self.neighbours[child]
        )

    def order(self) -> list[int]:
        """Return the variables with parents before their children."""
        # Several times faster than graphlib, and this runs in every round.
        waiting = [len(parents) for parents in self.parents]
        children: list[list[int]] = [[] for _ in waiting]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(child)
        order = [variable for variable, n in enumerate(waiting) if not n]
        for variable in order:
            for child in children[variable]:
                waiting[child] -= 1
                if not waiting[child]:
                    order.append(child)
        return order

    def _link_required(self, settings: Settings) -> None:
        """Orient the required pairs by peeling off the least connected variable."""
        partners = partners_of(settings.required)
        while partners:
            families = [(*sorted(partners[v]), v) for v in sorted(partners)]
            # The target goes last, so that it has no parents.
            families.sort(key=lambda f: (f[-1] == settings.target, len(f)))
            if len(families) > 1 and families[-1][-1] == settings.target:
                families.pop()
            family = next(filter(self._is_possible, families), None)
            if family is None:
                raise ValueError(
                    f"The required pairs put {settings.named(families[0])} into one "
                    "marginal, which max_marginal_size, forbidden or the limit of "
                    f"{MAX_TABLE_CELLS:,} cells rules out."
                )
            self.set_family(family)
            parents = partners.pop(family[-1])
            for parent in parents:
                partners[parent].discard(family[-1])
                if self.decomposable:
                    partners[parent] |= parents - {parent}

    def _is_possible(self, family: Variables) -> bool:
        return (
            len(family) <= self._max_size
            and self.n_cells(family) <= MAX_TABLE_CELLS
            and not any(
                b in self._forbidden.get(a, ()) for a, b in combinations(family, 2)
            )
        )
