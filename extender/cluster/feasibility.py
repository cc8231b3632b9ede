"""The nodes that kube-scheduler could have chosen, for bindings that nobody asked us about."""

from collections.abc import Mapping
from itertools import islice

import msgspec
import numpy as np

from extender.cluster.mirror import Mirror
from extender.cluster.objects import Fields, PodObject, Taint
from sim.layout import Ints
from sim.state.pods import Pod

# kube-scheduler itself looks at no more than this many, even among 5,000.
MAX_CANDIDATES = 500
CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Requirement(Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            lead = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return lead > 0 if self.operator == "Gt" else lead < 0


class Term(Fields, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def holds(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.match_expressions or self.match_fields)
            and all(item.holds(labels) for item in self.match_expressions)
            and all(item.holds({"metadata.name": name}) for item in self.match_fields)
        )


class Selector(Fields, frozen=True):
    node_selector_terms: tuple[Term, ...] = ()


class NodeAffinity(Fields, frozen=True):
    required: Selector | None = msgspec.field(default=None, name=REQUIRED)


class PodAffinity(Fields, frozen=True):
    required: tuple[Fields, ...] = msgspec.field(default=(), name=REQUIRED)


class Affinity(Fields, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Toleration(Fields, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class _Obstacle(Fields, frozen=True):
    """The telling field of a spread constraint, a volume or a port."""

    when_unsatisfiable: str = ""
    persistent_volume_claim: Fields | None = None
    ephemeral: Fields | None = None
    host_port: int = 0


_OBSTACLES = msgspec.json.Decoder(list[_Obstacle] | None)


def feasible_nodes(mirror: Mirror, item: PodObject, pod: Pod) -> Ints | None:
    """Rows, from the pod's own node on. None if its rules depend on other pods or on volumes."""
    spec, nodes = item.spec, mirror.state.nodes
    affinity = msgspec.json.decode(spec.affinity, type=Affinity | None) or Affinity()
    if affinity.pod_affinity.required or affinity.pod_anti_affinity.required or _has_obstacle(item):
        return None
    wanted = msgspec.json.decode(spec.node_selector, type=dict[str, str] | None) or {}
    tolerations = msgspec.json.decode(spec.tolerations, type=list[Toleration] | None) or []
    selector = affinity.node_affinity.required

    def admits(row: int) -> bool:
        name, labels = str(nodes.keys[row]), nodes.labels[row]
        node = mirror.nodes[name].spec
        return (
            name in mirror.scorable
            and wanted.items() <= labels.items()
            and (not selector or any(term.holds(name, labels) for term in selector.node_selector_terms))
            and all(
                taint.effect == "PreferNoSchedule" or any(each.covers(taint) for each in tolerations)
                for taint in ((*node.taints, CORDON) if node.unschedulable else node.taints)
            )
        )

    landed = mirror.scorable.get(spec.node_name)
    if landed is None:
        return None
    room = (nodes.requested + pod.requests <= nodes.allocatable * (1 + 1e-9)).all(axis=1)
    room &= nodes.used & (nodes.pod_count < nodes.max_pods)
    room[landed] = False
    rows = np.flatnonzero(room)
    others = filter(admits, np.roll(rows, -np.searchsorted(rows, landed)).tolist())
    return np.array([landed, *islice(others, MAX_CANDIDATES - 1)])


def _has_obstacle(item: PodObject) -> bool:
    spec = item.spec
    lists = [spec.topology_spread_constraints, spec.volumes, *(each.ports for each in spec.containers or ())]
    return any(
        entry.when_unsatisfiable == "DoNotSchedule"
        or entry.persistent_volume_claim
        or entry.ephemeral
        or entry.host_port
        for raw in lists
        for entry in _OBSTACLES.decode(raw) or ()
    )
