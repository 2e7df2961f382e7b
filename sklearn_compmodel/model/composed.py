"""Whole models, joined or reweighted on a few of their variables.

Both are a product of parts that meet only in those variables. So every answer comes
from the parts' own queries and draws, whatever terms they hold.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from .._typing import Floats
from ..columns import Column
from ..columns.decoding import draw_cells
from ..columns.frames.building import build_frame
from ..columns.frames.cells import Cells
from ..columns.frames.labels import object_array
from ..columns.frames.layout import Origins
from ..domain import Domain, Names, Variable, is_several
from ..exceptions import QueryTooCostlyError
from ..inference.arrays import Codes, Indices
from ..inference.sampling import Random
from ..inference.weighing import Estimate, rejection_cap
from .composition import CompositionalModel, Given
from .distribution import Distribution
from .frequencies import check_listable
from .validity import first_marked

Model: TypeAlias = "CompositionalModel | ComposedModel"

# The share of an answer that may fall in cells which an estimate never reached.
_UNREACHED = 0.02
_MOST_DRAWS_A_ROW, _ALWAYS_DRAWN = 200, 2**21
_BLOCK_ROWS = 2**15
# So many sets of draws, each given one cell, take about as long as a block of any.
_FEW_CELLS = 8


class ComposedModel:
    """What `compose` and `rake` make of a model. It is never listed, and has no bits.

    Attributes
    ----------
    domain : Domain
        The variables of the first side, then the new ones of the second. A shared
        one has its states in the order of the first side that is a model.
    """

    domain: Domain

    def __init__(
        self,
        first: Model,
        shared: Sequence[str],
        *,
        weights: Floats | None = None,
        second: Model | None = None,
        origins: Origins | None = None,
    ) -> None:
        self._origins = dict(origins or {})
        self._first, self._shared, self._second = first, list(shared), second
        self._shape = [len(first.domain[name].states) for name in shared]
        self._weights = np.ones(self._shape) if weights is None else weights
        others = () if second is None else second.domain
        new = [variable for variable in others if variable.name not in shared]
        self.domain = Domain((*first.domain, *new))
        if second is not None:
            self._places = [places(first.domain[n], second.domain[n]) for n in shared]
            self._check_reached(
                first.query(shared), self._ask_second([], {}, {}, False)
            )

    def query(
        self, variables: Names, given: Given = None, *, exact: bool = False
    ) -> Distribution:
        """Return the distribution of some variables, as `CompositionalModel.query`.

        Each part is asked for these together with the shared or raked variables. So
        the limits on the size of an answer apply to all of them at once.
        """
        names = [self.domain.names[v] for v in self.domain.positions(variables)]
        known = [self.domain.names[v] for v in self.domain.condition(given).known]
        if both := [name for name in names if name in known]:
            raise ValueError(f"{both} cannot be both asked for and given.")
        ours, theirs = self._split(given)
        new = [name for name in names if name not in self._first.domain.names]
        axes = [*dict.fromkeys([*self._shared, *(n for n in names if n not in new)])]
        check_listable(
            np.prod([len(self.domain[n].states) for n in axes + new], dtype=object)
        )
        parts = [self._first.query(axes, ours, exact=exact)]
        if new or theirs:
            parts += self._conditional(new, ours, theirs, exact)
            self._check_reached(parts[0].marginal(self._shared), parts[2])
        joined = partial(self._joined, [(axes + new).index(name) for name in names])
        table = joined(*(part.probabilities for part in parts))
        if not table.any():
            raise self.domain.condition(given).impossible()
        labels = [self.domain[name] for name in names]
        return Distribution._of_weights(labels, table, _error(joined, parts))

    def expectation(self, variable: str | int, given: Given = None) -> float:
        """Return a variable's mean, as `CompositionalModel.expectation`."""
        return CompositionalModel.expectation(self, variable, given)  # type: ignore[arg-type]

    def sample(
        self, n_samples: int = 1, *, given: Given = None, random_state: Any = None
    ) -> Any:
        """Draw synthetic rows.

        Parameters
        ----------
        n_samples : int, default=1
        given : mapping of str to label, set or slice, optional
            As for `query`.
        random_state : int or Generator, default=None

        Returns
        -------
        data frame, or dict of str to list
            A column for each variable, also for a target. If an estimator in it was
            fitted on a frame, it is that kind of frame, with the fitted dtypes.
            Otherwise the columns are lists, with None for a blank.
        """
        if not isinstance(n_samples, int | np.integer) or n_samples < 1:
            raise ValueError(f"n_samples must be a positive integer: {n_samples!r}.")
        rng, table = np.random.default_rng(random_state), {}
        conditions = {self.domain.index(k): value for k, value in (given or {}).items()}
        for v, ids in enumerate(self.sample_codes(n_samples, rng, given).T):
            variable = self.domain[v]
            table[variable.name] = (
                draw_cells(variable, ids, rng, conditions.get(v, slice(None)))
                if isinstance(variable, Column)
                else Cells(object_array(variable.states), ids)
            )
        return build_frame(table, self._origins)

    def sample_codes(self, n: int, rng: Random, given: Given = None) -> Codes:
        """Draw rows of state positions, as `CompositionalModel.sample_codes`."""
        ours, theirs = self._split(given)
        weights = self._weights
        if theirs:
            likely, divisor = self._conditional([], ours, theirs, False)
            weights = _ratio(likely.probabilities, divisor.probabilities)
        codes = self._draw_first(n, rng, ours, weights)
        if self._second is None:
            return codes
        shared = codes[:, self._first.domain.positions(self._shared)].T
        states = [own[column] for own, column in zip(self._places, shared, strict=True)]
        more = _draw_matching(self._second, self._shared, states, n, theirs, rng)
        new = self.domain.names[len(self._first.domain) :]
        return np.hstack([codes, more[:, self._second.domain.positions(new)]])

    def __repr__(self) -> str:
        how = "raked" if self._second is None else "joined"
        return f"<ComposedModel: {len(self.domain)} variables, {how} on {self._shared}>"

    def _split(self, given: Given) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return what is given of the first model's variables, and of the others."""
        sides: tuple[dict[str, Any], dict[str, Any]] = {}, {}
        for key, value in self.domain.condition(given).wording.items():
            name = self.domain[key].name
            # As a list of one, a shared variable keeps its axis.
            value = [value] if name in self._shared and not is_several(value) else value
            sides[self.domain.index(key) >= len(self._first.domain)][name] = value
        return sides

    def _conditional(
        self, new: list[str], ours: Given, theirs: Given, exact: bool
    ) -> list[Distribution]:
        """Return the second model's table with and without what is given of its own."""
        table = self._ask_second(new, ours, theirs, exact)
        plain = self._ask_second(new, ours, {}, exact) if theirs else table
        return [table, plain.marginal(self._shared)]

    def _ask_second(
        self, new: list[str], ours: Any, theirs: Any, exact: bool
    ) -> Distribution:
        """Return a table of the second model, on the first one's shared states."""
        assert self._second is not None
        given, second = dict(theirs), self._second.domain
        # An estimate then spends its draws on the cells that count.
        for name, own in zip(self._shared, self._places, strict=True):
            if name in ours:
                states = own[self.domain[name].shares_of(ours[name]) > 0]
                given[name] = [second[name].states[state] for state in states]
        found = self._second.query(self._shared + new, given, exact=exact)
        labels = [self.domain[name] for name in found.names]
        return found._derived(labels, lambda table: table[np.ix_(*self._places)])

    def _joined(self, kept: list[int], first: Floats, *second: Floats) -> Floats:
        shared, own = list(range(len(self._shared))), list(range(first.ndim))
        terms: list[Any] = [first, own, self._weights, shared]
        if second:
            table, divisor = second
            new = range(first.ndim, first.ndim + table.ndim - len(shared))
            terms[2:] = _ratio(self._weights, divisor), shared, table, [*shared, *new]
        return np.einsum(*terms, kept, optimize=True)

    def _check_reached(self, ours: Distribution, theirs: Distribution) -> None:
        clashes = (ours.probabilities > 0) & (theirs.probabilities == 0)
        if theirs._estimate is None and clashes.any():
            raise undefined(first_marked(ours.domain, clashes))
        if (lost := ours.probabilities[clashes].sum()) > _UNREACHED:
            raise QueryTooCostlyError(
                f"The second model can only be estimated given {self._shared}, and its "
                f"draws missed combinations of them that hold {lost:.0%} of the first. "
                "Share fewer or coarser variables, or fit it with structure='tables'."
            )

    def _draw_first(self, n: int, rng: Random, given: Given, weights: Floats) -> Codes:
        """Thin draws of the first model in proportion to their weights."""
        if weights.min() == weights.max():
            return self._first.sample_codes(n, rng, given)
        shares = self._first.query(self._shared, given).probabilities.ravel()
        order = weights.argsort(axis=None)[::-1]
        falling, shares = weights.ravel()[order], shares[order]
        if not (mean := falling @ shares):
            raise self._first.domain.condition(given).impossible()
        cap = falling[rejection_cap(falling, shares)]
        if n * cap / mean > max(_MOST_DRAWS_A_ROW * n, _ALWAYS_DRAWN):
            raise QueryTooCostlyError(
                f"Only one draw in {cap / mean:,.0f} would be kept, since the weights "
                f"on {self._shared} are so uneven. Draw fewer rows, or give states."
            )
        axes = self._first.domain.positions(self._shared)
        kept: list[Codes] = []
        while (n_left := n - sum(map(len, kept))) > 0 or not kept:
            size = min(int(1.1 * n_left * cap / mean) + 16, _BLOCK_ROWS)
            codes = self._first.sample_codes(size, rng, given)
            is_kept = rng.random(size) * cap < weights[tuple(codes[:, axes].T)]
            kept.append(codes[is_kept][:n_left])
        return np.vstack(kept)


def origins_of(operand: Any) -> Origins:
    """Return the frames' columns that an estimator or a composed model goes back to."""
    if state := getattr(operand, "_state", None):
        return state.layout.origins(state.model.domain.names)
    return getattr(operand, "_origins", {})


def places(ours: Variable, theirs: Variable) -> Indices:
    """Return the state of a second variable that holds each state of a first."""
    try:
        return np.array([theirs.state_of(state) for state in ours.states], np.intp)
    except ValueError as error:
        raise ValueError(
            f"{ours.name!r} must have the same states on both sides, but {error} Fit "
            "numbers with the same `bins`, and blanks with missing='marginalize'."
        ) from None


def undefined(states: Mapping[str, Any]) -> ValueError:
    """Return the error for shared states that only the first side allows."""
    return ValueError(
        f"The composition is undefined: the first distribution allows {states}, "
        "to which the second gives probability 0."
    )


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)


def _error(function: Any, parts: Sequence[Distribution]) -> Estimate | None:
    """Carry estimates' errors through a function, by moving its inputs run by run."""
    estimates = [part._estimate for part in parts if part._estimate is not None]
    if not estimates:
        return None

    def moved(run: int, step: float) -> Floats:
        table = function(
            *(
                part.probabilities
                + (
                    0
                    if part._estimate is None
                    else step * part._estimate.deviations[run]
                )
                for part in parts
            )
        )
        return table / table.sum()

    step, centre = 1e-4, moved(0, 0)
    runs = [moved(run, step) - centre for run in range(len(estimates[0].deviations))]
    return Estimate(np.array(runs) / step, max(e.resolution for e in estimates))


def _draw_matching(
    model: Model,
    names: Sequence[str],
    states: Sequence[Indices],
    n: int,
    given: Mapping[str, Any],
    rng: Random,
) -> Codes:
    """Draw a row for each of n combinations of some variables' states.

    Free draws are dealt to the rows that they match, and rare cells get their own.
    """
    axes = model.domain.positions(names)

    def cells_of(columns: Any, n_rows: int) -> Indices:
        pairs = zip(axes, columns, strict=True)
        start = np.zeros(n_rows, np.intp)
        return reduce(lambda c, p: c * model.domain.sizes[p[0]] + p[1], pairs, start)

    cells = cells_of(states, n)
    codes = np.zeros(
        (n, len(model.domain)), np.min_scalar_type(-max(model.domain.sizes))
    )
    waiting, n_cells = cells.argsort(), np.inf
    while len(left := np.unique(cells[waiting])) > _FEW_CELLS and len(left) < n_cells:
        drawn = model.sample_codes(max(n, _BLOCK_ROWS), rng, given)
        found = cells_of(drawn[:, axes].T, len(drawn))
        order, wanted = found.argsort(kind="stable"), cells[waiting]
        found, n_cells = found[order], len(left)
        turns = np.arange(len(wanted)) - wanted.searchsorted(wanted)
        at = found.searchsorted(wanted) + turns
        is_met = at < found.searchsorted(wanted, "right")
        codes[waiting[is_met]], waiting = drawn[order[at[is_met]]], waiting[~is_met]
    for cell in left:
        rows = waiting[cells[waiting] == cell]
        own = {
            name: model.domain[name].states[column[rows[0]]]
            for name, column in zip(names, states, strict=True)
        }
        codes[rows] = model.sample_codes(len(rows), rng, {**given, **own})
    return codes
