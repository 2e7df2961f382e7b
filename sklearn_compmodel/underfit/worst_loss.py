"""The largest expected loss over the distributions that the data do not reject."""

import numpy as np

from .._typing import Floats
from .summary import Losses

# Logarithms of (v - largest loss) / (range of the losses).
_GRID = np.arange(-36.0, 24.0, 0.5)
_NEWTON_STEPS = 2


def worst_loss(losses: Losses, radii: Floats, unobserved: float = -np.inf) -> Floats:
    """Return the supremum of ``p @ loss`` over ``KL(e || p) <= r`` for each radius.

    It equals the minimum of ``v - exp(e @ log(v - loss) - r)`` over all v above the
    largest loss, which is convex in v. `unobserved` is the largest loss of an event
    that was not observed but may get mass.
    """
    shares = losses.weights / losses.total
    largest = max(losses.values.max(), unobserved)
    scale = largest - losses.values.min()
    if scale == 0:
        return np.full(len(radii), largest)
    distances = (largest - losses.values) / scale

    def tilt(log_margins: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the mean log ratio, the radius reached and how fast it falls."""
        ratios = distances * np.exp(-log_margins)[:, None]
        mean_log = np.log1p(ratios) @ shares
        tilts = 1 / (1 + ratios)
        totals = tilts @ shares
        excess = tilts / totals[:, None] - 1
        reached = (excess - np.log(tilts / totals[:, None])) @ shares
        return mean_log, np.maximum(reached, 1e-300), totals * (excess**2 @ shares)

    # The minimum is where the radius reached equals r. On a log-log scale that curve
    # is nearly straight between the points of the grid.
    targets = np.log(np.clip(radii, 1e-300, 1e300))
    log_margins = np.interp(-targets, -np.log(tilt(_GRID)[1]), _GRID)
    for _ in range(_NEWTON_STEPS):
        _, reached, fall = tilt(log_margins)
        step = (np.log(reached) - targets) * reached / np.maximum(fall, 1e-200)
        log_margins = np.clip(log_margins + np.clip(step, -0.5, 0.5), *_GRID[[0, -1]])
    mean_log = tilt(log_margins)[0]
    worst = largest - scale * np.exp(log_margins) * np.expm1(mean_log - radii)
    return np.minimum(worst, largest)
