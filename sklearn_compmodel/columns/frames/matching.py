"""Refuse new rows that scikit-learn's checks pass, but that would be misread."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

from ...domain import abridged
from .dtypes import DType, describe_moments
from .layout import Layout
from .table import InputTable

_UTC = ("UTC", "dateutil/UTC", "Etc/UTC", "+00:00")


def check_headers(table: InputTable, fitted: Layout) -> None:
    """Refuse a frame whose numbered columns stand where others stood at fit."""
    old, new = fitted.headers, table.headers
    if not old or old == new or not set(old) & set(new):
        return
    # A frame made from an array counts from 0, and is read by position as that is.
    if set(old) == set(new) or new != tuple(range(len(new))):
        raise ValueError(
            f"X has the columns {abridged(new)}, but those at fit were "
            f"{abridged(old)}. They must be in the same order."
        )


def check_zones(table: InputTable, fitted: Layout, names: Sequence[str]) -> None:
    """Refuse times without a zone where those at fit had one, and the reverse.

    They could be local times or UTC. If the zone is UTC, that is the same.
    """
    for j, dtype in enumerate(fitted.dtypes):
        if dtype.core.name != "datetime" or not (now := _moments(table, j)):
            continue
        was, zone = dtype.core.argument(1), now.argument(1)
        if zone is None and was not in (None, *_UTC):
            raise ValueError(
                f"Column {names[j]!r} held times in the zone {was} at fit, but now "
                "holds times without a zone. Give them one, as with tz_localize."
            )
        if was is None and zone not in (None, *_UTC):
            raise ValueError(
                f"Column {names[j]!r} held times without a zone at fit, but now holds "
                f"times in the zone {zone}. Convert them to the clock of the fitted "
                "ones and drop the zone, as with tz_localize(None)."
            )


def _moments(table: InputTable, j: int) -> DType | None:
    """Describe a column's times, also those that come as text."""
    dtype = table.dtype(j)
    if dtype.core.name == "datetime":
        return dtype.core
    if dtype.is_text or dtype.name == "object":
        with suppress(TypeError, ValueError):  # Coding the column will name the fault.
            first = next(iter(table.cells(j).values), "")
            return describe_moments([dt.datetime.fromisoformat(first)])
    return None
