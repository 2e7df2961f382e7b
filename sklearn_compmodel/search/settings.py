"""What the user asks of the search, with variables given by position."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

from ..domain import Domain, Variable
from ..factors import MAX_DEGREE
from ..rows import Variables
from ..tables import newcomers


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that bear on the search.

    `base=None` is "auto". Steps and terms need the `domain`. With `keeps_weak_links`,
    any pair may have terms: for drawing gaps, a lost link is worse than a false one.
    """

    names: tuple[str, ...]
    target: int | None = None
    base: int | None = None
    max_bits_ratio: float = 1.0
    criterion: str = "predictive"
    structure: str = "general"
    max_marginal_size: int | None = None
    cover: tuple[Variables, ...] | None = None
    required: tuple[tuple[int, int], ...] = ()
    forbidden: tuple[tuple[int, int], ...] = ()
    domain: Domain | None = None
    keeps_weak_links: bool = False

    def __post_init__(self) -> None:
        for parameter in ("required", "forbidden"):
            for a, b in getattr(self, parameter):
                if a == b:
                    raise ValueError(
                        f"{parameter} pairs {self.names[a]!r} with itself."
                    )
        forbidden = set(map(frozenset, self.forbidden))
        for pair in self.required:
            if frozenset(pair) in forbidden:
                raise ValueError(f"{self.named(pair)} is both required and forbidden.")
        if self.cover is not None:
            self._check_cover(self.cover, forbidden)

    def named(self, variables: Iterable[int]) -> tuple[str, ...]:
        """Return the names of variables."""
        return tuple(self.names[variable] for variable in variables)

    @property
    def decomposable(self) -> bool:
        """Whether the cover must keep the running intersection property."""
        return self.structure == "decomposable"

    @property
    def is_predictive(self) -> bool:
        """Whether fit to new rows is the aim, and not the paper's criterion."""
        return self.criterion == "predictive"

    @property
    def variables(self) -> Domain:
        """The variables that have names here. Without a `domain`, none has an order."""
        return self.domain or Domain(tuple(Variable(name, ()) for name in self.names))

    @property
    def has_terms(self) -> bool:
        """Whether terms may refine the tables."""
        if self.structure != "general" or not self.is_predictive or self.domain is None:
            return False
        if self.cover is not None:
            return bool(self.term_entries)
        return self.max_marginal_size != 1

    @property
    def has_target_last(self) -> bool:
        """Whether the target is in no table but its own, and has terms instead."""
        return self.target is not None and self.cover is None and self.has_terms

    @property
    def term_entries(self) -> list[Variables]:
        """The entries of the user's cover that are terms: they bring in nothing."""
        cover = self.cover or ()
        return [
            entry
            for entry, is_new in zip(cover, newcomers(cover), strict=True)
            if _is_term(entry, is_new)
        ]

    def for_tables(self) -> "Settings":
        """Return the settings without all that only terms see to."""
        if self.cover is not None and self.has_terms:
            marks = zip(self.cover, newcomers(self.cover), strict=True)
            cover = tuple(entry for entry, new in marks if not _is_term(entry, new))
            return replace(self, cover=cover, required=())
        if not self.has_target_last:
            return self
        return replace(
            self,
            names=self.names[:-1],
            domain=Domain(self.variables.variables[:-1]),
            target=None,
            required=tuple(pair for pair in self.required if self.target not in pair),
            forbidden=tuple(pair for pair in self.forbidden if self.target not in pair),
        )

    def _check_cover(
        self, cover: tuple[Variables, ...], forbidden: set[frozenset[int]]
    ) -> None:
        earlier: set[int] = set()
        for position, marginal in enumerate(cover):
            where = f"The marginal {self.named(marginal)} in cover"
            if not marginal or len(set(marginal)) < len(marginal):
                raise ValueError(f"{where} must list one or more distinct variables.")
            if len(marginal) > (self.max_marginal_size or len(marginal)):
                raise ValueError(
                    f"{where} exceeds max_marginal_size={self.max_marginal_size}."
                )
            for pair in combinations(marginal, 2):
                if frozenset(pair) in forbidden:
                    raise ValueError(
                        f"{where} holds the forbidden pair {self.named(pair)}."
                    )
            shared = earlier.intersection(marginal)
            if (
                self.decomposable
                and shared
                and not any(map(shared.issubset, cover[:position]))
            ):
                raise ValueError(
                    f"{where} contradicts structure='decomposable': no one earlier "
                    f"marginal holds {self.named(sorted(shared))}."
                )
            earlier.update(marginal)
        for pair in self.required:
            if not any(map(set(pair).issubset, cover)):
                raise ValueError(
                    f"No marginal in cover holds the required pair {self.named(pair)}."
                )


def _is_term(entry: Variables, is_new: Iterable[bool]) -> bool:
    return not any(is_new) and len(entry) <= MAX_DEGREE + 1


def partners_of(pairs: Iterable[tuple[int, int]]) -> dict[int, set[int]]:
    """Return the variables that each is paired with."""
    partners: dict[int, set[int]] = {}
    for a, b in pairs:
        partners.setdefault(a, set()).add(b)
        partners.setdefault(b, set()).add(a)
    return partners
