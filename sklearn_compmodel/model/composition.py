"""The compositional model: low-dimensional tables, composed from left to right."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import coding
from .._typing import Floats
from ..domain import Domain, Names, Variable, is_several
from ..exceptions import QueryTooCostlyError
from ..factors import Factor, Network, Terms, sizes_in_steps
from ..hashing import content_keys, scramble
from ..inference.arrays import Codes, Indices
from ..inference.conditionals import ChainLink, Table, split_into_conditionals
from ..inference.filling import guesses, typical_state
from ..inference.planning import MAX_QUERY_CELLS
from ..inference.queries import Queries
from ..inference.rows import RowInference
from ..inference.sampling import Random, draw_chain, draw_rest
from ..inference.weighing import draw_given, estimate_query
from ..tables import Marginal, smoothed_tables
from . import export
from .distribution import Distribution, in_order_of
from .entries import Cover, Entry
from .listing import generating_tables, listed_conditionals, with_terms
from .validity import check_defined, has_running_intersection

Given = Mapping[Any, Any] | None

# Sampling keeps all the tables of its elimination.
_MAX_CHAIN_CELLS = 2**25
# With terms, an estimate is sooner had than an exact answer of more cells.
_CHEAP_CELLS = 2**24


class CompositionalModel:
    """A joint distribution, kept as a sequence of small ones that are composed.

    The joint table is never listed. A model does not change once it is made.

    Parameters
    ----------
    distributions : sequence of Distribution
        They are composed from left to right.

    Attributes
    ----------
    domain : Domain
        The variables: in order of appearance, or a fitted model's columns.

    Raises
    ------
    ValueError
        If the composition is undefined, or two distributions give a variable
        different states.

    Examples
    --------
    >>> sky = Distribution({"sky": ["clear", "cloudy"]}, [0.5, 0.5])
    >>> rain = Distribution(
    ...     {"sky": ["clear", "cloudy"], "rain": [False, True]},
    ...     [[0.18, 0.02], [0.24, 0.56]],
    ... )
    >>> model = CompositionalModel([sky, rain])
    >>> model.query(["sky"], given={"rain": True}).probabilities
    array([0.125, 0.875])
    >>> model.most_probable()
    {'sky': 'clear', 'rain': False}
    >>> model.is_perfect(), model.perfectize().is_perfect()
    (False, True)
    """

    def __init__(self, distributions: Iterable[Distribution]) -> None:
        parts = tuple(distributions)
        if not all(isinstance(part, Distribution) for part in parts):
            raise TypeError(
                "distributions must be a sequence of Distribution objects. `compose` "
                "and `rake` take whole models."
            )
        first: dict[str, Variable] = {}
        parts = tuple(
            in_order_of([first.setdefault(v.name, v) for v in part.domain], part)
            for part in parts
        )
        if not first:
            raise ValueError("distributions must hold at least one variable.")
        self.domain = Domain(tuple(first.values()))
        self._parts: tuple[Any, ...] = parts
        self._is_stored = False
        check_defined(self._tables, self.domain, self._queries)

    @classmethod
    def from_marginals(cls, marginals: Iterable[Factor], domain: Domain) -> Self:
        """Return the composition of stored marginals, after smoothing.

        Parameters
        ----------
        marginals : sequence of Marginal, Steps or Terms
            The model keeps read-only copies of their numbers.
        domain : Domain
            Variables that no marginal holds are uniform.

        Returns
        -------
        CompositionalModel
        """
        model = cls.__new__(cls)
        model.__setstate__({"domain": domain, "_parts": marginals, "_is_stored": True})
        return model

    @classmethod
    def from_bytes(cls, data: bytes, domain: Domain) -> Self:
        """Rebuild a fitted model.

        Parameters
        ----------
        data : bytes
            What `to_bytes` returned.
        domain : Domain
            The model's variables, which the bytes do not hold.

        Returns
        -------
        CompositionalModel
        """
        model = cls.from_marginals(coding.decode_model(data, domain.sizes), domain)
        if any(isinstance(factor, Terms) for factor in model.factors):
            model.network.check_terms()
        return model

    def to_bytes(self) -> bytes:
        """Return a fitted model's encoding, which is ``ceil(bits / 8)`` bytes long."""
        return coding.encode_model(self.factors, self.domain.sizes)

    @property
    def marginals(self) -> tuple[Marginal, ...]:
        """The whole-number tables that a fitted model stores."""
        return tuple(part for part in self.factors if isinstance(part, Marginal))

    @cached_property
    def network(self) -> Network:
        """The conditionals, with their steps and terms.

        :meta private:
        """
        factors = self._parts if self._is_stored else ()
        refined = {factor.child for factor in factors if isinstance(factor, Terms)}
        links = []
        # Variables that no table holds come first, since terms may depend on them.
        for variables, table, source in sorted(
            self._links, key=lambda link: link.source < len(self._tables)
        ):
            shares = np.ones(1) / table.shape[-1]
            if variables[-1] in refined and source < len(self._tables):
                scope, joint = self._tables[source]
                others = [at for at, v in enumerate(scope) if v != variables[-1]]
                shares = joint.sum(axis=tuple(others))
            links.append((variables, table, shares))
        return Network(links, factors, self.domain)

    @property
    def factors(self) -> tuple[Factor, ...]:
        """All that a fitted model stores: its tables, steps and terms."""
        if not self._is_stored:
            raise AttributeError(
                "Only a fitted model has stored marginals, bits and bytes. This one "
                "was composed of distributions, whose probabilities have no base."
            )
        return self._parts

    @cached_property
    def bits(self) -> int:
        """The length of a fitted model's encoding."""
        return coding.model_bits(self.factors, self.domain.sizes)

    @cached_property
    def cover(self) -> tuple[tuple[str, ...], ...]:
        """The names in each table and then in each of its terms, in order."""
        names = self.domain.names
        return tuple(tuple(names[v] for v in entry.variables) for entry in self.entries)

    @property
    def entries(self) -> Sequence[Entry]:
        """The `cover` by position, with each entry's base and kind.

        :meta private:
        """
        return self._cover.entries

    @property
    def distributions(self) -> tuple[Distribution, ...]:
        """What is composed: each table, smoothed and with its terms multiplied in.

        It raises `QueryTooCostlyError` if terms make them too large to list.
        """
        tables = generating_tables(self.network, self._tables)
        return tuple(self._labelled(*table) for table in tables)

    @cached_property
    def _links(self) -> tuple[ChainLink, ...]:
        factors = self._parts if self._is_stored else ()
        sizes = sizes_in_steps(factors, self.domain.sizes)
        return split_into_conditionals(self._tables, sizes)

    @cached_property
    def _cover(self) -> Cover:
        if not self._is_stored:
            return Cover(
                [Entry(v, None, False) for v, _ in self._tables], {}, self.domain
            )
        tables = [Entry(tuple(m.variables), m.base, False) for m in self.marginals]
        terms = {f.child: f for f in self.factors if isinstance(f, Terms)}
        return Cover(tables, terms, self.domain)

    @cached_property
    def _inference(self) -> RowInference:
        return RowInference(self.network)

    @cached_property
    def _queries(self) -> Queries:
        return Queries(self.network)

    @cached_property
    def _tables(self) -> list[Table]:
        if self._is_stored:
            scopes = [marginal.variables for marginal in self.marginals]
            return list(zip(scopes, smoothed_tables(self.marginals), strict=True))
        return [
            (tuple(map(self.domain.index, part.names)), part.probabilities)
            for part in self._parts
        ]

    def query(
        self, variables: Names, given: Given = None, *, exact: bool = False
    ) -> Distribution:
        """Return the distribution of some variables, given others.

        It is exact where that is cheap. Otherwise it is an estimate, the same at
        each call, whose `standard_error` says how far off it may be.

        Parameters
        ----------
        variables : str or sequence of str
            By name or position.
        given : mapping of str to label, set or slice, optional
            A number stands for its bin. A set or list means any of these. A slice
            includes both ends, and either may be open. A variable that is given a set
            or a slice may be asked for too.
        exact : bool, default=False
            Whether to refuse rather than estimate.

        Returns
        -------
        Distribution
            Its axes are in the order asked.

        Raises
        ------
        QueryTooCostlyError
            If an exact answer would take tables of more than 2**27 cells in all, and
            either `exact` is set or the given values are too improbable to estimate.
        ValueError
            If a name or state is unknown, or the given values have probability 0.
        """
        kept, condition = self.domain.positions(variables), self.domain.condition(given)
        if both := [self.domain.names[v] for v in kept if v in condition.known]:
            raise ValueError(f"{both} cannot be both asked for and given.")
        limit = _CHEAP_CELLS if self.network.terms and not exact else MAX_QUERY_CELLS
        with suppress(*() if exact else (QueryTooCostlyError,)):
            logs = self._queries.log_joint(kept, condition, limit)
            return self._labelled(kept, np.exp(logs - logs.max()))
        found = estimate_query(self._inference.completions, kept, condition)
        return self._labelled(kept, *found)

    def expectation(self, variable: str | int, given: Given = None) -> Any:
        """Return the mean of a numeric variable, where it is known.

        Parameters
        ----------
        variable : str or int
            By name or position.
        given : mapping of str to label, set or slice, optional
            As for `query`. The variable's own numbers count as themselves.

        Returns
        -------
        float
            For a column of dates or times, such a value.

        Examples
        --------
        >>> die = Distribution({"face": [1, 2, 3, 4, 5, 6]}, [1 / 6] * 6)
        >>> CompositionalModel([die]).expectation("face", {"face": slice(5, None)})
        5.5
        """
        found = self.domain[variable]
        if np.isnan(found.means).all():
            raise ValueError(f"{found.name!r} has no mean: its states are not numbers.")
        asked = self.domain.condition(given).wording
        within: Any = slice(None)
        for key, value in asked.items():
            if self.domain[key] is found:
                within = asked[key] = value if is_several(value) else [value]
        chances = self.query(variable, asked).probabilities * ~np.isnan(found.means)
        if not chances.any():
            raise ValueError(f"{found.name!r} is never a number, given {given}.")
        return found.mean(chances, within)

    def most_probable(self, given: Given = None) -> dict[str, Hashable]:
        """Return the most probable joint state of all variables that are not given.

        Parameters
        ----------
        given : mapping of str to label, set or slice, optional
            Limits and errors are those of `query` with ``exact=True``.

        Returns
        -------
        dict of str to label
        """
        states = self._queries.most_probable(self.domain.condition(given))
        found = [(self.domain[v], state) for v, state in sorted(states.items())]
        return {variable.name: variable.states[state] for variable, state in found}

    def is_decomposable(self) -> bool:
        """Say whether each table meets those before it within a single one of them."""
        parts = with_terms(self.network, self._tables)
        return has_running_intersection(scope for _, scope in parts)

    def is_perfect(self) -> bool:
        """Say whether every table is a marginal of the joint, to within 1e-9."""
        return all(
            np.allclose(
                self.query(part.names, exact=True).probabilities,
                part.probabilities,
                rtol=0,
                atol=1e-9,
            )
            for part in self.distributions
        )

    def perfectize(self) -> CompositionalModel:
        """Return the same joint, composed of its own marginals.

        Returns
        -------
        CompositionalModel
            It has the same cover, followed by any variables that the cover left out.
        """
        scopes = [part.names for part in self.distributions]
        covered = set().union(*scopes)
        scopes += [(name,) for name in self.domain.names if name not in covered]
        return CompositionalModel([self.query(names, exact=True) for names in scopes])

    def to_pyagrum(self, *, verbatim: bool = False) -> Any:
        """Return the same joint as a ``pyagrum.BayesNet``.

        Parameters
        ----------
        verbatim : bool, default=False
            Whether to keep names and labels that the library's BIF files cannot hold.
            By default they are respelled in letters, digits and underscores.

        Returns
        -------
        pyagrum.BayesNet
        """
        return export.to_pyagrum(
            self.domain, listed_conditionals(self.network), verbatim
        )

    def to_pgmpy(self, *, verbatim: bool = False) -> Any:
        """Return the same joint as a ``pgmpy.models.DiscreteBayesianNetwork``.

        Parameters
        ----------
        verbatim : bool, default=False
            As for `to_pyagrum`.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork
        """
        return export.to_pgmpy(self.domain, listed_conditionals(self.network), verbatim)

    def to_networkx(self) -> Any:
        """Return the conditionals' arrows as a ``networkx.DiGraph``."""
        return export.to_networkx(self.domain, listed_conditionals(self.network))

    def log_probability(self, codes: Codes) -> Floats:
        """Return the log-probability of rows of state positions.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            Negative cells are summed out.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._inference.log_probability(codes)

    def log_cells(self, codes: Codes) -> Floats:
        """Split `log_probability` among the variables.

        Each known cell gets its log-probability given its parents. A sum over gaps is
        shared by the known variables that are conditioned on them.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)

        Returns
        -------
        ndarray of shape (n_rows, n_variables)
        """
        return self._inference.log_cells(codes).T

    def log_terms(self, codes: Codes) -> Floats:
        """Split `log_probability` among the entries of the cover.

        A term gets what it adds to its child's state, beyond what it adds on average
        over the child's states. The child's table gets the rest of `log_cells`.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            A column for each entry, and one for the uncovered variables if any.
        """
        return self._cover.log_terms(self._inference, codes).T

    def log_odds_terms(self, codes: Codes, variable: int, states: Codes) -> Floats:
        """Split the log-odds of two states of a variable among the cover's entries.

        Parameters
        ----------
        codes, variable
            As for `log_posterior`.
        states : ndarray of shape (n_rows, 2)
            The odds are those of the first against the second.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            The columns are those of `log_terms`.
        """
        return self._cover.log_odds_terms(self._inference, codes, variable, states).T

    def log_posterior(self, codes: Codes, variable: int) -> Floats:
        """Return the log-probabilities of a variable's states in each row.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            Negative cells are summed out. The variable's own column is ignored, and
            may be absent if it is the last.
        variable : int

        Returns
        -------
        ndarray of shape (n_rows, n_states)
        """
        return self._inference.log_posterior(codes, variable)

    def impute_codes(self, codes: Codes) -> Codes:
        """Give each gap its most probable state, or its median bin.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            A cell in its variable's `missing_state` is a gap too. Unseen values are
            summed out and stay. So do gaps in a variable with no state to guess.

        Returns
        -------
        ndarray of shape (n_rows, n_variables)
        """
        found = guesses(self.gap_marginals, self.domain, codes, typical_state)
        return np.where(np.isnan(found), codes, found).astype(codes.dtype)

    def gap_marginals(self, codes: Codes) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Yield the distribution of every gap, given the known cells of its row.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            Negative cells are the gaps.

        Yields
        ------
        rows, variables : ndarray of shape (n_gaps,)
            Some gaps whose variables have equally many states.
        probabilities : ndarray of shape (n_states, n_gaps)
        """
        return self._inference.marginals(codes)

    def complete_codes(self, codes: Codes, seed: int | Indices = 0) -> Codes:
        """Draw the gaps of each row together, given its known cells.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            Negative cells are the gaps.
        seed : int or ndarray of shape (n_rows,), default=0
            With a row's own cells it decides the draw. So equal rows need seeds of
            their own to be completed independently.

        Returns
        -------
        ndarray of shape (n_rows, n_variables)
        """
        return self._inference.completed(codes, scramble(content_keys(codes), seed))

    def sample_codes(self, n: int, rng: Random, given: Given = None) -> Codes:
        """Draw independent rows of state positions.

        Parameters
        ----------
        n : int
        rng : Generator or RandomState
        given : mapping of str to label, set or slice, optional
            As for `query`.

        Returns
        -------
        ndarray of shape (n, n_variables)

        Raises
        ------
        QueryTooCostlyError
            If the given values are too costly to condition on exactly, and too
            improbable to be reached by weighted draws.
        """
        condition, network = self.domain.condition(given), self.network
        sizes, chain = self._queries.sizes, None
        nodes = np.zeros((n, len(sizes)), np.min_scalar_type(-max(sizes)), order="F")
        codes = nodes[:, : len(self.domain)]
        with suppress(QueryTooCostlyError):
            limit = _CHEAP_CELLS if network.terms else _MAX_CHAIN_CELLS
            chain = self._queries.conditioned_ancestors(condition, limit)
        if chain is None:
            seed = int.from_bytes(rng.bytes(7))
            draw_given(self._inference.completions, condition, codes, seed)
        else:
            codes[:, list(condition.known)] = list(condition.known.values())
            draw_chain(nodes, chain, rng)
        draw_rest(network, codes, network.ancestors(condition.variables), rng)
        return codes

    def __repr__(self) -> str:
        n_tables, n_variables = len(self._tables), len(self.domain)
        return f"<CompositionalModel: {n_variables} variables in {n_tables} tables>"

    def __getstate__(self) -> dict[str, Any]:
        # All else is a cache, many times the size of the tables.
        return {key: vars(self)[key] for key in ("domain", "_parts", "_is_stored")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._is_stored:  # Copying or unpickling an array makes it writable.
            self._parts = tuple(map(_read_only, self._parts))

    def _labelled(self, variables: Sequence[int], *table: Any) -> Distribution:
        labels = [self.domain.variables[v] for v in variables]
        return Distribution._of_weights(labels, *table)


def _read_only(factor: Factor) -> Factor:
    arrays = {
        name: np.array(value)
        for name, value in vars(factor).items()
        if type(value) is np.ndarray
        and (value.flags.writeable or not value.flags.owndata)
    }
    for array in arrays.values():
        array.flags.writeable = False
    return replace(factor, **arrays) if arrays else factor  # type: ignore[arg-type]
