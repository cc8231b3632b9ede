"""A model of kube-scheduler: fit by requests, sample, add up the scores, break ties at random."""

import numpy as np

from sim.layout import DEFAULT_REQUESTS, Bools, Doubles, Ints
from sim.policy import SchedulerProfile
from sim.replay import scoring
from sim.replay.episode import ZONE_LABEL, Episode


def _integers(amounts: Doubles) -> Ints:
    return np.rint(amounts * [1000, 1]).astype(np.int64)


class Scheduler:
    """Pods and nodes are indices into the episode. Amounts are millicores and bytes, resources first."""

    def __init__(self, episode: Episode, profile: SchedulerProfile) -> None:
        self.profile = profile
        self.episode = episode
        nodes, pods = episode.nodes, episode.pods
        self.allocatable = _integers(np.array([node.allocatable for node in nodes])).T.copy()
        self.requests = _integers(pods.requests)
        self.present: Bools = np.zeros(len(nodes), np.bool_)
        self.free = self.allocatable.copy()
        self.free_slots = np.array([node.max_pods for node in nodes])
        # The fit scorer, and it alone, assumes an amount for a missing request.
        self._assumed = np.where(self.requests > 0, self.requests, _integers(np.array(DEFAULT_REQUESTS)))
        self._assumed_on_node = np.zeros_like(self.allocatable)
        self._peers = np.zeros((len(episode.workloads), len(nodes)), np.int16)
        zones = sorted({node.labels[ZONE_LABEL] for node in nodes if ZONE_LABEL in node.labels})
        number = {zone: index for index, zone in enumerate(zones)}
        labels = [number.get(node.labels.get(ZONE_LABEL, ""), -1) for node in nodes]
        self._zone = np.array(labels) if zones else None
        self._next_start = 0
        # One draw per pod, so that every policy meets the same luck.
        self._tie_break = np.random.default_rng([episode.seed, 1]).random(len(pods))

    def fits(self, pod: int) -> Bools:
        cpu, memory = self.requests[pod]
        fitting: Bools = (
            (self.free[0] >= cpu) & (self.free[1] >= memory) & (self.free_slots > 0) & self.present
        )
        return fitting

    def sample(self, feasible: Ints) -> Ints:
        """The feasible nodes that the search meets, going round from where the last one stopped."""
        if len(feasible) <= 100:
            return feasible
        wanted = scoring.nodes_to_find(int(np.count_nonzero(self.present)))
        if len(feasible) <= wanted:
            return feasible
        first = int(np.searchsorted(feasible, self._next_start))
        found = feasible.take(np.arange(first, first + wanted), mode="wrap")
        self._next_start = int(found[-1]) + 1
        return found

    def builtin_scores(self, pod: int, nodes: Ints) -> Ints:
        """The weighted sum, leaving out plugins that give every node the same."""
        total = np.zeros(len(nodes), np.int64)
        allocatable = self.allocatable.take(nodes, axis=1)
        if self.profile.fit != "off":
            scorer = scoring.least_allocated if self.profile.fit == "least" else scoring.most_allocated
            total += scorer(
                self._assumed_on_node.take(nodes, axis=1) + self._assumed[pod, :, None], allocatable
            )
        if self.profile.balanced and self.requests[pod].any():
            requested = allocatable - self.free.take(nodes, axis=1) + self.requests[pod, :, None]
            total += scoring.balanced_allocation(requested, allocatable)
        workload = self.episode.pods.workload[pod]
        if self.episode.spread is None or self.episode.spread[workload]:
            total += scoring.SPREAD_WEIGHT * self._spread(self._peers[workload], nodes)
        return total

    def _spread(self, peers: Ints, nodes: Ints) -> Ints:
        if self._zone is None:
            return scoring.replica_spread(peers[nodes])
        in_zone = np.bincount(self._zone + 1, peers).astype(np.int64)
        return scoring.replica_spread(peers[nodes], self._zone[nodes], in_zone[self._zone[nodes] + 1])

    def choose(self, pod: int, nodes: Ints, points: Doubles) -> int:
        total = self.builtin_scores(pod, nodes) + np.rint(points * (10 * self.profile.weight))
        best = nodes[total == total.max()]
        return int(best[int(self._tie_break[pod] * len(best))])

    def count(self, pod: int, node: int, change: int) -> None:
        """Bind the pod (+1) or take it off (-1)."""
        self.free[:, node] -= change * self.requests[pod]
        self._assumed_on_node[:, node] += change * self._assumed[pod]
        self.free_slots[node] -= change
        self._peers[self.episode.pods.workload[pod], node] += change
