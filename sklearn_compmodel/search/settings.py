"""What the user asks of the search, with variables given by position."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

from ..rows import Variables


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that bear on the search. `base=None` is "auto"."""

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

    def without_target(self) -> "Settings":
        """Return the settings for the features alone. The target comes last."""
        target = self.target
        cover = self.cover and tuple(c for c in self.cover if target not in c)
        required = tuple(pair for pair in self.required if target not in pair)
        return replace(
            self,
            names=self.names[:target],
            target=None,
            cover=cover,
            required=required if cover is None else (),
            forbidden=tuple(pair for pair in self.forbidden if target not in pair),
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
