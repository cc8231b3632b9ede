"""Episodes small enough to work out on paper."""

import numpy as np

from sim.layout import GIB
from sim.replay.episode import Episode, EpisodeNode, EpisodePods


def episode_of(pods, nodes=1, steps=12, arrivals=0, lives=1000, **more):
    """Nodes have 10 cores and 10 GiB. A pod is (requested, used) of both, and is a workload of its own."""
    count, unit = len(pods), np.array([1, GIB], float)
    requested, used = np.array(pods, float).reshape(count, 2).T
    return Episode(
        seed=0,
        nodes=tuple(EpisodeNode(f"n{index}", (10.0, 10.0 * GIB), {}) for index in range(nodes)),
        pods=EpisodePods(
            np.arange(count),
            np.zeros(count, int) + arrivals,
            np.zeros(count, int) + lives,
            requested[:, None] * unit,
        ),
        workloads=tuple(f"w{index}" for index in range(count)),
        usage=np.tile(used[:, None] * unit, (steps, 1, 1)).astype(np.float32),
        start_seconds=1_800_000_000.0,
        first_step=0,
        first_measured_step=0,
        **more,
    )
