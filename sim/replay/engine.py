"""This module holds the replay loop."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np

from sim.checked_policy import CheckedPolicy
from sim.kube.feasibility import feasible_nodes
from sim.kube.load_filter import LoadFilter
from sim.kube.replacement import replacing
from sim.layout import CPU, Floats, Ints
from sim.policy import Policy
from sim.power import PowerModel
from sim.replay.autoscaler import Autoscaler
from sim.replay.episode import Episode
from sim.replay.feeder import RunningPods, feeder_of
from sim.replay.meter import Meter
from sim.replay.moving import MoveRounds, Moving
from sim.replay.outcome import Outcome
from sim.replay.queue import Waiting
from sim.replay.scheduler import SimulatedScheduler
from sim.state.cluster_state import ClusterState

__all__ = ["Replay", "replay"]

Reads = Literal["always", "when deciding", "no usage"]
"""This says when the policy and the mover read the state. The less they do, the less has to be worked out."""
# While no node comes near this share, none can be forecast hot, and a round of moves has nothing to do.
CALM_SHARE = 0.8


def replay(
    episode: Episode,
    policy: Policy,
    power: PowerModel | None = None,
    load_filter: LoadFilter | None = None,
    moving: Moving | None = None,
) -> Outcome:
    """Play the whole episode under a fresh policy."""
    run = Replay(episode, policy, power, load_filter, moving)
    while not run.finished:
        run.advance()
    return run.outcome()


class Replay:
    """A replay plays one episode under one policy, a step at a time.

    The policy sees only `state`. That learns of a step's usage when the step is over, and then only of
    what the nodes could serve, as a metric source would report it.
    """

    def __init__(
        self,
        episode: Episode,
        policy: Policy,
        power: PowerModel | None = None,
        load_filter: LoadFilter | None = None,
        moving: Moving | None = None,
        reads: Reads = "always",
    ) -> None:
        self._reads = reads
        self.episode = episode
        self.policy = policy
        policy = self._checked = CheckedPolicy(policy)
        self.step = episode.first_step
        forecasting = policy.reads_forecast or load_filter is not None
        forecasting |= moving is not None and moving.mover.reads_forecast
        self.state = ClusterState(episode.seconds_at(self.step), forecasting=forecasting)
        self.node_of = np.full(len(episode.pods), -1)
        """This is the node on which each pod runs now, or -1."""
        self.node_rows = np.full(len(episode.nodes), -1)
        """This is each node's row in the state, or -1 while it is absent."""
        minor = episode.kubernetes_minor
        self._scheduler = SimulatedScheduler(self.state, self.node_rows, minor, policy, load_filter)
        self._stock = SimulatedScheduler(self.state, self.node_rows, minor)
        self._rounds = MoveRounds(self.state, episode, moving) if moving else None
        # One draw per pod, so that every policy meets the same luck.
        self._luck = np.random.default_rng([episode.seed, 1]).random(len(episode.pods))
        self._pod_rows = np.full(len(episode.pods), -1)
        self._first_node = np.full(len(episode.pods), -1)
        self._placed_step = np.full(len(episode.pods), -1)
        self._end_step = episode.pods.end_step
        self._ending: defaultdict[int, list[int]] = defaultdict(list)
        self._waiting = Waiting(self.state, episode)
        self._refused: set[int] = set()
        self._arrived = 0
        self._evictions = 0
        self._meter = Meter(episode, power or PowerModel())
        self._autoscaler = Autoscaler(self.state, episode, self.node_rows) if episode.autoscale else None
        self._pinned = np.full(len(episode.pods), -1) if episode.pods.pinned is None else episode.pods.pinned
        self._with_node = (self._pinned >= 0) & episode.scalable[self._pinned]
        """This marks the pods that come and go with one of the autoscaler's nodes."""
        self._node_changes: defaultdict[int, list[int]] = defaultdict(list)
        self._feeder = feeder_of(self.state, episode)
        self._set_up()
        self._play(max(self.step - 1, 0), np.flatnonzero(self.node_of >= 0), self.state.now)

    def _set_up(self) -> None:
        """Add the first nodes, and the pods that are found running on them."""
        episode, pods = self.episode, self.episode.pods
        ran_on = np.full(len(pods), -1) if pods.ran_on is None else pods.ran_on
        found = np.flatnonzero((ran_on >= 0) & (pods.arrival_step < self.step) & (self.step < self._end_step))
        in_use = set(ran_on[found].tolist())
        for index, node in enumerate(episode.nodes):
            if node.steps is None:
                if index in in_use or not episode.autoscale:
                    self._add_node(index, -np.inf)
                continue
            if self.step in node.steps:
                self._add_node(index, -np.inf)
            for step in (node.steps.start, node.steps.stop):
                if step > self.step:
                    self._node_changes[step].append(index)
        for pod in found[(self.node_rows[ran_on[found]] >= 0) & ~self._with_node[found]].tolist():
            self._waiting.add(pod)
            self._bind(pod, ran_on.item(pod), episode.seconds_at(pods.arrival_step.item(pod)))

    @property
    def finished(self) -> bool:
        idle = self._arrived == len(self.episode.pods) and not (len(self.state.pods) or self.state.pending)
        return self.step >= self.episode.steps or (self.episode.batch and idle)

    def advance(self) -> None:
        """Place this step's pods, move some, play its usage, and end the pods whose time is up."""
        self._resize()
        self._queue_arrivals()
        for pod in self._worth_trying():
            self._schedule(pod)
        if self._rounds and not self._is_calm():
            self.state.catch_up()
            self._move(self._rounds)
        running = (self.node_of >= 0).nonzero()[0]
        waiting = self._waiting.in_order()
        if self._refused:
            waiting = np.append(np.fromiter(self._refused, np.int64), waiting)
        demand = self._play(self.step, running, self.episode.seconds_at(self.step + 1))
        self._meter.record(self.step, demand, running, self.node_of[running], waiting, self.node_rows >= 0)
        self.step += 1
        for pod in self._ending.pop(self.step, ()):
            self._refused.discard(pod)
            self._waiting.take(pod)
            self._unbind(pod)

    def outcome(self) -> Outcome:
        moves, switches = self._rounds.records if self._rounds else [], self._scheduler.switches
        return self._meter.outcome(self._first_node, self._placed_step, self._evictions, switches, moves)

    def _queue_arrivals(self) -> None:
        due = int(self.episode.pods.arrival_step.searchsorted(self.step, side="right"))
        for pod in range(self._arrived, due):
            if self._end_step.item(pod) <= self.step or self._with_node.item(pod):
                continue
            if self.node_of[pod] < 0:
                self._waiting.add(pod)
            if not self.episode.batch:
                self._ending[int(self._end_step[pod])].append(pod)
        self._arrived = due

    def _worth_trying(self) -> Iterator[int]:
        if self.episode.pods.pinned is None and self.episode.retry and not self._autoscaler:
            return self._waiting.with_room()
        if len(queue := self._waiting.in_order()) < 2:
            return map(int, queue)
        # Pinned pods take their room before the others can.
        return map(int, queue[np.argsort(self._pinned[queue] < 0, kind="stable")])

    def _schedule(self, pod: int) -> None:
        node = self._choose(pod) if self._pinned[pod] < 0 else self._pinned.item(pod)
        if node is None and self._autoscaler:
            node = self._grow(self._autoscaler, pod)
        if node is not None and self.node_rows[node] >= 0:
            self._bind(pod, node)
        elif not self.episode.retry:
            self._waiting.take(pod)
            self._refused.add(pod)

    def _choose(self, pod: int) -> int | None:
        at_the_start = self.episode.settled and self.step == self.episode.first_step
        scheduler = self._stock if at_the_start else self._scheduler
        self.state.catch_up()
        return scheduler.choose(self.state.pending[str(pod)], self._luck[pod])

    def _is_calm(self) -> bool:
        """Tell whether every node stays calm, even if its whole week has risen as much as its usage has."""
        if not self.state.is_behind:
            return False
        nodes, rows = self.state.nodes, self.node_rows[self.node_rows >= 0]
        risen = np.maximum(nodes.in_use[rows] * nodes.per_unit[rows] - nodes.shares[rows, :, 0], 0)
        return bool((nodes.peak[rows, None] + risen < CALM_SHARE).all())

    def _move(self, rounds: MoveRounds) -> None:
        """Make this step's moves. A replacement is scheduled while the old pod holds its room, and if need be after."""
        state = self.state
        for move in rounds.proposals(self._scheduler.scheduling):
            pod = int(move.pod)
            spec = self.episode.pod(pod)
            with replacing(state, self._pod_rows.item(pod)):
                node = self._scheduler.choose(spec, self._luck[pod], move)
            if node is None and move.reserves:
                rounds.guard.decline(move, "no other node has room for it")
                continue
            self._unbind(pod)
            self._waiting.add(pod)
            if node is None:
                self._schedule(pod)
            else:
                self._bind(pod, node)
            rounds.made(move, self.episode.nodes[self.node_of[pod]].name if self.node_of[pod] >= 0 else "")

    def _grow(self, autoscaler: Autoscaler, pod: int) -> int | None:
        """Add a node on which this pod may run, if there is one."""
        spec = self.state.pending[str(pod)]
        for node in autoscaler.nodes_to_try(spec):
            self._add_node(node, self.state.now)
            if feasible_nodes(self.state, spec)[self.node_rows[node]]:
                autoscaler.grew_at = self.state.now
                return node
            self._drain(node)
        return None

    def _bind(self, pod: int, node: int, since: float | None = None) -> None:
        spec, at = self._waiting.take(pod), self.state.now if since is None else since
        assert spec
        self._pod_rows[pod] = self.state.place(spec, int(self.node_rows[node]), at)
        self.node_of[pod] = node
        if self._placed_step[pod] < 0:
            self._first_node[pod], self._placed_step[pod] = node, self.step
            if self.episode.batch:
                self._ending[self.step + int(self.episode.pods.life_steps[pod])].append(pod)

    def _unbind(self, pod: int) -> None:
        if self.node_of[pod] >= 0:
            self.state.remove(str(pod))
            self.node_of[pod] = -1

    def _resize(self) -> None:
        for node in self._node_changes.pop(self.step, ()):
            if self.node_rows[node] >= 0:
                self._drain(node)
            else:
                self._add_node(node, self.state.now)
        if self._autoscaler and (spare := self._autoscaler.node_to_drain()) is not None:
            self._drain(spare)

    def _add_node(self, index: int, joined_at: float) -> None:
        node = self.episode.nodes[index]
        self.node_rows[index] = self.state.set_node(
            node.name, node.allocatable, node.max_pods, node.all_labels, node.taints, joined_at=joined_at
        )
        for pod in np.flatnonzero(self._pinned == index).tolist() if self.episode.scalable[index] else ():
            self._waiting.add(pod)
            self._bind(pod, index)

    def _drain(self, node: int) -> None:
        evicted = np.flatnonzero(self.node_of == node)
        for pod in evicted[self._with_node[evicted]].tolist():
            self._unbind(pod)
        evicted = evicted[~self._with_node[evicted]]
        for pod in evicted[np.argsort(-self.episode.pods.requests[evicted, CPU], kind="stable")].tolist():
            self._unbind(pod)
            self._waiting.add(pod)
        if self.step >= self.episode.first_measured_step:
            self._evictions += len(evicted)
        self.state.remove_node(self.episode.nodes[node].name)
        self.node_rows[node] = -1

    def _play(self, step: int, running: Ints, ends_at: float) -> Floats:
        """Return the step's demand by node. The state and the policy learn of it at its end."""
        pods = RunningPods(
            self._pod_rows[running], self.node_of[running], self.episode.usage_of(step, running)
        )
        if self._reads == "no usage":
            self.state.now = ends_at
            return self._feeder.demand(step, pods, self.node_rows)
        demand = self._feeder.play(step, pods, self.node_rows, ends_at)
        (self.state.refresh if self._reads == "always" else self.state.refresh_when_read)(ends_at)
        self._checked.observe(self.state)
        return demand
