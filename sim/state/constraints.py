"""Constraints are what a pod asks of its node and neighbours, as plain, hashable data. Replicas share one copy."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"
NAMESPACE_LABEL = "kubernetes.io/metadata.name"
TEMPLATE_HASH_LABEL = "pod-template-hash"
HEALTH_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
"""Taint keys with these prefixes tell of a node's state, and not of what it is for."""
ANY_ADDRESS = "0.0.0.0"
# Python's `int` also takes spaces, underscores and other scripts' digits.
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(Struct, frozen=True, cache_hash=True, gc=False):
    """This is one condition on labels. `operator` is In, NotIn, Exists, DoesNotExist, Gt or Lt."""

    key: str
    operator: str = "In"
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        return len(self.values) == 1 and _compares(value or "", self.operator, self.values[0])


Selector = tuple[Requirement, ...]
"""All requirements must hold, so an empty one selects everything."""


def selects(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    """Tell whether the selector matches these labels. None selects nothing."""
    return selector is not None and all(each.holds(labels) for each in selector)


def _compares(value: str, operator: str, bound: str) -> bool:
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else operator == "Lt" and int(value) < int(bound)


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Toleration(Struct, frozen=True, cache_hash=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return _compares(taint.value, self.operator, self.value)
        return self.operator == "Exists" or self.value == taint.value


class NodeTerm(Struct, frozen=True, cache_hash=True, gc=False):
    """This is a term of node affinity. One without requirements selects no node."""

    labels: Selector = ()
    fields: Selector = ()
    """These requirements apply to `metadata.name`."""
    weight: int = 0
    """Only a preference has a weight."""

    def holds(self, name: str, labels: Mapping[str, str]) -> bool:
        named = selects(self.fields, {"metadata.name": name})
        return bool(self.labels or self.fields) and named and selects(self.labels, labels)


class PodTerm(Struct, frozen=True, gc=False):
    """A term names some other pods, and the node label whose value makes a *domain* around each of them."""

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...] = ("default",)
    namespace_selector: Selector | None = None
    """This selects further namespaces, by the one label that is known of them: their name."""
    weight: int = 0
    """Only a preference has a weight, which is below 0 for anti-affinity."""

    def covers(self, namespace: str) -> bool:
        return namespace in self.namespaces or selects(self.namespace_selector, {NAMESPACE_LABEL: namespace})

    def matches(self, pod: "Constraints") -> bool:
        return self.covers(pod.namespace) and selects(self.selector, dict(pod.labels))


class Spread(Struct, frozen=True, cache_hash=True, gc=False):
    """This is a topology spread constraint over the selected pods of the pod's own namespace."""

    topology_key: str
    selector: Selector | None
    max_skew: int = 1
    hard: bool = True
    min_domains: int = 1
    honours_affinity: bool = True
    """This says whether nodes that the pod's selector and node affinity rule out are left uncounted."""
    honours_taints: bool = False


class HostPort(Struct, frozen=True, gc=False):
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS

    def clashes(self, other: "HostPort") -> bool:
        overlap = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return overlap and (self.port, self.protocol) == (other.port, other.protocol)


class Constraints(Struct, frozen=True, cache_hash=True, gc=False):
    """The defaults are a pod that can go on any node without a taint."""

    # What other pods' rules see of it.
    namespace: str = "default"
    labels: tuple[tuple[str, str], ...] = ()
    replica_of: str = ""
    """Pods that share this are spread by default, unless they have a `spread` of their own."""
    terminating: bool = False

    # What it requires.
    node_selector: Selector = ()
    node_affinity: tuple[NodeTerm, ...] | None = None
    """Any one term must hold. None means that there is no such rule."""
    tolerations: tuple[Toleration, ...] = ()
    pod_affinity: tuple[PodTerm, ...] = ()
    pod_anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    other_requests: tuple[tuple[str, float], ...] = ()
    """These are the requests beside CPU and memory: ephemeral storage, huge pages and extended resources."""
    claims_volumes: bool = False
    claims_devices: bool = False
    """Either kind of claim may rule out nodes that pass every rule here."""

    # What it prefers.
    preferred_nodes: tuple[NodeTerm, ...] = ()
    preferred_pods: tuple[PodTerm, ...] = ()

    def admits(self, name: str, labels: Mapping[str, str], taints: Iterable[Taint] = ()) -> bool:
        """Tell whether it may run on this node, other pods aside."""
        wanted = self.node_affinity is None or any(term.holds(name, labels) for term in self.node_affinity)
        hard = (taint for taint in taints if taint.effect != "PreferNoSchedule")
        tolerated = all(any(each.covers(taint) for each in self.tolerations) for taint in hard)
        return wanted and tolerated and selects(self.node_selector, labels)

    @property
    def binds_others(self) -> bool:
        """Tell whether it bears on the placement of pods that have no rule about it."""
        terms = self.pod_affinity or self.pod_anti_affinity or self.preferred_pods
        return bool(terms or self.host_ports or self.other_requests)
