"""The untrained rule."""

import numpy as np

from sim.layout import Floats

# The penalty starts well below a full node, because the forecast is not the future.
KNEE = 0.4


def greedy_cost(cells: Floats, job: Floats) -> Floats:
    """The rise of sum(max(0, share - KNEE) ** 3) over resources and ticks, per share that the job takes."""
    before = np.maximum(cells - KNEE, 0)
    after = np.maximum(cells + job - KNEE, 0)
    rise = (after * after * after - before * before * before).sum(axis=(1, 2))
    cost: Floats = rise / np.maximum(job.sum(axis=(1, 2)), 1e-9)
    return cost
