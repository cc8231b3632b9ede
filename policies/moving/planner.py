"""Dovetail's mover: it takes a pod off a node that will run hot, only for a place that is clearly better."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from policies.moving.risk import UNTRAINED, Risk, demand_of
from policies.moving.targets import Landing
from sim.kube.room import DRAIN_BELOW_SHARE, requested_share
from sim.layout import CPU, HOT_SHARE, Ints
from sim.moves.guard import Guard
from sim.moves.move import Move, Mover, Scheduling
from sim.state.cluster_state import ClusterState

__all__ = ["MovePlanner"]

# A move must lower the risk by this share of the node that the pod leaves, and by this share of its relief.
LEAST_GAIN, KEPT_SHARE = 0.006, 0.25
# As the day's budget runs out the bar rises, to 1 + this many times, so that some is left for the worst hour.
THRIFT = 6.0
# A second move, to make room for the first, has to pay this many times the bar.
ROOM_SURCHARGE = 3.0
# For each node, the guard is asked about this many pods, and a destination is sought for this many.
PODS_ASKED, PODS_TRIED = 8, 3
# A round watches this many of the riskiest nodes, or twice as many as may be relieved in it.
NODES_WATCHED = 16
# It searches at most this many of them, which keeps it under a second at 5,000 nodes.
NODES_SEARCHED = 16
NODES_PER_PIECE = 64
# Of the nodes that were searched in vain and have got no worse, this many take a turn in each round.
SEARCHED_AGAIN = 2

Search = Generator[str, None, Move | None]
"""A search yields a pod's UID before it asks the guard about it. The state may change meanwhile."""


class Ranked(NamedTuple):
    """A round has found the risks of the nodes that will run hot, and gives the riskiest first."""

    risks: dict[str, float]


class Searched(NamedTuple):
    """A round has searched this node for a move."""

    node: str
    move: Move | None


def bar_after(spent: int, budget: int) -> float:
    """Return the least gain of a move, once this much of the day's budget is spent."""
    return LEAST_GAIN * (1 + THRIFT * min(spent / max(budget, 1), 1) ** 2)


@dataclass(frozen=True)
class _MoveSearch:
    state: ClusterState
    guard: Guard
    scheduling: Scheduling
    packing: bool
    risk: Risk

    @property
    def bar(self) -> float:
        return bar_after(self.guard.spent, self.guard.budget)

    def landing(self, uid: str, node: str, shunned: str = "") -> Landing | None:
        """Return None unless the pod is still on that node, and may move."""
        state, nodes = self.state, self.state.nodes
        row = state.pods.row_of.get(uid)
        if row is None or nodes.keys[state.pods.node[row]] != node or self.guard.why_not_pod(row):
            return None
        allowed = self.guard.targets(state.pods.placed[row].workload)
        if shunned in nodes:
            allowed[nodes.row_of[shunned]] = False
        if self.packing:
            allowed &= requested_share(nodes, np.arange(len(allowed))) >= DRAIN_BELOW_SHARE
        return Landing(state, self.scheduling, row, allowed, self.risk)


class MovePlanner(Mover):
    """gain = the fall in the source's risk - the rise in the risk of the node that the replacement lands on.

    With `packing`, a node that the autoscaler would drain is no destination.
    """

    name = "moves"

    def __init__(self, packing: bool = False, risk: Risk = UNTRAINED) -> None:
        self.packing, self.risk = packing, risk
        self._in_vain: dict[str, tuple[float, float]] = {}
        """This holds, by node, when it was last searched in vain and its risk then."""

    def propose(self, state: ClusterState, guard: Guard, scheduling: Scheduling) -> Iterator[Move]:
        for step in self.round(state, guard, scheduling):
            if guard.why_not_now():
                return
            if isinstance(step, Searched) and step.move:
                yield step.move

    def round(
        self, state: ClusterState, guard: Guard, scheduling: Scheduling
    ) -> Iterator[Ranked | Searched | str]:
        """Plan one round, for a replay or for a cluster. The state may change between any two steps.

        A text is the UID of a pod about which the guard is asked next, or is empty for a mere pause. Enter each
        move in the guard, or decline it there. Once the guard allows no more, the round only suggests.
        """
        nodes, risks = state.nodes, dict[str, float]()
        rows = will_run_hot(state)
        for piece in np.split(rows, range(NODES_PER_PIECE, len(rows), NODES_PER_PIECE)):
            piece = piece[nodes.used[piece]]
            names = (str(nodes.keys[row]) for row in piece)
            risks.update(zip(names, self.risk.on(nodes, piece).tolist(), strict=True))
            yield ""
        risks = dict(sorted(risks.items(), key=lambda pair: -pair[1]))
        yield Ranked(risks)
        for name in self._whose_turn(state, guard, risks):
            while name in nodes and not guard.why_not_node(nodes.row_of[name]):
                in_earnest = not guard.why_not_now()
                # No move can relieve a node by more than its whole risk.
                promising = risks[name] > bar_after(guard.spent, guard.budget)
                move = (
                    (yield from self.search(state, guard, scheduling, nodes.row_of[name]))
                    if promising
                    else None
                )
                if in_earnest and move:
                    self._in_vain.pop(name, None)
                elif in_earnest:
                    self._in_vain[name] = state.now, risks[name]
                yield Searched(name, move)
                if not move:
                    break

    def _whose_turn(self, state: ClusterState, guard: Guard, risks: dict[str, float]) -> list[str]:
        """Return the nodes that this round searches, the riskiest first."""
        worthwhile = [name for name, risk in risks.items() if risk > LEAST_GAIN and not guard.is_busy(name)]
        riskiest = worthwhile[: max(NODES_WATCHED, 2 * guard.limits.per_rest(len(state.nodes)))]
        in_vain = {name: self._in_vain[name] for name in riskiest if name in self._in_vain}
        if not guard.why_not_now():
            self._in_vain = in_vain
        no_worse = [name for name, (_, risk) in in_vain.items() if risks[name] < risk + LEAST_GAIN]
        waiting = set(sorted(no_worse, key=in_vain.__getitem__)[SEARCHED_AGAIN:])
        return [name for name in riskiest if name not in waiting][:NODES_SEARCHED]

    def search(self, state: ClusterState, guard: Guard, scheduling: Scheduling, node: int) -> Search:
        """Search for the best move off this node, or else for one that makes room for it."""
        this, source = (
            _MoveSearch(state, guard, scheduling, self.packing, self.risk),
            str(state.nodes.keys[node]),
        )
        best, least, tried = None, this.bar, 0
        blocked: tuple[float, str, str] | None = None
        for uid, relief in _reliefs(state, node, self.risk):
            if relief <= least or tried == PODS_TRIED:
                break
            yield uid
            if not (landing := this.landing(uid, source)):
                continue
            tried += 1
            if move := landing.best(relief, max(least, KEPT_SHARE * relief)):
                best, least = move, move.gain
            net = relief - ROOM_SURCHARGE * this.bar
            if net > least and not blocked and (tight := landing.cheapest_without_room()):
                blocked = net - tight[1], uid, str(state.nodes.keys[tight[0]])
        if blocked and blocked[0] > least and guard.budget - guard.spent > 1:
            first = yield from _making_room(this, *blocked, source)
            if first and first.gain > least:
                return first
        return best


def will_run_hot(state: ClusterState) -> Ints:
    """Return the measured nodes that are forecast above `HOT_SHARE` of a resource at some hour of the week."""
    nodes = state.nodes
    return np.flatnonzero(nodes.used & ~nodes.stale & (nodes.peak > HOT_SHARE))


def _measured_pods(state: ClusterState, node: int) -> Ints:
    pods, rows = state.pods, np.array(sorted(state.nodes.pods[node]), np.int64)
    measured: Ints = rows[np.isfinite(pods.present[rows, CPU]) & ~pods.in_remainder[rows]]
    return measured


def _reliefs(state: ClusterState, node: int, risk: Risk) -> list[tuple[str, float]]:
    """Return the pods without which the node's risk would fall the most, each with that fall, the largest first."""
    rows = _measured_pods(state, node)
    falls = risk.fall_without(state.nodes, node, demand_of(state, rows))
    largest = np.argsort(-falls, kind="stable")[:PODS_ASKED].tolist()
    return [(str(state.pods.keys[rows.item(at)]), falls.item(at)) for at in largest]


def _making_room(this: _MoveSearch, gain: float, uid: str, node: str, source: str) -> Search:
    """Search for a move of the least busy pod off `node` after which the requests of the pod `uid` fit there."""
    state, nodes, pods = this.state, this.state.nodes, this.state.pods
    if uid not in pods or node not in nodes or this.guard.why_not_node(row := nodes.row_of[node]):
        return None
    waiting, rows = this.scheduling.replacement(state, pods.row_of[uid]).pod, _measured_pods(state, row)
    lacking = nodes.requested[row] + waiting.requests - nodes.allocatable[row]
    rows = rows[(pods.requests[rows] >= lacking).all(axis=1)]
    others = [pods.placed[each] for each in rows[np.argsort(demand_of(state, rows)[:, CPU].mean(axis=1))]]
    for other in [each for each in others if each.workload != waiting.workload][:PODS_TRIED]:
        yield other.uid
        if (landing := this.landing(other.uid, node, source)) and (move := landing.best(gain)):
            return replace(move, room_for=uid)
    return None
