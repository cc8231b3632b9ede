"""This replay also finds who loses CPU on a full node."""

from dataclasses import dataclass

import numpy as np

from sim.layout import CPU, HOT_SHARE, Doubles, Floats, Ints
from sim.policy import Policy
from sim.replay.engine import Reads, Replay
from sim.replay.episode import Episode
from sim.replay.moving import Moving
from sim.state.samples import sum_by

# The kubelet gives a pod at least 2 of the 1,024 CPU shares that stand for a core.
LEAST_WEIGHT = 2 / 1024
# A pod is starved while it gets less than this share of what it wants.
SERVED_SHARE = 0.95


def share_cpu(wanted: Doubles, requests: Doubles, limits: Doubles, cores: float) -> Doubles:
    """Return what each pod gets of a node's cores. A limit of 0 is none.

    As in the kernel, each gets what it wants up to a common multiple of its request, and never more than its limit.
    """
    wanted, weights = (
        np.where(limits > 0, np.minimum(wanted, limits), wanted),
        np.maximum(requests, LEAST_WEIGHT),
    )
    if wanted.sum() <= cores:
        return wanted
    order = np.argsort(wanted / weights)
    served_before = np.cumsum(wanted[order]) - wanted[order]
    multiple = ((max(cores, 0) - served_before) / np.cumsum(weights[order][::-1])[::-1]).max()
    served: Doubles = np.minimum(wanted, multiple * weights)
    return served


@dataclass
class Contention:
    """Arrays are by owner, and cover the measured steps."""

    starved_steps: Ints
    """This counts the steps in which one of its pods was starved by its neighbours."""
    excess_core_steps: Doubles
    """This is what its pods used above their requests on hot nodes."""
    requested: Doubles
    """This sums the requests on each node over the steps, as `[nodes, 3]`: CPU, memory and pods."""


class ContentionReplay(Replay):
    """`owners` gives each pod the number under which it is counted."""

    def __init__(
        self,
        episode: Episode,
        policy: Policy,
        moving: Moving | None,
        owners: Ints,
        count: int,
        reads: Reads,
    ) -> None:
        self.contention = Contention(
            np.zeros(count, np.int64), np.zeros(count), np.zeros((len(episode.nodes), 3))
        )
        self._owners, self._cores = owners, np.array([node.allocatable[CPU] for node in episode.nodes])
        self._needs = np.column_stack([episode.pods.requests, np.ones(len(episode.pods))])
        super().__init__(episode, policy, moving=moving, reads=reads)

    def _play(self, step: int, running: Ints, ends_at: float) -> Floats:
        demand, pods, found = super()._play(step, running, ends_at), self.episode.pods, self.contention
        if step < self.episode.first_measured_step:
            return demand
        found.requested += sum_by(self.node_of[running], self._needs.take(running, axis=0), len(demand))
        starved: set[int] = set()
        for node in (demand[:, CPU] > HOT_SHARE * self._cores).nonzero()[0].tolist():
            here = running[self.node_of[running] == node]
            wanted, requests = (
                self.episode.usage_of(step, here)[:, CPU].astype(np.float64),
                pods.requests[here, CPU],
            )
            limits = np.zeros(len(here)) if pods.limits is None else pods.limits[here, CPU]
            np.add.at(found.excess_core_steps, self._owners[here], np.maximum(wanted - requests, 0))
            left = self._cores[node] - (demand[node, CPU] - wanted.sum())
            alone, served = (share_cpu(wanted, requests, limits, cores) for cores in (np.inf, left))
            starved.update(self._owners[here[served < SERVED_SHARE * alone]].tolist())
        for owner in starved:
            found.starved_steps[owner] += 1
        return demand
