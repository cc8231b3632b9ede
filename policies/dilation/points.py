"""From costs to the extender's 0 to 10 points."""

import numpy as np

from sim.layout import Bools, Doubles, Floats
from sim.policy import MAX_POINTS

# Risks are costs per share of a node that the pod takes. Below this one, nodes count as equally safe.
CALM_RISK = 0.01
POINTS_PER_E_FOLD = 5.0


def points_for(risks: Floats, stale: Bools) -> Doubles:
    """Whole points that grow with how many times safer a node is than the riskiest; 0 for all when calm.

    The safest node gets at most 10, so a node far riskier than it gets none. A node without recent
    samples gets no more than half of the best measured node's points.
    """
    if stale.all():
        return np.zeros(len(risks))
    danger = POINTS_PER_E_FOLD * np.log(np.maximum(risks, CALM_RISK), dtype=np.float64)
    zero = min(danger.max(), danger[~stale].min() + MAX_POINTS)
    points: Doubles = np.rint(np.maximum(zero - danger, 0))
    if stale.any():
        points[stale] = np.minimum(points[stale], points[~stale].max() // 2)
    return points
