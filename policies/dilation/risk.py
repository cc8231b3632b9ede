"""Risks are costs per size of the job. The extender's scores from 0 to 10 come from them.

The compiled descent has its own versions of these functions: see `zooming`.
"""

import numpy as np

from sim.layout import HOT_SHARE, Bools, Doubles, Floats, Ints
from sim.policy import MAX_POINTS
from sim.state.cells import Cells
from sim.state.nodes import Nodes

# Requests take room from later pods even where they go unused, so they count for a little of a job's size.
REQUEST_SIZE = 0.1
LEAST_SIZE = 1e-5
# Differences in risk count linearly up to about this much, and by their ratio beyond it.
RISK_UNIT = 0.035
POINTS_PER_UNIT = 17.0
# A node with this many times the cores of all the others together, as a virtual one has, sets no scale for them.
OUTSIZED = 4.0
# A node measured above `HOT_SHARE` of its CPU scores 0 beside one below this that is not forecast hot either.
COOL_SHARE = 0.6


def job_size(job: Cells) -> Floats:
    """Return the share of each cell that the job takes, summed over resources.

    A *risk* is a cost per size, so that a small pod keeps off a hot node as firmly as a large one does.
    """
    size: Floats = (job.usage.sum(-1) / job.usage.shape[-1] + REQUEST_SIZE * job.requested).sum(
        -1
    ) + LEAST_SIZE
    return size


def points_for(risks: Floats, stale: Bools, cores: Doubles | None = None) -> Doubles:
    """Return whole scores for how much safer a node is than the riskiest; 0 for all where they differ little.

    The safest node gets at most 10, so a node far riskier than it gets none. But one gap may take only half
    of the scale from the nodes beyond it, which would otherwise all be equal wherever the safest cannot win.
    A node without recent samples gets no more than half of the best measured node's score.
    """
    if stale.all():
        return np.zeros(len(risks))
    danger = POINTS_PER_UNIT * np.arcsinh(risks / RISK_UNIT, dtype=np.float64)
    ordinary = ~stale if cores is None else ~stale & (cores < OUTSIZED * (cores.sum() - cores))
    scale = np.sort(danger[ordinary if ordinary.any() else ~stale])
    zero = min(danger.max(), scale[0] + MAX_POINTS)
    points = zero - danger
    # Only the first wide gap can lie within the scale.
    for beyond in scale[1:][np.diff(scale) > MAX_POINTS / 2][:1]:
        near = scale[scale < beyond][-1]
        excess = beyond - near - max(MAX_POINTS / 2, MAX_POINTS - (scale[-1] - beyond))
        if excess > 0:
            closer = np.where(danger > near, np.maximum(danger - excess, near), danger)
            points = min(closer.max(), scale[0] + MAX_POINTS) - closer
    whole: Doubles = np.rint(points).clip(0, MAX_POINTS)
    whole[stale] = np.minimum(whole[stale], whole[~stale].max() // 2)
    return whole


def too_hot(nodes: Nodes, candidates: Ints) -> Bools:
    """Return the nodes that score 0 whatever their risk: what is measured now outranks what was expected."""
    measured = nodes.measured_cpu[candidates]
    hot: Bools = (measured > HOT_SHARE) & (
        (measured < COOL_SHARE) & (nodes.peak[candidates] < HOT_SHARE)
    ).any()
    return hot
