"""The distribution that tables, steps and terms give together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..domain import Domain
from .contrasts import Contrasts, Floats
from .design import Inputs
from .stored import MAX_DEGREE, Factor, Steps, Terms

# Entries in one (inputs x rows) work array, which should stay in the cache.
_BLOCK_ENTRIES = 2**19


class Refined(NamedTuple):
    """A variable's terms, laid out against the inputs of all variables."""

    rows: slice  # its outputs among those of all variables
    outputs: Floats  # (n_states, n_outputs)


class Network:
    """One conditional for each variable, given the variables before it.

    Parameters
    ----------
    links : iterable of (variables, probabilities, shares)
        Each table's conditional in the order of composition, with the child last and
        in steps, and the child's shares in that table.
    factors : iterable of Factor
    domain : Domain

    Attributes
    ----------
    order : list of int
    table_parents : list of tuple of int
    step_of : list of ndarray
        The step that tables see in each state of each variable.
    log_tables : list of ndarray
        An axis for the steps of each parent, and one for the child's states. They
        are not normalised where the child has terms.
    terms : dict of int to Terms
    """

    def __init__(
        self,
        links: Iterable[tuple[Sequence[int], Floats, Floats]],
        factors: Iterable[Factor],
        domain: Domain,
    ) -> None:
        factors = list(factors)
        self.domain = domain
        self.terms = {f.child: f for f in factors if isinstance(f, Terms)}
        steps = {f.variable: f for f in factors if isinstance(f, Steps)}
        self.step_of = [
            steps[v].step_of if v in steps else np.arange(size)
            for v, size in enumerate(domain.sizes)
        ]
        self.order: list[int] = []
        self.table_parents: list[tuple[int, ...]] = [()] * len(domain)
        self.log_tables: list[Floats] = [np.zeros(0)] * len(domain)
        for (*parents, child), probabilities, shares in links:
            logs = np.log(probabilities)
            if terms := self.terms.get(child):
                logs += terms.scale * terms.unit * (logs - np.log(shares))
            if child in steps:
                logs = logs[..., self.step_of[child]] + np.log(steps[child].shares)
            self.order.append(child)
            self.table_parents[child], self.log_tables[child] = tuple(parents), logs

    @cached_property
    def contrasts(self) -> Contrasts:
        """The contrasts that the terms' numbers refer to."""
        return Contrasts(self.domain)

    def check_terms(self) -> None:
        """Refuse terms that are not over their child and variables before it."""
        rank = np.append(np.argsort(self.order), -1)
        for child, terms in self.terms.items():
            n_outputs = self.contrasts.starts[child + 1] - self.contrasts.starts[child]
            if (
                terms.inputs.max(initial=0) >= len(self.contrasts)
                or terms.outputs.max(initial=0) >= n_outputs
                or (rank[self.contrasts.variables(terms.inputs)] >= rank[child]).any()
            ):
                raise ValueError(
                    f"The terms of {self.domain.names[child]!r} are not made of its "
                    "own contrasts and those of earlier variables."
                )

    def scopes(self, child: int) -> tuple[list[tuple[int, ...]], NDArray[np.intp]]:
        """Return the earlier variables of each of a child's terms, and each input's."""
        variables = self.contrasts.variables(self.terms[child].inputs).tolist()
        places: dict[tuple[int, ...], int] = {}
        term_of = [
            places.setdefault(
                tuple(dict.fromkeys(v for v in row if v >= 0)), len(places)
            )
            for row in variables
        ]
        return list(places), np.array(term_of, np.intp)

    def parents(self, child: int) -> tuple[int, ...]:
        """Return all that a variable is conditioned on, its table's parents first."""
        found = list(self.table_parents[child])
        if child in self.terms:
            variables = np.unique(self.contrasts.variables(self.terms[child].inputs))
            found += variables[variables >= 0].tolist()
        return tuple(dict.fromkeys(found))

    def _lay_out(
        self, children: Sequence[int]
    ) -> tuple[Inputs, Floats, dict[int, Refined]]:
        """Return the inputs of some children, the weights on them, and the outputs."""
        blocks = [self.terms[child] for child in children if child in self.terms]
        listed = [np.zeros((0, MAX_DEGREE), np.int64), *(t.inputs for t in blocks)]
        products, places = np.unique(np.vstack(listed), axis=0, return_inverse=True)
        inputs = Inputs(self.contrasts, products)
        places = np.argsort(inputs.order)[places.ravel()]
        weights = np.zeros((sum(len(t.outputs) for t in blocks), len(products)))
        refined, row, start = {}, 0, 0
        for terms in blocks:
            rows = slice(row, row := row + len(terms.outputs))
            columns = places[start : (start := start + len(terms.inputs))]
            np.add.at(weights[rows].T, columns, terms.coefficients)
            numbers = self.contrasts.starts[terms.child] + terms.outputs
            outputs = self.contrasts.values(terms.child, numbers).T * terms.unit
            refined[terms.child] = Refined(rows, outputs)
        return inputs, weights, refined

    @cached_property
    def _layouts(self) -> dict[tuple[int, ...], Any]:
        return {}

    def _log_conditionals(
        self, codes: NDArray[Any], children: tuple[int, ...]
    ) -> Iterable[tuple[slice, int, Floats]]:
        """Yield rows, a child, and the (states x rows) logarithms of its chances."""
        if children not in self._layouts:
            self._layouts[children] = self._lay_out(children)
        inputs, weights, refined = self._layouts[children]
        step = max(2048, _BLOCK_ENTRIES // max(1, inputs.n_dense))
        for start in range(0, len(codes), step):
            rows = slice(start, start + step)
            block = codes[rows]
            sums = inputs.design(block).forward(weights)
            for child in children:
                table = self.log_tables[child]
                context = np.zeros(len(block), np.intp)
                for parent, size in zip(
                    self.table_parents[child], table.shape, strict=False
                ):
                    context = context * size + self.step_of[parent][block[:, parent]]
                logs = table.reshape(-1, table.shape[-1]).T.take(context, axis=1)
                if child in refined:
                    logs += refined[child].outputs @ sums[refined[child].rows]
                    logs -= logs.max(axis=0)
                    logs -= np.log(np.exp(logs).sum(axis=0))
                yield rows, child, logs

    def log_conditional(self, codes: NDArray[Any], child: int) -> Floats:
        """Return (rows x states) log-probabilities, where the parents are known."""
        result = np.empty((len(codes), self.domain.sizes[child]))
        for rows, _, logs in self._log_conditionals(codes, (child,)):
            result[rows] = logs.T
        return result

    def log_probabilities(self, codes: NDArray[Any]) -> Floats:
        """Return (variables x rows) log-probabilities of the cells of complete rows."""
        result = np.empty((len(self.order), len(codes)))
        for rows, child, logs in self._log_conditionals(codes, tuple(self.order)):
            result[child, rows] = logs[codes[rows, child], np.arange(logs.shape[1])]
        return result

    def listed(self, child: int) -> tuple[tuple[int, ...], Floats]:
        """Return a conditional as one table of logarithms, with the child last."""
        parents = self.parents(child)
        shape = [self.domain.sizes[v] for v in parents]
        grid = np.indices(shape, np.int16).reshape(
            len(shape), np.prod(shape, dtype=int)
        )
        codes = np.zeros((grid.shape[1], len(self.domain)), np.int16, order="F")
        codes[:, list(parents)] = grid.T
        return (*parents, child), self.log_conditional(codes, child).reshape(*shape, -1)
