"""The class column: never binned, never pooled, and sorted like ``classes_``."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from narwhals import dependencies as libraries
from scipy import sparse
from sklearn.utils import column_or_1d

from ..domain import Domain
from ..exceptions import warn
from .column import Column, naming
from .frames.cells import Cells, read_array
from .frames.labels import is_number, labels_of, object_array, sort_labels
from .frames.series import read_arrow, read_pandas, read_polars
from .frames.table import as_array, read_table
from .settings import MAX_STATES, ColumnSettings
from .states.deciding import decide
from .states.tally import Tally, merge_tallies, tally_cells
from .weights import Weights

# Listed text gives classes of fixed width, as in scikit-learn. Every prediction is
# padded to that width, so longer labels stay objects.
_LONGEST_PADDED = 100
# Few tasks have more classes than this, and few measurements have fewer values.
_MANY_CLASSES = 100
_FOR_NUMBERS = "To predict a number, such as a price, use CompositionalRegressor."


class Target(NamedTuple):
    """A user's y: its name if it has one, its cells, and its NumPy dtype."""

    name: str | None
    cells: Cells
    dtype: str


def read_target(y: Any, n_rows: int | None = None) -> Target:
    """Read one column of class labels, unless it has been read."""
    if isinstance(y, Target):
        return y
    name = getattr(y, "name", None)
    if sparse.issparse(y):
        raise ValueError("y is sparse; pass one dense column of class labels.")
    is_list = isinstance(y, list | tuple)
    if not hasattr(y, "shape") and not _is_arrow(y):
        y = as_array(y)
    shape = getattr(y, "shape", None)
    is_frame = libraries.is_into_dataframe(y)
    if shape is not None and len(shape) != 1:
        # scikit-learn's own warning for one column, and its error for other shapes.
        column_or_1d(np.broadcast_to(0, shape), warn=True)
        y = y if is_frame else as_array(y).reshape(-1)
    if n_rows is not None and len(y) != n_rows:
        raise ValueError(
            "X and y have inconsistent numbers of samples: "
            f"{n_rows} rows and {len(y)} labels."
        )
    with naming("y"):
        if is_frame:
            table = read_table(y, allow_empty=True)
            name, cells = table.headers[0], table.cells(0)
        elif libraries.is_pandas_series(y):
            cells = read_pandas(y.array)
        elif libraries.is_polars_series(y):
            cells = read_polars(y)
        elif _is_arrow(y):
            cells = read_arrow(y)
        else:
            y = as_array(y)
            cells = read_array(y)
    dtype = getattr(y, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype.kind == "T":
        dtype = cells.values.dtype
    if is_list and all(
        isinstance(label, str) and len(label) <= _LONGEST_PADDED
        for label in cells.values
    ):
        dtype = np.dtype(str)
    return Target(
        name if isinstance(name, str) and name else None,
        Cells(*cells.factorised()),
        str(dtype),
    )


def _is_arrow(y: Any) -> bool:
    pyarrow = libraries.get_pyarrow()
    return pyarrow is not None and isinstance(y, pyarrow.Array | pyarrow.ChunkedArray)


def with_classes(tally: Tally, declared: Any) -> Tally:
    """Add classes that may have no rows yet to the tally of y."""
    if declared is None:
        return tally
    return merge_tallies([tally, tally_cells(read_target(declared).cells, Weights())])


def target_name(name: str | None, tally: Tally, features: tuple[str, ...]) -> str:
    """Return the name of the target's variable, and refuse a y that has gaps."""
    if name in features:
        raise ValueError(
            f"X has a column named {name!r}, which is also the name of y. "
            "Drop it from X if it is the target, or rename one of the two."
        )
    if name is None:
        name = "target"
        while name in features:
            name += "_"
    if tally.has_gaps:
        raise ValueError("Input y contains NaN or another gap. Drop those rows.")
    return name


def decide_target(
    name: str | None, dtype: str, tally: Tally, features: tuple[str, ...]
) -> Column:
    """Make the class column from the tally of y."""
    name = target_name(name, tally, features)
    values = tally.values
    floats = (
        values[[type(v) is float for v in values]] if values.dtype == object else values
    )
    if (values.dtype == object or values.dtype.kind == "f") and (floats % 1).any():
        raise ValueError(
            "Unknown label type: continuous. y holds fractions, but must hold classes. "
            f"{_FOR_NUMBERS}"
        )
    if len(values) > MAX_STATES:
        raise ValueError(
            f"y has {len(values):,} classes, past the limit of {MAX_STATES:,}. "
            f"{_FOR_NUMBERS}"
        )
    labels = sort_labels(labels_of(values))
    if _look_measured(labels, tally.rows.sum()):
        warn(f"y has {len(labels):,} numbers, each taken for a class. {_FOR_NUMBERS}")
    if dtype == "object" and set(map(type, labels)) in ({bool}, {int}):
        dtype = str(np.array(labels).dtype)
    return Column(name, tuple(labels), dtype=dtype)


def _look_measured(labels: list[Any], n_rows: float) -> bool:
    """Tell many sorted numbers from classes that are numbered in a row and filled."""
    if len(labels) <= _MANY_CLASSES or not all(map(is_number, labels)):
        return False
    return labels[-1] - labels[0] >= 2 * len(labels) or n_rows < 2 * len(labels)


def decide_numeric_target(name: str, tally: Tally, settings: ColumnSettings) -> Column:
    """Make an ordered column from the tally of a y that holds numbers."""
    tally = tally.take(np.flatnonzero(tally.rows))
    if tally.values.dtype.kind not in "iuf":
        labels = labels_of(tally.values)
        if strange := [v for v in labels if not (is_number(v) or type(v) is bool)]:
            raise ValueError(
                f"y must hold numbers, but holds {strange[0]!r}. To predict classes, "
                "use CompositionalModelEstimator."
            )
        tally = tally._replace(values=np.array(labels, np.float64))
        tally = tally.take(tally.values.argsort())
    with naming(name):
        return decide(name, tally, settings, categorical=False, alone=True)


def classes(domain: Domain) -> np.ndarray:
    """Return the classes of a supervised domain, sorted, in the dtype of y."""
    column = domain.variables[-1]
    assert isinstance(column, Column)
    labels = object_array(column.states)
    dtype = np.dtype(column.dtype or object)
    # Without a width, text is never cut short.
    return labels.astype(dtype.kind if dtype.kind in "US" else dtype)


def encode_target(
    y: Any, domain: Domain, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return the code of each label: its class, ``UNSEEN`` or ``GAP``."""
    column = domain.variables[-1]
    assert isinstance(column, Column)
    cells = read_target(y).cells.take(rows)
    with naming(column.name):
        return column.encode(cells)


def decode_target(codes: np.ndarray, domain: Domain) -> np.ndarray:
    """Return the class of each code."""
    return classes(domain)[codes]
