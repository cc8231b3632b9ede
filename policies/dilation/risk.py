"""Risks: costs per size of the job, and from them the extender's 0 to 10 points.

The compiled descent has twins of both functions: see `zooming`.
"""

import numpy as np

from sim.layout import Bools, Doubles, Floats
from sim.policy import MAX_POINTS
from sim.state.cells import Cells

# Requests take room from later pods even where they go unused, so they count for a little of a job's size.
REQUEST_SIZE = 0.1
LEAST_SIZE = 1e-5
# Differences in risk count linearly up to about this much, and by their ratio beyond it.
RISK_UNIT = 0.035
POINTS_PER_UNIT = 17.0


def job_size(job: Cells) -> Floats:
    """The share of each cell that the job takes, summed over resources.

    A *risk* is a cost per size, so that a small pod keeps off a hot node as firmly as a large one does.
    """
    size: Floats = (job.usage.mean(-1) + REQUEST_SIZE * job.requested).sum(-1) + LEAST_SIZE
    return size


def points_for(risks: Floats, stale: Bools) -> Doubles:
    """Whole points for how much safer a node is than the riskiest; 0 for all where they differ little.

    The safest node gets at most 10, so a node far riskier than it gets none. A node without recent
    samples gets no more than half of the best measured node's points.
    """
    any_stale = stale.any()
    if any_stale and stale.all():
        return np.zeros(len(risks))
    danger = POINTS_PER_UNIT * np.arcsinh(risks / RISK_UNIT, dtype=np.float64)
    zero = min(danger.max(), (danger[~stale] if any_stale else danger).min() + MAX_POINTS)
    points: Doubles = np.rint(np.maximum(zero - danger, 0))
    if any_stale:
        points[stale] = np.minimum(points[stale], points[~stale].max() // 2)
    return points
