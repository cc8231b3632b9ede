"""A policy that zooms through the pyramid under some cost."""

import numpy as np

from policies.dilation.points import points_for
from sim.dilation.array_operation import Kernel
from sim.dilation.descent import CellCost, descend
from sim.layout import Ints
from sim.policy import Advice, Policy
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

__all__ = ["ZoomingPolicy"]

KERNEL = (4, 4)
BEAM = 4


class ZoomingPolicy(Policy):
    """Descends with a beam, and gives points to the safest nodes that it reaches.

    A beam of at least the number of candidates scores every node.
    """

    def __init__(self, name: str, cost: CellCost, kernel: Kernel = KERNEL, beam: int = BEAM) -> None:
        self.name = name
        self.cost = cost
        self.kernel = kernel
        self.beam = beam

    def advise(self, state: ClusterState, pod: Pod, candidates: Ints) -> Advice:
        descent = descend(state.nodes, candidates, state.profile(pod), self.cost, self.kernel, self.beam)
        points = np.zeros(len(candidates))
        points[descent.reached] = points_for(descent.costs, state.nodes.stale[candidates[descent.reached]])
        return Advice(points, descent)
