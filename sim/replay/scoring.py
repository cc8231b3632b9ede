"""kube-scheduler's built-in scores, 0 to 100 per node, in its own integer arithmetic.

`requested` includes the incoming pod. Arrays are `[resources, nodes]`, in millicores and bytes.
"""

import math

import numpy as np

from sim.layout import Ints

SPREAD_WEIGHT = 2


def least_allocated(requested: Ints, allocatable: Ints) -> Ints:
    """The mean over resources of (allocatable - requested) x 100 / allocatable, and not below 0."""
    scores = np.maximum(allocatable - requested, 0) * 100 // allocatable
    mean: Ints = (scores[0] + scores[1]) // 2
    return mean


def most_allocated(requested: Ints, allocatable: Ints) -> Ints:
    """The mean over resources of min(requested, allocatable) x 100 / allocatable."""
    scores = np.minimum(requested, allocatable) * 100 // allocatable
    mean: Ints = (scores[0] + scores[1]) // 2
    return mean


def balanced_allocation(requested: Ints, allocatable: Ints) -> Ints:
    """100 x (1 - |CPU share - memory share| / 2), truncated."""
    shares = np.minimum(requested / allocatable, 1)
    scores: Ints = ((1 - np.abs(shares[0] - shares[1]) / 2) * 100).astype(np.int64)
    return scores


def replica_spread(peers_on_node: Ints, zone: Ints | None = None, peers_in_zone: Ints | None = None) -> Ints:
    """PodTopologySpread's defaults: maxSkew 3 over hosts and 5 over zones. `zone` is -1 without a label."""
    raw = peers_on_node * math.log(len(peers_on_node) + 2) + 2
    if zone is not None and peers_in_zone is not None:
        raw += np.where(zone >= 0, peers_in_zone * math.log(len(np.unique(zone)) + 2) + 4, 0)
    rounded = (raw + 0.5).astype(np.int64)
    highest = rounded.max()
    scores: Ints = 100 * (highest + rounded.min() - rounded) // highest
    return scores


def nodes_to_find(nodes: int) -> int:
    """How many feasible nodes the search stops at, with `percentageOfNodesToScore` left automatic."""
    if nodes < 100:
        return nodes
    return max(100, nodes * max(5, 50 - nodes // 125) // 100)
