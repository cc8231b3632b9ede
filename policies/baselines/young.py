"""Pods that a node's metrics do not show yet."""

import numpy as np

from sim.layout import RESOURCES, Doubles, Ints
from sim.state.cluster_state import ClusterState


def placed_since_sample(state: ClusterState, margin_seconds: float) -> Ints:
    """The rows of the pods placed later than `margin_seconds` before their node's latest sample."""
    pods = state.pods
    return np.flatnonzero(pods.used & (pods.placed_at > state.nodes.sampled_at[pods.node] - margin_seconds))


def total_by_node(state: ClusterState, pods: Ints, amounts: Doubles, candidates: Ints) -> Doubles:
    """The sum of `amounts`, `[pods, resources]`, on each candidate."""
    totals = np.zeros((len(state.nodes.used), len(RESOURCES)))
    np.add.at(totals, state.pods.node[pods], amounts)
    return totals[candidates]
