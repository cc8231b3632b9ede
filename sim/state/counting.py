"""The entries that one pod makes in the tables. Each function has a compiled twin."""

from sim.compiled import twin_in
from sim.state.nodes import Nodes
from sim.state.pods import Pod, Pods, Workloads


@twin_in("sim.state._loops")
def note_wanted(workloads: Workloads, workload: int, requests: tuple[float, float], now: float) -> bool:
    """Returns whether the workload has a forecast."""
    workloads.requests[workload], workloads.wanted_at[workload] = requests, now
    return bool(workloads.has_forecast[workload])


@twin_in("sim.state._loops")
def fill_in(pods: Pods, row: int, pod: Pod, node: int, workload: int, at: float) -> None:
    pods.node[row], pods.workload[row], pods.placed_at[row] = node, workload, at
    pods.requests[row], pods.limits[row] = pod.requests, pod.limits


@twin_in("sim.state._loops")
def count(nodes: Nodes, workloads: Workloads, pods: Pods, row: int, sign: int, edit: int) -> tuple[int, int]:
    """Add a pod to the totals of its node and workload, or with a sign of -1 take it off. Returns those two."""
    node, workload = int(pods.node[row]), int(pods.workload[row])
    workloads.pod_count[workload] += sign
    nodes.pod_count[node] += sign
    nodes.edited[node] = edit
    # An empty node is left with no rounding error.
    nodes.requested[node] = nodes.requested[node] + sign * pods.requests[row] if nodes.pod_count[node] else 0
    return node, workload
