"""The largest divergence from a model among the distributions not rejected.

The task is to maximise the convex KL(p || m) subject to KL(e || p) <= r. At a
stationary point p is proportional to e / u, where each u_i solves

    u_i - 1 - log u_i = y + d_i

for one common y >= 0, and d_i is how far log(e_i / m_i) lies below its largest value.
The equation has a root above 1 and a root below. At the global maximum at most one
event takes the lower root: of two that did, one could gain by taking mass from the
other. An unobserved event with mass counts as such an event.

So every maximum lies on one of a few curves in y: the plain one, where all roots are
upper ones, and one for each event that may be singled out. All of them are searched.
They differ in a single term, so the sums over events are tabulated just once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline
from scipy.optimize.elementwise import find_minimum, find_root

from .._typing import Floats
from .summary import Events

PLAIN = -1
"""The curve that singles out no event."""

_GRID_STEP = 0.15
_SPLINE_DEGREE = 7
_SMALLEST_RADIUS = 1e-18
# Past this margin on y, the event singled out has all the mass to the last digit.
_SATURATION = 45.0
_CELLS_AT_ONCE = 2**22

Integers = NDArray[np.intp]


class Maxima(NamedTuple):
    """Local maxima: the radius and curve of each, its y and its divergence."""

    radius: Integers
    curve: Integers
    y: Floats
    divergence: Floats


def worst_divergence(
    events: Events, radii: Floats, log_unobserved: float | None = None
) -> Floats:
    """Return the supremum of ``KL(p || m)`` over ``KL(e || p) <= r`` for each radius.

    `log_unobserved` is the lowest log-probability among the events that were not
    observed but may get mass, if there are any.
    """
    losses = events.losses
    empirical = losses.values @ losses.weights / losses.total - np.log(losses.total)
    worst = np.full(len(radii), empirical)
    if log_unobserved == -np.inf:
        return np.where(radii > 0, np.inf, worst)
    maxima = Curves(events, radii, log_unobserved).maxima()
    np.maximum.at(worst, maxima.radius, maxima.divergence)
    return worst


def log_root(z: Floats, *, upper: bool) -> Floats:
    """Return the logarithm of one root of ``u - 1 - log u = z``."""
    # scipy.special.lambertw underflows for large z and loses digits near 0.
    z = z + 1e-300
    near_zero = np.sqrt(2 * z)
    if upper:
        root = np.log1p(z + np.log1p(near_zero + z * (2 / 3)))
    else:
        root = np.expm1(-near_zero - z / 3) - z
    for _ in range(3):
        slope = np.expm1(root)
        root -= (slope - root - z) / slope
    return root


class Curves:
    """The curves of stationary points, along x, where ``y = (scale * sinh(x))**2``.

    Curve j singles out leader j. The one after those singles out the unobserved event.
    """

    def __init__(self, events: Events, radii: Floats, log_unobserved: float | None):
        total, largest = events.losses.total, events.losses.values.max()
        self.radii = radii
        self.largest = largest - np.log(total)
        self.shares = events.losses.weights / total
        self.distances = largest - events.losses.values

        # Two more entries, the unobserved event and PLAIN, have e = 0 and u = 0.
        n_leaders = len(events.leader_counts)
        self.leader_shares = np.r_[events.leader_counts / total, 0, 0]
        self.leader_distances = np.r_[
            (largest - events.leader_losses).clip(0), 1e3, 1e3
        ]
        log_leaders = np.log(events.leader_counts) - events.leader_losses
        self.log_model = np.r_[log_leaders, log_unobserved or 0, -np.inf]
        self.curves = np.arange(PLAIN, n_leaders + (log_unobserved is not None))

        smallest = np.clip(radii.min(where=radii > 0, initial=1), _SMALLEST_RADIUS, 1)
        self.scale = 0.01 * np.sqrt(smallest)
        last_y = max(
            _SATURATION - self.log_model[:PLAIN].min() + max(-self.largest, 0),
            self.distances.max() / np.sqrt(smallest),
        )
        last_x = np.arcsinh(np.sqrt(last_y) / self.scale)
        self.grid = np.arange(0, last_x + _GRID_STEP, _GRID_STEP)
        self.plain = make_interp_spline(
            self.grid, self._plain_curve(self._y(self.grid)), k=_SPLINE_DEGREE
        )

    def maxima(self) -> Maxima:
        """Return the local maxima on all curves, for all radii."""
        n_cells = len(self.curves) * len(self.grid) * max(len(self.radii), 32)
        n_batches = min(n_cells // _CELLS_AT_ONCE + 1, len(self.curves))
        parts = map(self._search, np.array_split(self.curves, n_batches))
        return Maxima(*map(np.concatenate, zip(*parts, strict=True)))

    def sources(self, maxima: Maxima, totals: Floats) -> Floats:
        """Return each maximum's mass on each leader, then on the unobserved event.

        A leader may stand for several equal events: `totals` is their joint share.
        """
        y, curve, rows = maxima.y, maxima.curve, np.arange(len(maxima.y))
        upper = log_root(y[:, None] + self.leader_distances, upper=True)
        shares = np.tile(np.r_[totals, 0, 0], (len(y), 1))
        shares[rows, curve] -= self.leader_shares[curve]
        lower = log_root(y + self.leader_distances[curve], upper=False)
        log_singled = self._log_singled(y, curve, lower)
        shift = np.maximum(log_singled, 0)
        masses = shares * np.exp(-upper - shift[:, None])
        masses[rows, curve] += np.exp(log_singled - shift)
        return masses[:, :PLAIN] / masses.sum(axis=1, keepdims=True)

    def _log_singled(self, y: Floats, curve: Integers, lower: Floats) -> Floats:
        """Return log(e / u) of the event singled out, in a form that allows e = 0."""
        return self.log_model[curve] + self.largest + 1 + y - np.exp(lower)

    def _y(self, x: Floats) -> Floats:
        return (self.scale * np.sinh(x)) ** 2

    def _plain_curve(self, y: Floats) -> Floats:
        """Return the columns log(sum of e / u), KL(e || p) and KL(p || m)."""
        log_roots = log_root(y[:, None] + self.distances, upper=True)
        log_total = np.log(np.exp(-log_roots) @ self.shares)
        log_tilts = -log_roots - log_total[:, None]
        excess = np.expm1(log_tilts)
        reached = (excess - log_tilts) @ self.shares
        divergence = ((1 + excess) * (log_tilts - self.distances)) @ self.shares
        return np.column_stack([log_total, reached, divergence + self.largest])

    def _point(self, x: Floats, curve: Integers) -> tuple[Floats, Floats, Floats]:
        """Return KL(e || p), KL(p || m) and the rate of the second in the first."""
        y = self._y(x)
        log_total, reached, plain_divergence = np.moveaxis(self.plain(x), -1, 0)
        share, z = self.leader_shares[curve], y + self.leader_distances[curve]
        upper, lower = log_root(z, upper=True), log_root(z, upper=False)
        others = np.maximum(1 - share * np.exp(-upper - log_total), 1e-300)
        singled = self._log_singled(y, curve, lower) - log_total
        growth = np.logaddexp(np.log(others), singled)
        rate = np.exp(-log_total - growth)
        divergence = self.largest + 1 + y - log_total - growth - rate
        return (
            reached + growth + share * (lower - upper),
            np.where(curve == PLAIN, plain_divergence, divergence),
            rate,
        )

    def _excess(self, x: Floats, curve: Integers, radius: Floats | float = 0) -> Floats:
        return self._point(x, curve)[0] - radius

    def _trace(self, curves: Integers) -> tuple[Floats, Floats]:
        """Return x and KL(e || p) along each curve, with a point at each dip."""
        x = np.tile(self.grid, (len(curves), 1))
        reached = self._excess(self.grid[None], curves[:, None])
        steps, inner = np.diff(reached), reached[:, 1:-1]
        # A dip may reach below a radius between two points of the grid.
        is_dip = (steps[:, :-1] < 0) & (steps[:, 1:] > 0) & (inner > self.radii.min())
        row, before = np.nonzero(is_dip & (curves != PLAIN)[:, None])
        if len(row):
            dips = find_minimum(
                self._excess,
                tuple(self.grid[before + i] for i in range(3)),
                args=(curves[row],),
                tolerances={"xatol": 1e-4},
            )
            found = row[dips.success], before[dips.success] + 1
            x[found], reached[found] = dips.x[dips.success], dips.f_x[dips.success]
        return x, reached

    def _search(self, curves: Integers) -> Maxima:
        # The maxima are where the plain curve falls through a radius, and where any
        # other rises through it.
        grid, reached = self._trace(curves)
        beyond = reached > self.radii[:, None, None]
        beyond[:, curves == PLAIN] ^= True
        radius, row, cell = np.nonzero(beyond[..., 1:] & ~beyond[..., :-1])
        curve, targets = curves[row], self.radii[radius]
        x = find_root(
            self._excess,
            (grid[row, cell], grid[row, cell + 1]),
            args=(curve, targets),
            tolerances={"xatol": 1e-7},
        ).x
        at_root, divergence, rate = self._point(x, curve)

        # A radius that holds a whole curve has a maximum at the curve's far end.
        holding, held = np.nonzero(~beyond[..., -1] & (curves != PLAIN))
        return Maxima(
            np.r_[radius, holding],
            np.r_[curve, curves[held]],
            self._y(np.r_[x, np.full(len(held), self.grid[-1])]),
            np.r_[
                divergence + rate * (targets - at_root), -self.log_model[curves[held]]
            ],
        )
