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

from ..._typing import Matrix, Numbers
from ...rows.sample import Sample
from ..settings import Settings, partners_of
from .basis import Basis, Kind, block_sums
from .offsets import Offsets

# Dense dependence shows in this many records, and a sparse network pays no more.
SCREENED_RECORDS = 2**12
_CELLS = 2**23  # of the residuals, for which very wide tables give up records
# So that no matrix grows with the square of the outputs.
_OUTPUTS_AT_ONCE = 512
# A table with more outputs cannot afford a scale's detail, which makes its tests ten
# times as many, nor weak terms that the screen has not asked for.
_NARROW_OUTPUTS = 2048
# Nats by which a pair must beat the number of pairs, and deviations by which all tests
# together must beat chance: noise passes either about once in a few hundred tables.
_CLEAR = 3
# Fewer numbers are often codes for categories, which have no trends.
_LONG_SCALE = 7
# One clear pair must not pass for dependence everywhere.
_LARGEST_TEST = 10
# A test is far from normal if its variance is expected to be below this.
_LEAST_SPREAD = 1
# Beyond this, more of a child's weak terms cost memory and bits but add little.
_MOST_PARENTS = 1024


class Screening(NamedTuple):
    """What the residuals ask for.

    Attributes
    ----------
    clear : ndarray of shape (n_pairs, 2)
        A child and an earlier variable, for each pair that stands out.
    is_dense : bool
        Whether the other pairs get terms too.
    detailed : ndarray
        The scales that have effects too rough for a few waves.
    """

    clear: Numbers
    is_dense: bool
    detailed: Numbers


def screen(offsets: Offsets, sample: Sample) -> Screening:
    """Test each output against those of all earlier variables."""
    is_narrow = len(offsets.outputs) <= _NARROW_OUTPUTS
    if not is_narrow:
        offsets.keep_detail(np.zeros(0, np.intp))
    outputs = offsets.outputs
    sample = sample.first(min(SCREENED_RECORDS, _CELLS // max(len(outputs), 1)))
    surprises, variances = offsets.surprises(sample)
    # With this mean of the expected and the seen variance, a test of rare states stays
    # near the likelihood ratio, whether they meet too often or too seldom.
    variances += np.square(surprises)
    surprises *= (roots := np.sqrt(sample.weights))
    variances *= roots / 2
    typical = variances @ roots / np.linalg.norm(roots)
    n_variables = len(offsets.rank)
    found, excess, chance = [np.zeros((0, 5))], 0.0, 0.0
    for start in range(0, len(outputs), _OUTPUTS_AT_ONCE):
        rows = slice(start, start + _OUTPUTS_AT_ONCE)
        children, parents = outputs[rows], outputs[: rows.stop]
        spread = variances[rows] @ variances[: rows.stop].T
        tests = np.square(surprises[rows] @ surprises[: rows.stop].T) / (spread + 1e-6)
        ranks = offsets.rank[children.variables, None], offsets.rank[parents.variables]
        tests *= (is_earlier := ranks[0] > ranks[1])
        found.append(_notable(tests, children, parents))
        # Smooth contrasts count for more, as they do in the prior.
        weights = children.damping[:, None] * parents.damping
        # Picking tests by `spread` itself would favour states that happened to meet.
        is_normal = typical[rows, None] * typical[: rows.stop] > _LEAST_SPREAD
        weights *= is_earlier & is_normal
        # A table has fitted its own pairs, so their tests would hide the others'.
        is_open = np.ones((len(children), n_variables), bool)
        for marks, child in zip(is_open, children.variables.tolist(), strict=True):
            marks[list(offsets.parents[child])] = False
        weights *= is_open[:, parents.variables]
        excess += float(np.vdot(weights, np.minimum(tests, _LARGEST_TEST) - 1))
        chance += 2 * float(np.vdot(weights, weights))

    listed = np.vstack(found)
    evidence = listed[:, 0]
    pairs, kinds = listed[:, 1:3].astype(np.intp), listed[:, 3:]
    cost = log(len(outputs.starts) ** 2 / 2 + 1) + _CLEAR
    # A smooth link shows in the detail too, but less clearly than in the first waves.
    is_detail = kinds == Kind.DETAIL
    pair = np.unique(pairs @ [n_variables, 1], return_inverse=True)[1]
    smooth = np.bincount(pair, evidence * ~is_detail.any(axis=1))[pair]
    detailed = np.unique(pairs[(evidence > cost + smooth)[:, None] & is_detail])
    # Tables are blind to order, so they miss trends that are plain in a cross-tab, yet
    # too few to stand out among all tests.
    has_trends = is_narrow and max(offsets.contrasts.n_ordered) >= _LONG_SCALE
    is_dense = bool(has_trends or excess > _CLEAR * sqrt(chance))
    return Screening(pairs[evidence > cost], is_dense, detailed)


def _notable(tests: Matrix, children: Basis, parents: Basis) -> NDArray[np.float64]:
    """List the pairs of blocks whose tests stand out.

    Each has its evidence, under the prior variance that suits it best, and then its
    two variables and their kinds.
    """
    sizes = children.lengths[:, None] * parents.lengths
    sums = block_sums(tests, children, parents)
    at = np.nonzero(sums > sizes + 2 * _CLEAR)
    means = sums[at] / sizes[at]
    each = (means - 1 - np.log(means)) / 2
    ends = children.blocks[at[0]], parents.blocks[at[1]]
    variables, kinds = [e.variables for e in ends], [e.kinds for e in ends]
    return np.transpose([each * sizes[at], *variables, *kinds])


def candidates(
    offsets: Offsets, found: Screening, settings: Settings
) -> dict[int, Numbers]:
    """Return the earlier variables that each child's terms may have, in order.

    Weak terms join only variables that clear links connect, so noise stays apart.
    """
    own = {child: set(parents) for child, parents in offsets.parents.items()}
    for child, parent in found.clear.tolist():
        own[child].add(parent)
    for child, rules in offsets.rules.items():
        causes = np.array([rule.contrast for rule in rules if rule.contrast >= 0])
        own[child].update(offsets.contrasts.variables(causes).tolist())
    order = np.array(list(own), np.intp)
    is_dense, groups = found.is_dense or settings.keeps_weak_links, np.zeros_like(order)
    if is_dense and not settings.keeps_weak_links:
        links = np.array([(c, p) for c in own for p in own[c]], int).reshape(-1, 2)
        graph = coo_array((np.ones(len(links)), links.T), (len(offsets.rank),) * 2)
        groups = connected_components(graph, directed=False)[1][order]
    # Terms also fill in what a table misses by seeing a scale in steps.
    wanting = {*found.clear[:, 0].tolist(), *offsets.rules} | {
        child
        for child, parents in offsets.parents.items()
        if parents and not offsets.steps.keys().isdisjoint((child, *parents))
    }
    banned = partners_of(settings.forbidden)
    result = {}
    for at, child in enumerate(order.tolist()):
        if is_dense:
            own[child].update(
                order[:at][groups[:at] == groups[at]][:_MOST_PARENTS].tolist()
            )
        if (is_dense or child in wanting) and offsets.n_outputs[child]:
            result[child] = np.array(sorted(own[child] - banned.get(child, set())), int)
    return {child: parents for child, parents in result.items() if len(parents)}
