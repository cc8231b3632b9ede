"""The arithmetic of one pod on the tensor. Each function has a compiled twin."""

import numpy as np

from sim.compiled import twin_in
from sim.state.nodes import Nodes
from sim.state.pods import Workloads


@twin_in("sim.state._loops")
def add_replica(nodes: Nodes, node: int, workloads: Workloads, workload: int, sign: int) -> None:
    """Add a workload's forecast to a node's shares, or with a sign of -1 take it off."""
    shares, per_unit = nodes.shares[node], sign * nodes.per_unit[node]
    shares += workloads.forecast[workload] * per_unit[:, None]
    nodes.ceiling[node] += workloads.ceiling[workload] * per_unit
    nodes.peak[node] = shares.max()


@twin_in("sim.state._loops")
def summary_of(workloads: Workloads, workload: int) -> tuple[int, list[float]]:
    """How many hours of its past week are known, and its highest forecast amount of each resource."""
    hours = workloads.hours_known(np.array([workload])).item()
    return hours, workloads.forecast[workload].max(axis=1).tolist()
