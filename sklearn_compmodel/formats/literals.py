"""Parameter values as JSON, and back, without pickle.

What JSON has no word for becomes an object whose one key names the type.
"""

import datetime as dt
import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import stats

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FAMILIES = (stats.rv_continuous, stats.rv_discrete)


def to_literal(value: Any) -> Any:
    """Return a value as strict JSON data, or raise `TypeError`."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, dt.date):
        return {"datetime": value.isoformat()}
    if isinstance(value, dt.timedelta):
        return {"seconds": value.total_seconds()}
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if isinstance(value, Mapping):
        return {"dict": [[to_literal(k), to_literal(v)] for k, v in value.items()]}
    if isinstance(getattr(value, "dist", None), _FAMILIES):
        return {"distribution": _distribution_to_literal(value)}
    if isinstance(value, bytes) or not _is_collection(value):
        raise TypeError(f"a {type(value).__name__} cannot be stored without pickle")
    items = [to_literal(item) for item in value]
    if isinstance(value, set | frozenset):
        items.sort(key=repr)  # the file must not depend on the hash seed
    for tag, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return {tag: items}
    return items


def _is_collection(value: Any) -> bool:
    return isinstance(value, Collection) or hasattr(value, "__array__")


def from_literal(literal: Any) -> Any:
    """Return the value that `to_literal` described."""
    match literal:
        case None | int() | float() | str():
            return literal
        case list():
            return [from_literal(item) for item in literal]
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"datetime": str(text)}:
            return dt.datetime.fromisoformat(text)
        case {"seconds": float(seconds)}:
            return dt.timedelta(seconds=seconds)
        case {"dict": list(pairs)}:
            return dict(from_literal(pairs))
        case {"distribution": list(parts)}:
            return _distribution(*from_literal(parts))
    for tag, kind in _COLLECTIONS.items():
        if isinstance(literal.get(tag), list):
            return kind(from_literal(literal[tag]))
    raise ValueError(f"A value has the unknown form {str(literal)[:60]}.")


def _distribution_to_literal(frozen: Any) -> list[Any]:
    family = frozen.dist
    if hasattr(family, "xk"):  # made by rv_discrete(values=...)
        source = [family.xk, family.pk]
    elif type(family) is type(vars(stats).get(family.name)):
        source = family.name
    else:
        raise TypeError("its distribution is not one that scipy.stats names")
    return to_literal([source, list(frozen.args), frozen.kwds])


def _distribution(source: Any, args: list[Any], keywords: Any) -> Any:
    # The file chooses among SciPy's families and gives numbers; it can call no more.
    if isinstance(source, list):
        family = stats.rv_discrete(values=source)
    else:
        family = vars(stats).get(source)
    if not isinstance(family, _FAMILIES):
        raise ValueError(f"{source!r} is not a distribution of scipy.stats.")
    if not all(isinstance(value, Real) for value in [*args, *dict(keywords).values()]):
        raise ValueError("The arguments of a distribution are not all numbers.")
    return family.freeze(*args, **keywords)
