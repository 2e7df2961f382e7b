"""The distribution that tables, steps and terms give together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._typing import Floats
from ..domain import Domain
from .contrasts import Contrasts
from .design import Inputs
from .stored import NO_CONTRAST, Factor, Steps, Terms
from .sums import BLOCK_ROWS, TermSums

# Outputs that share a matrix, so that a wide and sparse model has no large one.
_STAGE_OUTPUTS = 2**9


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
    log_tables : list of ndarray
        An axis for the steps of each parent, and one for the child's. They are not
        normalised where the child has terms.
    step_of : list of ndarray
        The step that tables see in each state of each variable.
    log_shares : dict of int to ndarray
        Each state's share of its step, for the variables that have steps.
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
        self.log_shares = {v: np.log(found.shares) for v, found in steps.items()}
        self.step_of = [
            steps[v].step_of if v in steps else np.arange(size)
            for v, size in enumerate(domain.sizes)
        ]
        self.order: list[int] = []
        self.table_parents: list[tuple[int, ...]] = [()] * len(domain)
        self.log_tables: list[Floats] = [np.zeros(0)] * len(domain)
        with np.errstate(divide="ignore"):
            for (*parents, child), probabilities, shares in links:
                logs = np.log(probabilities)
                if terms := self.terms.get(child):
                    logs += terms.scale * terms.unit * (logs - np.log(shares))
                self.order.append(child)
                self.table_parents[child], self.log_tables[child] = tuple(parents), logs
        self._sums: dict[tuple[tuple[int, ...], bool], TermSums] = {}
        self._term_layouts: dict[int, tuple[Inputs, csr_array]] = {}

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
        return self.contrasts.scopes(self.terms[child].inputs)

    @cached_property
    def parents(self) -> list[tuple[int, ...]]:
        """All that each variable is conditioned on, its table's parents first."""
        parents = list(self.table_parents)
        for child, terms in self.terms.items():
            variables = np.unique(self.contrasts.variables(terms.inputs))
            found = *parents[child], *variables[variables >= 0].tolist()
            parents[child] = tuple(dict.fromkeys(found))
        return parents

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """Return variables and all that they are conditioned on, however remotely."""
        found: set[int] = set()
        new = set(variables)
        while new:
            found |= new
            new = set().union(*map(self.parents.__getitem__, new)) - found
        return found

    @cached_property
    def outputs(self) -> dict[int, Floats]:
        """What a coefficient of 1 adds to each state, as (n_states, n_outputs)."""
        starts, values = self.contrasts.starts, self.contrasts.values
        return {
            child: values(child, starts[child] + terms.outputs).T * terms.unit
            for child, terms in self.terms.items()
        }

    @cached_property
    def _stages(self) -> list[tuple[int, ...]]:
        widths = [
            len(self.terms[v].outputs) if v in self.terms else 0 for v in self.order
        ]
        stage_of = dict(
            zip(self.order, np.cumsum(widths) // _STAGE_OUTPUTS, strict=True)
        )
        return [tuple(run) for _, run in groupby(self.order, stage_of.get)]

    def contexts(self, child: int, states: Any, shape: Any) -> NDArray[Any]:
        """Return rows of a child's table, given an array of states for each parent."""
        table = self.log_tables[child]
        # Narrow numbers multiply several times faster.
        context = np.zeros(shape, np.min_scalar_type(-table.size - 1))
        for parent, size in zip(self.table_parents[child], table.shape, strict=False):
            context *= size
            context += self.steps(parent, states[parent])
        return context

    def steps(self, variable: int, states: NDArray[Any]) -> NDArray[Any]:
        """Return the steps that some of a variable's states lie in."""
        is_stepped = variable in self.log_shares
        return self.step_of[variable].take(states) if is_stepped else states

    def step_table(self, variable: int) -> Floats:
        """Return the log-probability of each state in each step, steps first."""
        step_of = self.step_of[variable]
        is_within = step_of == np.arange(step_of[-1] + 1)[:, None]
        return np.where(is_within, self.log_shares[variable], -np.inf)

    def table_logits(self, child: int, states: NDArray[Any]) -> Floats:
        """Return the table's part of a child's logits, with its states first."""
        table = self.log_tables[child]
        by_step = table.reshape(-1, table.shape[-1]).T
        logits = by_step.take(self.contexts(child, states, states.shape[1]), axis=1)
        if child in self.log_shares:
            logits = logits[self.step_of[child]]
            logits += self.log_shares[child][:, None]
        return logits

    def walk(
        self, states: NDArray[Any], child: int | None = None, *, drawn: bool = False
    ) -> Iterator[tuple[int, Floats | None]]:
        """Yield every variable in order, or one, with the sums of its terms' outputs.

        `states` has shape (n_variables, n_rows). If they are `drawn`, a variable's own
        are not read until it has been yielded.
        """
        for stage in self._stages if child is None else [(child,)]:
            if (stage, drawn) not in self._sums:
                self._sums[stage, drawn] = TermSums.of(
                    [self.terms[v] for v in stage if v in self.terms],
                    self.contrasts,
                    np.argsort(self.order) if drawn else None,
                )
            products, outputs, n_outputs = self._sums[stage, drawn]
            sums = np.zeros((n_outputs, states.shape[1]))
            for v in stage:
                if v in products:
                    products[v].add_to(sums, states)
                yield v, sums[outputs[v]] if v in outputs else None

    def logits(self, child: int, states: NDArray[Any], sums: Floats | None) -> Floats:
        """Return (states x rows) logits, none above 0, given what `walk` yielded."""
        logits = self.table_logits(child, states)
        if sums is not None:
            logits += np.dot(self.outputs[child], sums)
            logits -= logits.max(axis=0)
        return logits

    def log_chances(
        self, child: int, states: NDArray[Any], sums: Floats | None
    ) -> Floats:
        """Return the log-probabilities of a child's own states, given its parents'."""
        own = states[child]
        if sums is not None:
            logits = self.logits(child, states, sums)
            found = logits[own, np.arange(len(own))]
            return found - np.log(np.exp(logits, out=logits).sum(axis=0))
        table = self.log_tables[child]
        cells = self.contexts(child, states, len(own)) * table.shape[-1]
        cells += self.steps(child, own)
        if child in self.log_shares:
            return table.take(cells) + self.log_shares[child].take(own)
        return table.take(cells)

    def log_conditional(self, codes: NDArray[Any], child: int) -> Floats:
        """Return (rows x states) log-probabilities, where the parents are known."""
        result = np.empty((self.domain.sizes[child], len(codes)))
        for rows, states in _blocks(codes):
            for _, sums in self.walk(states, child):
                logits = self.logits(child, states, sums)
                result[:, rows] = logits - np.log(np.exp(logits).sum(axis=0))
        return result.T

    def log_probabilities(self, codes: NDArray[Any]) -> Floats:
        """Return (variables x rows) log-probabilities of the cells of complete rows."""
        result = np.empty((len(self.order), len(codes)))
        for rows, states in _blocks(codes):
            for child, sums in self.walk(states):
                result[child, rows] = self.log_chances(child, states, sums)
        return result

    def log_probability(self, codes: NDArray[Any]) -> Floats:
        """Return the log-probability of complete rows."""
        result = np.zeros(len(codes))
        for rows, states in _blocks(codes):
            for child, sums in self.walk(states):
                result[rows] += self.log_chances(child, states, sums)
        return result

    def term_shares(self, child: int, states: NDArray[Any]) -> Floats:
        """Return what each of a child's terms adds to its state, as (terms x rows).

        That is beyond what the term adds on average over the child's conditional.
        """
        terms, outputs = self.terms[child], self.outputs[child]
        chances = np.exp(self.log_conditional(states.T, child))
        centred = outputs[states[child]] - chances @ outputs
        if child not in self._term_layouts:
            inputs = Inputs(self.contrasts, terms.inputs)
            scopes, term_of = self.scopes(child)
            places = term_of[inputs.order], np.arange(len(term_of))
            by_term = csr_array(
                (np.ones(len(term_of)), places), (len(scopes), len(term_of))
            )
            self._term_layouts[child] = inputs, by_term
        inputs, by_term = self._term_layouts[child]
        values = inputs.design(states.T).listed()
        values *= terms.coefficients[inputs.order] @ centred.T
        return by_term @ values

    def constant_effects(self, child: int) -> Floats:
        """Return what a child's terms add to its logits in every row."""
        terms = self.terms[child]
        is_constant = terms.inputs[:, 0] == NO_CONTRAST
        return self.outputs[child] @ terms.coefficients[is_constant].sum(axis=0)

    def pair_effects(self, parent: int, children: Iterable[int]) -> dict[int, Floats]:
        """Return what inputs of a parent alone add to the logits of some children.

        Each child that has such inputs gets a table of its states by the parent's.
        """
        first, stop = self.contrasts.starts[parent : parent + 2]
        found = {}
        for child in filter(self.terms.__contains__, children):
            numbers, others = self.terms[child].inputs.T[:2]
            is_own = (first <= numbers) & (numbers < stop) & (others == NO_CONTRAST)
            if is_own.any():
                found[child] = numbers[is_own], self.terms[child].coefficients[is_own]
        used = np.unique(np.concatenate([[first], *(n for n, _ in found.values())]))
        values = self.contrasts.values(parent, used)
        return {
            child: self.outputs[child]
            @ (weights.T @ values[used.searchsorted(numbers)])
            for child, (numbers, weights) in found.items()
        }

    @property
    def tables(self) -> list[tuple[tuple[int, ...], Floats]]:
        """The `log_tables`, each with its variables."""
        found = enumerate(zip(self.table_parents, self.log_tables, strict=True))
        return [((*parents, child), logs) for child, (parents, logs) in found]

    def n_cells(self, child: int, known: Mapping[int, int] = {}) -> int:
        """Return the size of the table that `listed` would make."""
        sizes = self.domain.sizes
        return sizes[child] * prod(
            sizes[v] for v in self.parents[child] if v not in known
        )

    def listed(
        self, child: int, known: Mapping[int, int] = {}
    ) -> tuple[tuple[int, ...], Floats]:
        """Return a conditional as one table of logarithms, with the child last.

        Parents whose states are `known` get no axis.
        """
        parents = [v for v in self.parents[child] if v not in known]
        shape = [self.domain.sizes[v] for v in parents]
        logs = np.empty((prod(shape), self.domain.sizes[child]))
        codes = np.zeros((min(len(logs), BLOCK_ROWS), len(self.domain)), np.int16, "F")
        codes[:, list(known)] = list(known.values())
        for start in range(0, len(logs), BLOCK_ROWS):
            cells = np.arange(start, min(start + BLOCK_ROWS, len(logs)))
            block = codes[: len(cells)]
            for parent, size in zip(parents[::-1], shape[::-1], strict=True):
                cells, block[:, parent] = np.divmod(cells, size)
            logs[start : start + BLOCK_ROWS] = self.log_conditional(block, child)
        return (*parents, child), logs.reshape(*shape, -1)


def _blocks(codes: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    for start in range(0, len(codes), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        yield rows, codes[rows].T
