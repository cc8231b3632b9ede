"""This module compares requests with allocatable, in kube-scheduler's whole units: millicores, bytes and pods."""

from collections.abc import Sequence

import numpy as np

from sim.compiled import twin_in
from sim.layout import CPU, MEMORY, Bools, Doubles, Ints
from sim.state.nodes import Nodes
from sim.state.pods import Pod

UNITS = (1000.0, 1.0)
"""A core has this many units, and so has a byte."""
# The Cluster Autoscaler's default: it removes a node of which less than this is requested.
DRAIN_BELOW_SHARE = 0.5


@twin_in("sim.kube._loops")
def has_room(nodes: Nodes, pod: Pod) -> Bools:
    """Tell for each row of the node table whether the pod fits. A resource it does not request may be overbooked."""
    room: Bools = nodes.pod_count < nodes.max_pods
    for resource, (amount, units) in enumerate(zip(pod.requests, UNITS, strict=True)):
        if amount:
            # Half a unit covers the rounding in the sum of a node's requests.
            room &= nodes.allocatable[:, resource] - nodes.requested[:, resource] > amount - 0.5 / units
    return room


def requested_share(nodes: Nodes, rows: Ints) -> Doubles:
    """Return the requested share of each node's fuller resource."""
    shares = nodes.requested.take(rows, axis=0) / nodes.allocatable.take(rows, axis=0)
    share: Doubles = np.maximum(shares[:, CPU], shares[:, MEMORY]).round(12)
    return share


def free_on(nodes: Nodes, rows: Ints) -> Ints:
    """Return the millicores, bytes and pods that requests leave free, as `[rows, 3]`."""
    amounts = nodes.allocatable.take(rows, axis=0) - nodes.requested.take(rows, axis=0)
    return np.maximum(_whole(amounts, nodes.max_pods[rows] - nodes.pod_count[rows]), 0)


def needs_of(pods: Sequence[Pod]) -> Ints:
    """Return the millicores, bytes and pod slot that each pod needs, as `[pods, 3]`."""
    return _whole(np.array([pod.requests for pod in pods]).reshape(-1, 2), np.ones(len(pods), np.int64))


def whole_requests(requests: Doubles) -> Doubles:
    """Round `[..., resources]` up to millicores and bytes, as Kubernetes does."""
    whole: Doubles = np.ceil(np.round(requests * UNITS, 6)) / UNITS
    return whole


def _whole(amounts: Doubles, slots: Ints) -> Ints:
    return np.column_stack([np.rint(amounts * UNITS).astype(np.int64), slots])
