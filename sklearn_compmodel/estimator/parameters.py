"""Check the estimator's parameters and turn them into each layer's settings."""

import os
from collections.abc import Mapping, Set
from math import inf
from numbers import Integral, Real
from typing import Any, Protocol

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from .. import columns, search
from ..columns.settings import is_collection, is_word
from ..domain import Domain
from ..underfit.aggression import check_aggression

_CHOICES = {
    "criterion": ("predictive", "interdependence"),
    "structure": ("general", "tables", "decomposable"),
}


class Configured(Protocol):
    """An estimator with the parameters of `CompositionalModelEstimator`."""

    base: str | int
    max_bits_ratio: float
    criterion: str
    structure: str
    max_marginal_size: int | None
    cover: Any
    required: Any
    forbidden: Any
    categorical_features: Any
    n_bins: str | int
    bins: Any
    max_categories: str | int
    missing: str
    n_jobs: int | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return these, and any that only some estimators have."""


def check_parameters(estimator: Configured) -> None:
    """Raise for a parameter that is wrong whatever the data."""

    def require(name: str, holds: bool, wanted: str) -> None:
        if not holds:
            value = getattr(estimator, name)
            raise ValueError(f"{name} must be {wanted}, got {value!r}.")

    base, ratio = estimator.base, estimator.max_bits_ratio
    size, n_jobs = estimator.max_marginal_size, estimator.n_jobs
    require(
        "base",
        is_word(base, "auto") or (_is_number(base, Integral) and int(base) >= 1),
        "'auto' or a positive integer",
    )
    require("max_bits_ratio", _is_number(ratio, Real) and ratio > 0, "a number above 0")
    require(
        "max_marginal_size",
        size is None or (_is_number(size, Integral) and size >= 1),
        "None or a positive integer",
    )
    require(
        "n_jobs",
        n_jobs is None or (_is_number(n_jobs, Integral) and n_jobs != 0),
        "None or an integer other than 0",
    )
    for name, choices in _CHOICES.items():
        wanted = " or ".join(map(repr, choices))
        require(name, is_word(getattr(estimator, name), *choices), wanted)
    if hasattr(estimator, "aggression"):
        check_aggression(estimator.aggression)
    require(
        "class_weight",
        _is_class_weight(getattr(estimator, "class_weight", None)),
        "None, 'balanced' or a dict of finite weights, none of them negative",
    )


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_is_number(w, Real) and 0 <= w < inf for w in value.values())
    return value is None or is_word(value, "balanced")


def fingerprint(estimator: Configured) -> str:
    """Return a text that changes with the parameters that shape the model."""
    parameters = estimator.get_params(deep=False)
    return repr({**parameters, "aggression": None, "n_jobs": None})


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def n_threads(estimator: Configured) -> int:
    """Return `n_jobs` as a count, within this worker's share of the cores."""
    wanted = effective_n_jobs(estimator.n_jobs)
    if not get_active_backend()[0].nesting_level:
        return wanted
    # This is how joblib tells a worker process its share. A list has nested levels.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(wanted, max(1, int(share) if share.isdecimal() else 1))


def column_settings(estimator: Configured) -> columns.ColumnSettings:
    """Return the parameters that decide how columns become states."""
    return columns.ColumnSettings(
        categorical_features=estimator.categorical_features,
        n_bins=estimator.n_bins,
        bins=estimator.bins,
        max_categories=estimator.max_categories,
        missing=estimator.missing,
    )


def search_settings(
    estimator: Configured, domain: Domain, supervised: bool
) -> search.Settings:
    """Return the parameters of the search, with variables as positions."""
    cover, size = estimator.cover, estimator.max_marginal_size
    if isinstance(cover, Set):
        raise ValueError("cover must be a list, not a set: its order matters.")
    return search.Settings(
        names=domain.names,
        domain=domain,
        target=len(domain) - 1 if supervised else None,
        base=None if isinstance(estimator.base, str) else int(estimator.base),
        max_bits_ratio=float(estimator.max_bits_ratio),
        criterion=estimator.criterion,
        structure=estimator.structure,
        max_marginal_size=None if size is None else int(size),
        cover=None if cover is None else _groups("cover", cover, domain),
        required=_pairs("required", estimator.required, domain),
        forbidden=_pairs("forbidden", estimator.forbidden, domain),
    )


def _pairs(name: str, pairs: Any, domain: Domain) -> tuple[Any, ...]:
    groups = () if pairs is None else _groups(name, pairs, domain)
    for group in groups:
        if len(group) != 2:
            names = [domain.names[position] for position in group]
            raise ValueError(f"{name} must hold pairs of variables, got {names}.")
    # Pairs have no order, and a set would give them one that varies with the hash seed.
    return tuple(sorted({tuple(sorted(group)) for group in groups}))


def _groups(name: str, groups: Any, domain: Domain) -> tuple[tuple[int, ...], ...]:
    if not (is_collection(groups) and all(map(is_collection, groups))):
        raise ValueError(
            f"{name} must be a list of tuples of names or positions, such as "
            f"[('a', 'b'), ('b', 'c')], got {groups!r}."
        )
    try:
        return tuple(_positions(group, domain) for group in groups)
    except ValueError as error:
        raise ValueError(f"Invalid {name}: {error}") from None


def _positions(group: Any, domain: Domain) -> tuple[int, ...]:
    if any(isinstance(key, bool) for key in group):
        raise ValueError(f"{group!r} must hold names or positions, not a mask.")
    positions = [domain.index(key) for key in group]
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"{group!r} must name one or more distinct variables.")
    # The order of a set depends on the hash seed.
    return tuple(sorted(positions) if isinstance(group, Set) else positions)
