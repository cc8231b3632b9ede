"""kube-scheduler samples the feasible nodes, adds up the scores, and breaks ties by chance. So does this model."""

import re

import numpy as np
from msgspec import Struct

from sim.errors import UserError
from sim.kube.preference_scores import preference_scores
from sim.kube.resource_scores import resource_scores
from sim.layout import Doubles, Ints
from sim.policy import SchedulerProfile
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

__all__ = ["DEFAULT_MINOR", "SchedulerModel"]

DEFAULT_MINOR = 36
# From this minor version on, BalancedAllocation scores the change that the pod makes.
BALANCE_CHANGE_FROM = 36
ALWAYS_SCORED = 100


class SchedulerModel(Struct, frozen=True):
    """This models the kube-scheduler of Kubernetes 1.`minor`, configured as `profile` says."""

    profile: SchedulerProfile = SchedulerProfile()
    minor: int = DEFAULT_MINOR
    preferences: bool = True
    """False leaves out spreading, affinities and taints, for a quick guess."""

    def totals(self, state: ClusterState, pod: Pod, rows: Ints, points: Doubles) -> Doubles:
        """Return the total scores of these rows of the node table, given a policy's scores, up to a constant."""
        totals = resource_scores(
            state.nodes, pod, rows, points, self.profile, self.minor >= BALANCE_CHANGE_FROM
        )
        if self.preferences:
            for scores in preference_scores(state, pod.constraints, rows).values():
                totals += scores
        return totals

    def choose(self, state: ClusterState, pod: Pod, rows: Ints, points: Doubles, luck: float = 0.0) -> int:
        """Return the winner's position among `rows`. `luck`, from 0 up to 1, picks among equals."""
        totals = self.totals(state, pod, rows, points)
        first = int(totals.argmax())
        if not luck:
            return first
        best = (totals == totals.item(first)).nonzero()[0]
        return int(best.item(int(luck * len(best))))


class Search:
    """In a large cluster the search for feasible nodes stops early, and the next goes on from there."""

    def __init__(self) -> None:
        self._next_start = 0

    def sample(self, feasible: Ints, nodes: int) -> Ints:
        """Return the nodes that the search finds among `feasible`, ascending numbers in a cluster of `nodes`."""
        wanted = nodes_to_find(nodes)
        if len(feasible) <= wanted:
            return feasible
        first = int(feasible.searchsorted(self._next_start))
        found = feasible[first : first + wanted]
        if len(found) < wanted:
            found = np.concatenate([found, feasible[: wanted - len(found)]])
        self._next_start = int(found[-1]) + 1
        return found


def nodes_to_find(nodes: int) -> int:
    """Return how many feasible nodes the search stops at, with `percentageOfNodesToScore` left automatic."""
    return min(nodes, max(ALWAYS_SCORED, nodes * max(5, 50 - nodes // 125) // 100))


def minor_of(version: str) -> int:
    """Return 34 for `1.34` or `v1.34.3-eks-4f4795d`, or raise `UserError`."""
    if not (match := re.match(r"v?1\.([0-9]{2,3})\b", version.strip())):
        raise UserError(f"{version!r} is not a version of Kubernetes, such as 1.34")
    return int(match[1])
