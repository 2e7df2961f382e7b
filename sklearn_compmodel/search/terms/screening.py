"""Find which variables may need terms, from one product of the tables' residuals.

If the tables are right, what they miss of one variable says nothing of what they miss
of another. So each product of two residuals is a test, and the tests are independent.
"""

from __future__ import annotations

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...rows.sample import Sample
from ..settings import Settings, partners_of
from .basis import Kind, block_sums
from .offsets import Offsets

Numbers = NDArray[np.intp]

# Dense dependence shows in this many records, and a sparse network pays no more.
SCREENED_RECORDS = 2**12
_CELLS = 2**24  # of the residuals, for which very wide tables give up records
_OUTPUTS_AT_ONCE = 512
# Nats by which a pair must beat the number of pairs, and deviations by which all tests
# together must beat chance: noise passes either about once in a few hundred tables.
_CLEAR = 3
# One clear pair must not pass for dependence everywhere.
_LARGEST_TEST = 10
# A test is far from normal if its variance is below that of this many even rows.
_LEAST_SPREAD = 2
# Beyond this, more of a child's weak terms cost memory and bits but add little.
_MOST_PARENTS = 1024


class Screening(NamedTuple):
    """What the residuals ask for.

    Attributes
    ----------
    clear : ndarray of shape (n_pairs, 2)
        A child and an earlier variable, by falling evidence for each coefficient.
    is_dense : bool
        Whether the other pairs, too, are more dependent than chance would make them.
    coded : ndarray
        The scales whose single states tell more than their order.
    """

    clear: Numbers
    is_dense: bool
    coded: Numbers


def screen(offsets: Offsets, sample: Sample) -> Screening:
    """Test each output against those of all earlier variables."""
    outputs = offsets.outputs
    sample = sample.first(min(SCREENED_RECORDS, _CELLS // max(len(outputs), 1)))
    surprises, variances = offsets.surprises(sample)
    # With this mean of the expected and the seen variance, a test of rare states stays
    # near the likelihood ratio, whether they meet too often or too seldom.
    variances += np.square(surprises)
    surprises *= (roots := np.sqrt(sample.weights))
    variances *= roots / 2
    cost = log(max(len(offsets.rank) * (len(offsets.rank) - 1) / 2, 1)) + _CLEAR
    found, excess, n_tests = [np.zeros((0, 5))], 0.0, 0
    for start in range(0, len(outputs), _OUTPUTS_AT_ONCE):
        rows = slice(start, start + _OUTPUTS_AT_ONCE)
        children, parents = outputs[rows], outputs[: rows.stop]
        spread = variances[rows] @ variances[: rows.stop].T
        tests = np.square(surprises[rows] @ surprises[: rows.stop].T) / (spread + 1e-6)
        counts = (
            offsets.rank[children.variables, None] > offsets.rank[parents.variables]
        )
        tests *= counts
        counts &= spread > _LEAST_SPREAD
        excess += float(np.vdot(np.minimum(tests, _LARGEST_TEST), counts.astype("f")))
        n_tests += int(np.count_nonzero(counts))

        # A block's evidence, under the prior variance that suits it best.
        sizes = children.lengths[:, None] * parents.lengths
        sums = block_sums(tests, children, parents)
        at = np.nonzero(sums > sizes + 2 * cost)
        means = sums[at] / sizes[at]
        each = (means - 1 - np.log(means)) / 2
        blocks = children.blocks[at[0]], parents.blocks[at[1]]
        listed = [each, *(b.variables for b in blocks), *(b.kinds for b in blocks)]
        found.append(np.transpose(listed)[each * sizes[at] > cost])
    ranked = np.vstack(found)
    ends = ranked[np.argsort(-ranked[:, 0], kind="stable"), 1:].astype(np.intp)
    pairs, kinds = ends[:, :2], ends[:, 2:]
    is_dense = excess - n_tests > _CLEAR * sqrt(2 * n_tests)
    return Screening(pairs, is_dense, np.unique(pairs[kinds == Kind.CODE]))


def candidates(
    offsets: Offsets, found: Screening, settings: Settings
) -> dict[int, Numbers]:
    """Return the earlier variables that each child's terms may have, in order.

    Weak terms join only variables that clear links connect, so noise stays apart.
    """
    own = {child: set(parents) for child, parents in offsets.parents.items()}
    for child, parent in found.clear.tolist():
        own[child].add(parent)
    order = np.array(list(own), np.intp)
    if found.is_dense:
        links = np.array([(c, p) for c in own for p in own[c]], int).reshape(-1, 2)
        graph = coo_array((np.ones(len(links)), links.T), (len(offsets.rank),) * 2)
        groups = connected_components(graph, directed=False)[1][order]
    # Terms also fill in what a table misses by seeing a scale in steps.
    wanting = {*found.clear[:, 0].tolist()} | {
        child
        for child, parents in offsets.parents.items()
        if parents and not offsets.steps.keys().isdisjoint((child, *parents))
    }
    banned = partners_of(settings.forbidden)
    result = {}
    for at, child in enumerate(order.tolist()):
        if found.is_dense:
            own[child].update(
                order[:at][groups[:at] == groups[at]][:_MOST_PARENTS].tolist()
            )
        if (found.is_dense or child in wanting) and offsets.n_outputs[child]:
            result[child] = np.array(sorted(own[child] - banned.get(child, set())), int)
    return {child: parents for child, parents in result.items() if len(parents)}
