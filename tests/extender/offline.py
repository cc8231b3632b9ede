"""An extender that is fed by hand and serves nothing, for tests of its decisions."""

import msgspec
import numpy as np

from extender.cluster.objects import NodeObject, PodObject
from extender.cluster.workloads import describe
from extender.local import objects
from extender.options import ServeOptions
from extender.service import Extender
from sim.clock import ManualClock
from sim.layout import GIB

NOW = 1_750_000_000.0


def as_pod(pod):
    return msgspec.json.decode(msgspec.json.encode(pod), type=PodObject)


def as_node(node):
    return msgspec.json.decode(msgspec.json.encode(node), type=NodeObject)


class Offline(Extender):
    """Nodes of 16 cores that use the given shares of them; None for a node without samples."""

    def __init__(self, cpu_shares, **overrides):
        self.clock = ManualClock(NOW)
        super().__init__(ServeOptions(overrides=overrides), self.clock)
        for name, share in cpu_shares.items():
            self.add_node(objects.node(name), share)
        self.advisor.ready = True

    def add_node(self, node, cpu_share):
        self.mirror.put_node(as_node(node))
        if cpu_share is not None:
            row = self.state.nodes.row_of[node["metadata"]["name"]]
            self.state.record_nodes(np.array([row]), np.array([[16 * cpu_share, 8 * GIB]]), self.clock())
        self.state.refresh(self.clock())

    def see(self, pod, event="MODIFIED"):
        self.pod_store.put(as_pod(pod), event)

    def prioritize(self, pod, names=None):
        names = names or list(self.mirror.nodes)
        judgement = self.advisor.prioritize(as_pod(pod), describe(as_pod(pod)), names)
        self.advisor.conclude(judgement, names)
        points = zip(judgement.favoured, judgement.points, strict=True) if judgement.steers else ()
        return {self.state.nodes.keys[row]: each for row, each in points}

    def filter(self, pod, names=None):
        return self.advisor.filter(as_pod(pod), describe(as_pod(pod)), names or list(self.mirror.nodes))

    def pod_counts(self):
        nodes = self.state.nodes
        return {name: int(nodes.pod_count[row]) for name, row in nodes.row_of.items() if nodes.pod_count[row]}

    def count(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"dovetail_{name}", labels) or 0
