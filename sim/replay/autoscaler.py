"""This autoscaler goes by requests, as the Kubernetes Cluster Autoscaler does, and is the same for every policy."""

from collections import defaultdict
from collections.abc import Iterator
from operator import lt

import numpy as np

from sim.kube.feasibility import feasible_nodes
from sim.kube.room import DRAIN_BELOW_SHARE, UNITS, free_on, needs_of, requested_share
from sim.layout import Doubles, Ints
from sim.replay.episode import Episode
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

# The Cluster Autoscaler's defaults: underused for ten minutes, and ten minutes after growing.
CALM_SECONDS = 600


class Autoscaler:
    """Nodes are indices into the episode's. `node_rows` is the replay's own array: their rows, or -1 while absent."""

    def __init__(self, state: ClusterState, episode: Episode, node_rows: Ints) -> None:
        self.grew_at = -np.inf
        self._state, self._nodes, self._node_rows = state, episode.nodes, node_rows
        self._scalable, self._pinned = episode.scalable, episode.pods.pinned
        self._blocks = None if episode.blocks_drain is None else episode.blocks_drain[episode.pods.workload]
        self._low_since = np.full(len(episode.nodes), np.inf)
        self._room = _room_beside_own_pods(episode).tolist()
        kinds = defaultdict(list)
        for index in np.flatnonzero(self._scalable).tolist():
            node = self._nodes[index]
            kinds[node.allocatable, frozenset(node.labels.items()), node.taints].append(index)
        self._kinds = [np.array(nodes) for nodes in kinds.values()]

    def nodes_to_try(self, pod: Pod) -> Iterator[int]:
        """Yield one absent node of each kind, if it would admit this pending pod and have room for it.

        A pod may wait for days, and to add a node for it in vain at every step would take most of a replay's time.
        """
        firsts = (nodes.item(self._node_rows[nodes].argmin()) for nodes in self._kinds)
        for index in sorted(index for index in firsts if self._node_rows[index] < 0):
            node = self._nodes[index]
            fits = all(map(lt, pod.requests, self._room[index]))
            if fits and pod.constraints.admits(node.name, node.all_labels, node.taints):
                yield index

    def node_to_drain(self) -> int | None:
        """Return the least requested node that has been underused for a while and whose pods fit elsewhere."""
        rows, now = self._node_rows, self._state.now
        share = requested_share(self._state.nodes, rows)
        low = self._scalable & (rows >= 0) & (share < DRAIN_BELOW_SHARE)
        self._low_since = np.where(low, np.minimum(self._low_since, now), np.inf)
        if now - self.grew_at < CALM_SECONDS or not low.any():
            return None
        ripe = np.flatnonzero(self._low_since <= now - CALM_SECONDS)
        return next(filter(self._fit_elsewhere, ripe[np.argsort(share[ripe], kind="stable")].tolist()), None)

    def _fit_elsewhere(self, node: int) -> bool:
        """Tell whether the node's pods fit on the others, by first fit with the largest pod first."""
        state, row = self._state, self._node_rows.item(node)
        others = self._node_rows[(self._node_rows >= 0) & (self._node_rows != row)]
        free = free_on(state.nodes, others)
        pods = sorted(map(state.pods.placed.__getitem__, state.nodes.pods[row]), key=lambda pod: pod.requests)
        pods = [pod for pod in pods if self._pinned is None or self._pinned[int(pod.uid)] < 0]
        if self._blocks is not None and any(self._blocks[int(pod.uid)] for pod in pods):
            return False
        for pod, need in zip(reversed(pods), needs_of(pods)[::-1], strict=True):
            holds = (free >= need).all(axis=1) & feasible_nodes(state, pod)[others]
            if not holds.any():
                return False
            free[holds.argmax()] -= need
        return True


def _room_beside_own_pods(episode: Episode) -> Doubles:
    """Return what its pinned pods leave of each node, and half a unit for the rounding in their sum."""
    room, pods = np.array([node.allocatable for node in episode.nodes], np.float64), episode.pods
    if pods.pinned is not None:
        np.subtract.at(room, pods.pinned[pods.pinned >= 0], pods.requests[pods.pinned >= 0])
    return np.asarray(np.maximum(room, 0) + 0.5 / np.array(UNITS), np.float64)
