"""Turns a plan for a whole window into answers about one pod at a time."""

from collections.abc import Sequence

import numpy as np

from policies.planning.availability import free_on, needs_of
from policies.planning.orders import ORDERS, plan
from policies.planning.watts import pod_watts
from policies.planning.window import Window
from sim.layout import Ints
from sim.policy import MAX_POINTS, Advice, Policy
from sim.power import PowerModel
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

__all__ = ["Planner"]


class Planner(Policy):
    """Plans the window over the nodes in order of name, and gives a pod's planned node the top score.

    If that node is not on offer, it plans again over those that are. A pod that is outside the window, or
    that the plan leaves no room for, is planned by itself: the scheduler is going to place it either way.
    """

    def __init__(self, name: str, window: Window, power: PowerModel) -> None:
        self.name = name
        self._window = window
        self._power = power
        self._planned_window = 0
        self._node_of: dict[str, str | None] = {}

    def advise(self, state: ClusterState, pod: Pod, candidates: Ints) -> Advice:
        window = self._window
        window.update(state, pod)
        if self._planned_window != window.number:
            self._planned_window = window.number
            self._node_of = self._plan(state, window.pods, state.nodes.rows())
        offered = [state.nodes.keys[row] for row in candidates.tolist()]
        if self._node_of.get(pod.uid) not in offered and any(other.uid == pod.uid for other in window.pods):
            self._node_of = self._plan(state, window.pods, candidates)
        node = self._node_of.get(pod.uid)
        if node not in offered:
            node = self._plan(state, [pod], candidates).get(pod.uid)
        if node is None:
            return Advice.abstain(candidates, f"{self.name} found no node with room")
        points = np.zeros(len(candidates))
        points[offered.index(node)] = MAX_POINTS
        return Advice(points, note=f"{self.name} planned it for {node}")

    def _plan(self, state: ClusterState, pods: Sequence[Pod], rows: Ints) -> dict[str, str | None]:
        names = state.nodes.keys
        nodes = np.array(sorted(rows.tolist(), key=lambda row: str(names[row])))
        picked = plan(
            ORDERS[self.name], needs_of(pods), pod_watts(state, pods, self._power), free_on(state, nodes)
        )
        return {pods[task].uid: names[nodes[node]] for task, node in picked}
