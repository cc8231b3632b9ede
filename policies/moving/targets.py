"""Where a running pod's replacement could go, and whether the scheduler would really put it there."""

import numpy as np
from msgspec.structs import replace

from policies.dilation.risk import job_size
from policies.moving.risk import Risk, demand_of
from sim.kube.feasibility import feasible_nodes
from sim.kube.replacement import as_far_apart, replacing
from sim.kube.room import has_room
from sim.layout import Bools, Ints
from sim.moves.move import Move, Scheduling
from sim.state.cluster_state import ClusterState

# The descent starts from this many nodes with the most headroom. kube-scheduler itself looks at no more.
MOST_CANDIDATES = 500
# The scheduler's own preferences may outvote our score for the best node, and not that for the next.
TARGETS_TRIED = 3


class Landing:
    """This finds a node for the replacement of the pod in `row`, while the state stays as it is.

    A *cost* is the rise in a node's risk, in shares of the node that the pod leaves.
    """

    def __init__(
        self, state: ClusterState, scheduling: Scheduling, row: int, allowed: Bools, risk: Risk
    ) -> None:
        self._state, self._scheduling, self._row, self._risk = state, scheduling, row, risk
        self._new = new = scheduling.replacement(state, row)
        pod, self._source = new.pod, state.pods.node.item(row)
        # It may take over this pod's load, or be just one more replica: the larger counts.
        usual = state.job(pod)
        self._job = usual._replace(usage=np.maximum(demand_of(state, np.array([row]))[0], usual.usage))
        weightless = replace(pod, requests=(0.0, 0.0))
        with replacing(state, row, new.old):
            self._suits, self._room = feasible_nodes(state, weightless), has_room(state.nodes, pod)
        if new.reach is not None:
            self._suits &= new.reach
        if scheduling.load_filter:
            self._suits[list(scheduling.load_filter.barred(state, pod, np.flatnonzero(self._suits)))] = False
        self._wanted = self._suits & allowed
        self._wanted[self._source] = False
        if pod.constraints.spread or pod.constraints.preferred_pods:
            # The pod's rules have to hold once the old pod has left, too.
            with replacing(state, row, "gone"):
                self._wanted &= feasible_nodes(state, weightless)
                self._wanted &= as_far_apart(state, pod.constraints, self._source)

    def best(self, relief: float, least_gain: float = -np.inf) -> Move | None:
        """Return a move to the cheapest node on which the scheduler, given our scores, would put the pod."""
        state, new, keys = self._state, self._new, self._state.nodes.keys
        old = state.pods.placed[self._row]
        offered = np.flatnonzero(self._suits & self._room)
        for target, cost in self._cheapest(np.flatnonzero(self._wanted & self._room))[:TARGETS_TRIED]:
            if relief - cost <= least_gain:
                break
            move = Move(
                old.uid, old.workload, str(keys[self._source]), str(keys[target]), relief - cost, relief
            )
            with replacing(state, self._row, new.old):
                points = move.steer(state, offered, np.zeros(len(offered)))
                totals = self._scheduling.model.totals(state, new.pod, offered, points)
            if new.image_scores is not None:
                totals += new.image_scores[offered]
            if offered[totals == totals.max()].tolist() == [target]:
                return move
        return None

    def cheapest_without_room(self) -> tuple[int, float] | None:
        """Return the best of the nodes that only their requests rule out, and its cost."""
        return next(iter(self._cheapest(np.flatnonzero(self._wanted & ~self._room))), None)

    def _cheapest(self, rows: Ints) -> list[tuple[int, float]]:
        nodes, job = self._state.nodes, self._job
        if not len(rows):
            return []
        if len(rows) > MOST_CANDIDATES:
            rows = rows[np.argpartition(nodes.peak[rows], MOST_CANDIDATES)[:MOST_CANDIDATES]]
        descent = self._risk.descent(nodes, rows, job)
        order, size = (
            np.argsort(descent.costs, kind="stable"),
            job_size(job.as_shares(nodes.per_unit[self._source])),
        )
        return list(
            zip(rows[descent.reached[order]].tolist(), (descent.costs[order] * size).tolist(), strict=True)
        )
