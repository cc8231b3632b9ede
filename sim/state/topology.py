"""kube-scheduler's rules look up the nodes' labels and taints here, and which kinds of pod are where."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from sim.layout import Doubles, Ints
from sim.state.constraints import Constraints, Taint
from sim.state.nodes import Nodes

Answer = TypeVar("Answer")

# Each is an array over the nodes. A DaemonSet asks a new question with every pod.
KEPT_ANSWERS = 256
# An extender that steers never asks, and counting many pods in a row is several times quicker.
NOTED_PODS = 128
# A kind that is on this share of the nodes is also counted in an array, once it has been asked about.
WIDESPREAD = 1 / 32


class Topology:
    """Arrays are by row of the node table. Pods with equal constraints are one *kind*, and are matched once."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.taints: dict[int, tuple[Taint, ...]] = {}
        """Only the nodes that have taints are listed."""
        self.other_allocatable: dict[int, Mapping[str, float]] = {}
        self.placed: dict[Constraints, dict[int, int]] = {}
        """This counts how many pods of each kind are on each node."""
        self.in_namespace: dict[str, set[Constraints]] = {}
        self.replicas_of: dict[str, set[Constraints]] = {}
        self.binding_others: set[Constraints] = set()
        self._noted: list[tuple[Constraints, int, int]] = []
        self._answers: dict[Hashable, Any] = {}
        self._widespread: dict[Constraints, Doubles] = {}

    def set_node(
        self, node: int, labels: Mapping[str, str], taints: tuple[Taint, ...], other: Mapping[str, float]
    ) -> None:
        self.other_allocatable[node] = other
        if (self._nodes.labels.get(node), self.taints.get(node, ())) != (labels, taints):
            self._nodes.labels[node] = dict(labels)
            self.taints.pop(node, None)
            if taints:
                self.taints[node] = taints
            self._answers.clear()

    def remove_node(self, node: int) -> None:
        del self._nodes.labels[node], self.other_allocatable[node]
        self.taints.pop(node, None)
        self._answers.clear()

    def note(self, kind: Constraints, node: int, sign: int) -> None:
        """Note that a pod comes to a node, or with a sign of -1 leaves it. `catch_up` counts it."""
        self._noted.append((kind, node, sign))
        if len(self._noted) >= NOTED_PODS:
            self.catch_up()

    def catch_up(self) -> None:
        for change in self._noted:
            self._count(*change)
        self._noted.clear()

    def _count(self, kind: Constraints, node: int, sign: int) -> None:
        counts = self.placed.get(kind)
        if counts is None:
            counts = self.placed[kind] = {}
            self.in_namespace.setdefault(kind.namespace, set()).add(kind)
            self.replicas_of.setdefault(kind.replica_of, set()).add(kind)
            if kind.binds_others:
                self.binding_others.add(kind)
        count = counts.pop(node, 0) + sign
        if (kept := self._widespread.get(kind)) is not None:
            if len(kept) == len(self._nodes.used) and len(counts) >= WIDESPREAD * len(kept):
                kept[node] = count
            else:
                del self._widespread[kind]
        if count:
            counts[node] = count
        elif not counts:
            del self.placed[kind]
            self.binding_others.discard(kind)
            for index, key in ((self.in_namespace, kind.namespace), (self.replicas_of, kind.replica_of)):
                index[key].remove(kind)
                if not index[key]:
                    del index[key]

    def pods_of(self, kinds: Iterable[Constraints]) -> Doubles:
        """Return how many pods of these kinds each node has."""
        total = np.zeros(len(self._nodes.used))
        for kind in kinds:
            if (kept := self._widespread.get(kind)) is not None and len(kept) == len(total):
                total += kept
                continue
            counts = self.placed[kind]
            nodes, numbers = np.fromiter(counts, np.int64), np.fromiter(counts.values(), np.float64)
            total[nodes] += numbers
            if len(counts) >= WIDESPREAD * len(total):
                self._widespread[kind] = np.bincount(nodes, numbers, len(total)).astype(np.float64)
        return total

    def domains(self, key: str) -> Ints:
        """Return a number for each node's value of this label, from 1 on; 0 where it has none."""

        def number() -> Ints:
            numbers: dict[str | None, int] = {None: 0}
            domains = np.zeros(len(self._nodes.used), np.int64)
            for node, labels in self._nodes.labels.items():
                domains[node] = numbers.setdefault(labels.get(key), len(numbers))
            return domains

        return self.remembered(key, number)

    def nodes_with(self, key: str) -> int:
        """Return how many nodes have this label."""
        return self.remembered(("nodes with", key), lambda: int(np.count_nonzero(self.domains(key))))

    def in_domain(self, key: str, amounts: Doubles) -> Doubles:
        """Return for each node the sum over the nodes that share its value of this label, or 0 where it has none."""
        domains = self.domains(key)
        totals = np.bincount(domains, amounts)
        totals[0] = 0
        return np.asarray(totals[domains], np.float64)

    def remembered(self, question: Hashable, work_out: Callable[[], Answer]) -> Answer:
        """Return a cached answer that depends only on the nodes' names, labels and taints. Do not change it."""
        if question not in self._answers:
            if len(self._answers) >= KEPT_ANSWERS:
                self._answers.clear()
            self._answers[question] = work_out()
        answer: Answer = self._answers[question]
        return answer
