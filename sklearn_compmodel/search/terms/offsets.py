"""What the tables say of each row, which is where terms start from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix
from ...domain import Domain
from ...factors import MAX_DEGREE, NO_CONTRAST, Contrasts, Inputs, Steps
from ...rows.sample import Sample
from ..smoothing import Conditional
from .basis import Basis, BasisRow, Kind, list_contrasts
from .likelihood import Children
from .solution import Rule


class Offsets:
    """The variables in their order of composition, with their tables and contrasts.

    Parameters
    ----------
    tables : mapping
        The smoothed conditional of each family, whose child is last, in order.
    steps : mapping of int to Steps
    n_rows : float
        The rows that the tables were counted from.

    Attributes
    ----------
    inputs, outputs : Basis
        The contrasts that terms may use, in the order of their variables.
    rank : ndarray of shape (n_variables,)
        Each variable's place in the order.
    rules : dict
        What terms take as given of some children, beside their tables.
    """

    def __init__(
        self,
        domain: Domain,
        tables: Mapping[tuple[int, ...], Conditional],
        steps: Mapping[int, Steps],
        n_rows: float,
    ) -> None:
        self.contrasts = Contrasts(domain)
        self.parents = {family[-1]: family[:-1] for family in tables}
        self._tables = {family[-1]: table for family, table in tables.items()}
        self.steps = steps
        self.rules: dict[int, list[Rule]] = {}
        self._step_of = {v: steps[v].step_of for v in steps}
        self.rank = np.zeros(len(domain), np.intp)
        self.rank[list(self.parents)] = np.arange(len(tables))
        listed: list[BasisRow] = []
        for v in self.parents:
            rows = (self._shares(v) * n_rows).tolist()
            listed += list_contrasts(self.contrasts, v, domain[v], rows)
        self._use(Basis.of(listed))

    def _use(self, inputs: Basis) -> None:
        self.inputs, self.outputs = inputs, inputs[inputs.is_output > 0]
        self.n_outputs = np.bincount(self.outputs.variables, minlength=len(self.rank))
        self._firsts = self.rank[self.outputs.variables].searchsorted(self.rank)

    def keep_detail(self, variables: NDArray[np.intp]) -> None:
        """Take all other scales for smooth, and drop the contrasts of their detail."""
        is_detail = self.inputs.kinds == Kind.DETAIL
        self._use(self.inputs[~is_detail | np.isin(self.inputs.variables, variables)])

    def admit(self, entries: Sequence[tuple[int, ...]]) -> dict[int, NDArray[np.intp]]:
        """Return each child's inputs for the terms that a user's cover lists.

        Each subset of an entry's earlier variables counts as a further variable, whose
        contrasts are the products of theirs.
        """
        sources: dict[tuple[int, ...], int] = {}
        parents: dict[int, set[int]] = {}
        for entry in entries:
            *earlier, child = sorted(entry, key=self.rank.__getitem__)
            for size in range(1, len(earlier) + 1) if self.n_outputs[child] else ():
                for part in combinations(earlier, size):
                    number = part[0]
                    if size > 1:
                        number = sources.setdefault(part, len(self.rank) + len(sources))
                    parents.setdefault(child, set()).add(number)
        self.inputs = self.inputs.with_products(sources)
        return {child: np.array(sorted(own)) for child, own in parents.items()}

    def _by_shape(
        self, children: Sequence[int]
    ) -> Iterator[tuple[list[int], NDArray[np.intp], Matrix]]:
        """Yield like children, their places in `outputs`, and those outputs' values."""

        def shape(child: int) -> tuple[int, int, bool, bool]:
            sizes = self.contrasts.sizes[child], self.n_outputs[child]
            return *sizes, bool(self.parents[child]), child in self.rules

        for (_, n_outputs, *_), members in groupby(sorted(children, key=shape), shape):
            alike = list(members)
            places = self._firsts[alike, None] + np.arange(n_outputs)
            values = self.contrasts.values(alike[0], self.outputs.numbers[places])
            yield alike, places, values.astype(np.float32)

    def _seen(self, variable: int, sample: Sample) -> NDArray[Any]:
        states = sample.codes[:, variable]
        return self._step_of[variable][states] if variable in self.steps else states

    def _contexts(self, child: int, sample: Sample) -> NDArray[np.intp]:
        table = self._tables[child].probabilities
        # Narrow numbers multiply several times faster.
        contexts = np.zeros(len(sample.codes), np.min_scalar_type(-table.size - 1))
        shape = table.shape
        for parent, size in zip(self.parents[child], shape, strict=False):
            contexts *= size
            contexts += self._seen(parent, sample)
        return contexts.astype(np.intp)

    def _by_state(self, child: int, by_step: Matrix) -> Matrix:
        """Share probabilities out among the states, as (contexts x states)."""
        chances = by_step.reshape(-1, by_step.shape[-1])
        if child not in self.steps:
            return chances
        return chances[:, self._step_of[child]] * self.steps[child].shares

    def _shares(self, child: int) -> Matrix:
        root = self._tables[child].root
        return self._by_state(child, root[(0,) * (root.ndim - 1)])[0]

    def surprises(self, sample: Sample) -> tuple[Matrix, Matrix]:
        """Return all outputs less what the tables expect, and the variances of that."""
        surprises, variances = np.empty((2, len(self.outputs), len(sample.codes)), "f")
        for alike, places, values in self._by_shape(
            np.flatnonzero(self.n_outputs).tolist()
        ):
            for child, first, own in zip(
                alike, places[:, 0].tolist(), values, strict=True
            ):
                chances = self._by_state(child, self._tables[child].probabilities)
                chances, rows = chances.T.astype("f"), slice(first, first + len(own))
                means, contexts = own @ chances, self._contexts(child, sample)
                spread = np.square(own) @ chances - np.square(means)
                spread.take(contexts, axis=1, out=variances[rows], mode="clip")
                own.take(
                    sample.codes[:, child], axis=1, out=surprises[rows], mode="clip"
                )
                surprises[rows] -= means.take(contexts, axis=1)
        return surprises, variances

    def children(
        self, variables: Sequence[int], sample: Sample
    ) -> tuple[list[Children], Basis]:
        """Return variables as a `Solver` takes them, and their outputs in its order."""
        groups, places = [], []
        for alike, own, values in self._by_shape(variables):
            roots = [self._shares(child) for child in alike]
            lift = None
            if self.parents[alike[0]]:
                lift = np.stack([self._lift(child, sample) for child in alike])
            fixed = None
            if alike[0] in self.rules:
                fixed = np.stack([self._ruled(child, sample) for child in alike])
            states, weights = sample.codes.T[alike], sample.weights[None]
            outputs = np.ascontiguousarray(values.transpose(0, 2, 1))
            groups.append(
                Children(
                    states, weights, np.log(roots).astype("f"), outputs, lift, fixed
                )
            )
            places.append(own.ravel())
        return groups, self.outputs[np.concatenate(places)]

    def _ruled(self, child: int, sample: Sample) -> Matrix:
        """Return what a child's rules add to each state's logit, as (states x rows)."""
        causes, outputs, values = map(np.array, zip(*self.rules[child], strict=True))
        products = np.full((len(causes), MAX_DEGREE), NO_CONTRAST)
        products[:, 0] = causes
        effects = self.contrasts.values(child, self.contrasts.starts[child] + outputs)
        inputs = Inputs(self.contrasts, products)
        weights = (effects.T * values)[:, inputs.order].astype(np.float32)
        return inputs.design(sample.codes, np.float32).forward(weights)

    def _lift(self, child: int, sample: Sample) -> Matrix:
        """Return what the parents add to each state's logit, as (states x rows)."""
        table = self._tables[child]
        chances, left_out, root = (p.reshape(-1, p.shape[-1]) for p in table[:3])
        contexts, own = self._contexts(child, sample), self._seen(child, sample)
        lift = np.log(chances / root).T.astype("f").take(contexts, axis=1)
        # Without the row, its own step has lower odds, and the others keep theirs.
        odds = left_out * (1 - chances + 1e-12) / (chances * (1 - left_out + 1e-12))
        shifts = np.log(odds).astype("f").take(contexts * odds.shape[1] + own)
        lift += shifts * (own == np.arange(len(lift), dtype=own.dtype)[:, None])
        return lift[self._step_of[child]] if child in self.steps else lift
