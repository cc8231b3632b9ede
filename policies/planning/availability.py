"""What is free, and what pods need of it: millicores, bytes and pod slots, as exact integers."""

from collections.abc import Sequence

import numpy as np

from sim.layout import Doubles, Ints
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod


def free_on(state: ClusterState, nodes: Ints) -> Ints:
    """`[nodes, 3]`: what requests leave free."""
    table = state.nodes
    amounts = table.allocatable.take(nodes, axis=0) - table.requested.take(nodes, axis=0)
    return np.maximum(_exact(amounts, table.max_pods[nodes] - table.pod_count[nodes]), 0)


def free_in_cluster(state: ClusterState) -> Ints:
    total: Ints = free_on(state, state.nodes.rows()).sum(axis=0)
    return total


def needs_of(pods: Sequence[Pod]) -> Ints:
    """`[pods, 3]`."""
    return _exact(np.array([pod.requests for pod in pods]).reshape(-1, 2), np.ones(len(pods), np.int64))


def _exact(amounts: Doubles, slots: Ints) -> Ints:
    return np.column_stack([np.rint(amounts * [1000, 1]).astype(np.int64), slots])
