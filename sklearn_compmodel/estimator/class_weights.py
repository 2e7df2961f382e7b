"""`class_weight`: reweigh the coded rows, in memory or on Dask's workers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns.weights import MAX_TOTAL_WEIGHT, RELATIVE_UNIT
from ..domain import Variable, abridged
from ..rows import Block, Rows, count_tables


def weigh_classes(rows: Rows, target: Variable, class_weight: Any) -> Rows:
    """Return the rows with each class's weight multiplied in.

    Class weights are relative even if they are whole: they add no evidence, so the
    rows are afterwards worth Kish's effective number.
    """
    (counts,) = count_tables(rows, [(len(rows.sizes) - 1,)])
    if isinstance(class_weight, Mapping):
        factors = _listed(class_weight, target)
    else:
        factors = 1 / counts.clip(1)
    if not counts @ factors:
        raise ValueError("class_weight is zero for all classes; one must be positive.")
    factors = factors / factors[counts > 0].max()
    if (factors[counts > 0] == 1).all():
        return rows
    scale = max(1, min(RELATIVE_UNIT, MAX_TOTAL_WEIGHT // rows.weight))
    factors *= scale * (counts @ factors) / (counts @ factors**2)
    return rows.transform(_reweighed, factors, scale=scale)


def _listed(class_weight: Mapping[Any, float], target: Variable) -> NDArray[Any]:
    unknown = [label for label in class_weight if label not in target.states]
    # As in scikit-learn, a fold may lack a class if all of its own are listed.
    if unknown and any(label not in class_weight for label in target.states):
        raise ValueError(
            f"class_weight names {abridged(unknown)}, but the classes are "
            f"{abridged(target.states)}."
        )
    return np.array([class_weight.get(label, 1) for label in target.states], float)


def _reweighed(block: Block, factors: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    weights = np.rint(block.weights * factors[block.codes[:, -1]])
    return block.codes, weights.astype(np.int64).clip(1)
