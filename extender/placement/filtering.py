"""The opt-in filter."""

import numpy as np

from extender.config.schema import FilterConfig
from sim.layout import RESOURCES, Ints
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod


def over_the_limit(state: ClusterState, pod: Pod, rows: Ints, config: FilterConfig) -> dict[str, str]:
    """The reason for each node that would be forecast above a limit; none if all measured nodes would.

    A node without recent samples is never barred, but neither does it count as a place to go.
    """
    nodes = state.nodes
    rows = rows[~nodes.stale[rows]]
    job = state.profile(pod)[:, : config.hours] * nodes.per_unit[rows][..., None]
    peaks = (nodes.shares[rows, :, : config.hours] + job).max(axis=2)
    limits = config.max_cpu, config.max_memory
    over = peaks > limits
    barred = over.any(axis=1)
    if barred.all():
        return {}
    # The scheduler groups nodes by equal reasons in the pod's events, so these hold no figure of the node.
    reasons = [
        f"dovetail forecasts {resource} above {limit:.0%} within {config.hours} h"
        for resource, limit in zip(RESOURCES, limits, strict=True)
    ]
    causes = np.argmax(over[barred], axis=1).tolist()
    return {
        str(nodes.keys[row]): reasons[cause] for row, cause in zip(rows[barred].tolist(), causes, strict=True)
    }
