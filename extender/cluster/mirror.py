"""The cluster's nodes and pods, reflected in the state."""

import math
import sys
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain

from msgspec import Struct

from extender.cluster.objects import Address, NodeObject, NodeSpec, PodObject, Quantity
from extender.cluster.quantity import thousandths
from extender.cluster.queue import Queue
from extender.cluster.workloads import describe
from extender.config.schema import Config
from sim.clock import Clock
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
KUBELET_PORT = 10250

BindingListener = Callable[[PodObject, Pod, bool], None]
"""Told of a newly bound pod before it is counted, and whether the watch saw the binding happen."""


class KnownNode(Struct, frozen=True, gc=False):
    uid: str
    seen_at: float
    spec: NodeSpec
    addresses: tuple[Address, ...]
    kubelet_port: int
    extended_resources: tuple[str, ...]


class BoundPod(Struct, frozen=True, gc=False):
    """There are 150,000 of these, so they share their parts and stay out of the garbage collector."""

    full_name: str
    node: str
    since: float
    workload: str
    requests: tuple[float, float]
    limits: tuple[float, float]


class Mirror:
    """A pod counts once: on its node if the watch shows one, else for a while on the likeliest node."""

    def __init__(self, state: ClusterState, config: Config, clock: Clock) -> None:
        self.state = state
        self.clock = clock
        self.nodes: dict[str, KnownNode] = {}
        self.scorable: dict[str, int] = {}
        """The rows of the nodes that may get points: those without accelerators."""
        self.node_changes = 0
        """Rises whenever a node gets or loses its row, or its place in `scorable`."""
        self.least_allocatable = (math.inf, math.inf)
        """No node has, or ever had, fewer cores or bytes."""
        self.bound: dict[str, BoundPod] = {}
        self.uid_of: dict[str, str] = {}
        """Of bound pods, by NAMESPACE/NAME."""
        self.assumed: dict[str, float] = {}
        """Since when each pod has been charged to its likeliest node, oldest first."""
        self.queue = Queue(state, config.scheduler_name)
        self.on_binding: BindingListener = lambda item, pod, witnessed: None
        self._homeless: dict[str, set[str]] = {}
        """Bound pods by the name of a node that is not, or not yet, in the state."""
        self._accelerators = config.accelerator_resources

    def configure(self, config: Config) -> None:
        self.queue.serve(config.scheduler_name)
        if config.accelerator_resources != self._accelerators:
            self._accelerators = config.accelerator_resources
            for name in self.state.nodes:
                self._classify(name)

    # Nodes

    def put_node(self, item: NodeObject) -> None:
        name, status, state = sys.intern(item.metadata.name), item.status, self.state
        if name in self.nodes and self.nodes[name].uid != item.metadata.uid:
            self.drop_node(name)
        amounts = {resource: _amount(quantity) for resource, quantity in (status.allocatable or {}).items()}
        self.nodes[name] = KnownNode(
            item.metadata.uid,
            self.nodes[name].seen_at if name in self.nodes else self.clock(),
            item.spec,
            status.addresses,
            status.daemon_endpoints.kubelet_endpoint.port or KUBELET_PORT,
            tuple(resource for resource, amount in amounts.items() if "/" in resource and amount),
        )
        allocatable = amounts.get("cpu", 0.0), amounts.get("memory", 0.0)
        if not all(allocatable):
            self._take_out(name)
            return
        cores, size = self.least_allocatable
        self.least_allocatable = min(cores, allocatable[0]), min(size, allocatable[1])
        labels = {sys.intern(key): sys.intern(value) for key, value in (item.metadata.labels or {}).items()}
        self.node_changes += name not in state.nodes
        state.set_node(name, allocatable, int(min(amounts.get("pods", 110), 2**31)), labels)
        self._classify(name)
        for uid in self._homeless.pop(name, ()):
            self._count(uid)

    def drop_node(self, name: str) -> None:
        self._take_out(name)
        self.nodes.pop(name, None)

    def _take_out(self, name: str) -> None:
        """A node's pods outlive it for a while, and count again should it come back."""
        nodes = self.state.nodes
        if name in nodes:
            uids = {str(self.state.pods.keys[row]) for row in nodes.pods[nodes.row_of[name]]}
            if bound := {uid for uid in uids if uid in self.bound}:
                self._homeless[name] = bound
            self.state.remove_node(name)
            self.scorable.pop(name, None)
            self.node_changes += 1

    def _classify(self, name: str) -> None:
        resources, was_scorable = self.nodes[name].extended_resources, name in self.scorable
        if any(fnmatchcase(resource, pattern) for resource in resources for pattern in self._accelerators):
            self.scorable.pop(name, None)
        else:
            self.scorable[name] = self.state.nodes.row_of[name]
        self.node_changes += was_scorable != (name in self.scorable)

    # Pods

    def put_pod(self, item: PodObject, event: str) -> None:
        uid, node = item.key, item.spec.node_name
        if item.status.phase in ("Succeeded", "Failed"):
            self.drop_pod(uid)
            return
        pod = describe(item)
        if not node:
            self.queue.put(item, pod)
            return
        known = self.bound.get(uid)
        if known is None:
            self.drop_pod(uid)
            self.on_binding(item, pod, event == "MODIFIED")
            since = self.clock()
            started = item.status.start_time or item.metadata.creation_timestamp
            if event == "LISTED" and started:
                since = min(since, started.timestamp())
        elif (known.workload, known.requests, known.limits) == (pod.workload, pod.requests, pod.limits):
            return
        else:
            since = known.since
        bound = self.bound[uid] = BoundPod(
            item.full_name, sys.intern(node), since, pod.workload, _shared(pod.requests), _shared(pod.limits)
        )
        self.uid_of[bound.full_name] = uid
        self._count(uid, pod)

    def drop_pod(self, uid: str) -> None:
        self.state.remove(uid)
        self.queue.drop(uid)
        self.assumed.pop(uid, None)
        if bound := self.bound.pop(uid, None):
            if self.uid_of.get(bound.full_name) == uid:
                del self.uid_of[bound.full_name]
            if bound.node in self._homeless:
                self._homeless[bound.node].discard(uid)
                if not self._homeless[bound.node]:
                    del self._homeless[bound.node]

    def _count(self, uid: str, pod: Pod | None = None) -> None:
        bound = self.bound[uid]
        node = self.state.nodes.row_of.get(bound.node)
        if node is None:
            self._homeless.setdefault(bound.node, set()).add(uid)
        else:
            self.state.place(pod or Pod(uid, bound.workload, bound.requests, bound.limits), node, bound.since)

    # Pods whose binding has yet to show

    def assume(self, pod: Pod, node: int) -> None:
        if pod.uid not in self.bound and self.state.nodes.used[node]:
            self.assumed.pop(pod.uid, None)
            now = self.assumed[pod.uid] = self.clock()
            self.state.place(pod, node, now)
            self.queue.hold(pod.uid)

    def forget_assumption(self, uid: str) -> None:
        if self.assumed.pop(uid, None) is not None:
            self.state.remove(uid)
            self.queue.release(uid)

    def overdue(self, seconds: float) -> list[str]:
        """The pods that were assumed longer ago than this."""
        oldest = self.clock() - seconds
        return [uid for uid, since in self.assumed.items() if since <= oldest]


class NodeStore:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def put(self, item: NodeObject, event: str) -> None:
        self._mirror.put_node(item)

    def drop(self, key: str) -> None:
        self._mirror.drop_node(key)

    def keys(self) -> Iterable[str]:
        return self._mirror.nodes


class PodStore:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def put(self, item: PodObject, event: str) -> None:
        self._mirror.put_pod(item, event)

    def drop(self, key: str) -> None:
        self._mirror.drop_pod(key)

    def keys(self) -> Iterable[str]:
        return chain(self._mirror.bound, self._mirror.queue.unbound)


def _amount(quantity: Quantity) -> float:
    try:
        return thousandths(quantity) / 1000
    except ValueError:
        return 0.0


@lru_cache(maxsize=4096)
def _shared(amounts: tuple[float, float]) -> tuple[float, float]:
    return amounts
