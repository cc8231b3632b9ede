"""Policies that zoom through the pyramid under some cost."""

import numpy as np

from policies.dilation.points import points_for
from sim.dilation.array_operation import Kernel, window_size
from sim.dilation.descent import CellCost, descend
from sim.layout import Ints
from sim.policy import Advice, Policy, SchedulerProfile
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

__all__ = ["PackingPolicy", "ZoomingPolicy"]

KERNEL = (4, 4)
BEAM = 4
# While no candidate could pass this share with the pod on it, none is at risk, and the policy stays out.
CALM_SHARE = 0.6


class ZoomingPolicy(Policy):
    """The `balance` objective: descends with a beam, and gives points to the safest nodes that it reaches.

    A beam of at least the number of candidates scores every node.
    """

    def __init__(self, name: str, cost: CellCost, kernel: Kernel = KERNEL, beam: int = BEAM) -> None:
        self.name = name
        self.cost = cost
        self.kernel = kernel
        self.beam = beam

    def advise(self, state: ClusterState, pod: Pod, candidates: Ints) -> Advice:
        nodes, job = state.nodes, state.job(pod)
        peaks = nodes.peak[candidates]
        if peaks.max() <= CALM_SHARE:
            job_peaks = (nodes.per_unit[candidates] * job.usage.max(axis=1)).max(axis=1)
            if (peaks + job_peaks).max() <= CALM_SHARE:
                return Advice.abstain(candidates, f"no candidate is forecast above {CALM_SHARE:.0%} with it")
        also = self._also_costed(state, candidates)
        descent = descend(nodes, candidates, job, self.cost, self.kernel, self.beam, also)
        points = np.zeros(len(candidates))
        points[descent.reached] = points_for(descent.costs, nodes.stale[candidates[descent.reached]])
        return Advice(points, descent)

    def _also_costed(self, state: ClusterState, candidates: Ints) -> Ints | None:
        return None


class PackingPolicy(ZoomingPolicy):
    """The `pack` objective: the points keep pods off risky nodes, and MostAllocated takes the fullest other."""

    profile = SchedulerProfile(fit="most")

    def _also_costed(self, state: ClusterState, candidates: Ints) -> Ints:
        """The beam finds the emptiest nodes; packing wants the fullest of those that are safe."""
        shares = (state.nodes.requested[candidates] * state.nodes.per_unit[candidates]).sum(axis=1)
        return np.argsort(-shares, kind="stable")[: self.beam * window_size(self.kernel)]
