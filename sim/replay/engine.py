"""The replay loop."""

from collections import defaultdict

import numpy as np

from sim.layout import CPU, RESOURCES, Floats, Ints
from sim.policy import Policy, Switch
from sim.power import PowerModel
from sim.replay.autoscaler import Autoscaler
from sim.replay.episode import Episode
from sim.replay.meter import Meter
from sim.replay.outcome import Outcome
from sim.replay.past import load_past
from sim.replay.scheduler import Scheduler
from sim.state.cluster_state import ClusterState

__all__ = ["Replay", "replay"]


def replay(episode: Episode, policy: Policy, power: PowerModel | None = None) -> Outcome:
    """Play the whole episode under a fresh policy."""
    run = Replay(episode, policy, power)
    while not run.finished:
        run.advance()
    return run.outcome()


class Replay:
    """One episode under one policy, a step at a time.

    The policy sees only `state`. That learns of a step's usage when the step is over, and then only of
    what the nodes could serve, as a metric source would report it.
    """

    def __init__(self, episode: Episode, policy: Policy, power: PowerModel | None = None) -> None:
        self.episode = episode
        self.policy = policy
        self.step = episode.first_step
        self.state = ClusterState(episode.seconds_at(self.step), forecasting=policy.reads_forecast)
        self.scheduler = Scheduler(episode, policy.profile)
        self.node_of = np.full(len(episode.pods), -1)
        """By pod: where it runs now, or -1."""
        self.node_rows = np.full(len(episode.nodes), -1)
        """By node: its row in the state, or -1 while it is absent."""
        self._pod_rows = np.full(len(episode.pods), -1)
        self._first_node = np.full(len(episode.pods), -1)
        self._placed_step = np.full(len(episode.pods), -1)
        self._end_step = episode.pods.end_step
        self._ending: defaultdict[int, list[int]] = defaultdict(list)
        self._refused: set[int] = set()
        self._arrived = 0
        self._evictions = 0
        self._switches: list[Switch] = []
        self._meter = Meter(episode, power or PowerModel())
        self._autoscaler = Autoscaler(self.scheduler) if episode.autoscale else None
        self._node_changes: defaultdict[int, list[int]] = defaultdict(list)
        if policy.reads_forecast:
            load_past(self.state, episode)
        for index, node in enumerate(() if episode.autoscale else episode.nodes):
            if node.steps is None or self.step in node.steps:
                self._add_node(index)
            for step in () if node.steps is None else (node.steps.start, node.steps.stop):
                if step > self.step:
                    self._node_changes[step].append(index)
        self._report(np.empty(0, np.int64), self._meter.background(max(self.step - 1, 0)), self.step)

    @property
    def finished(self) -> bool:
        idle = self._arrived == len(self.episode.pods) and not (len(self.state.pods) or self.state.pending)
        return self.step >= self.episode.steps or (self.episode.batch and idle)

    def advance(self) -> None:
        """Place this step's pods, play its usage, and end the pods whose time is up."""
        self._resize()
        self._queue_arrivals()
        for pod in self._worth_trying().tolist():
            self._schedule(pod)
        running = np.flatnonzero(self.node_of >= 0)
        waiting = np.fromiter([*self._refused, *map(int, self.state.pending)], np.int64)
        demand = self._meter.play(self.step, running, self.node_of[running], waiting, self.scheduler.present)
        self.step += 1
        self._report(running, demand, self.step)
        for pod in self._ending.pop(self.step, ()):
            self._refused.discard(pod)
            self.state.pending.pop(str(pod), None)
            self._unbind(pod)

    def outcome(self) -> Outcome:
        return self._meter.outcome(self._first_node, self._placed_step, self._evictions, self._switches)

    def _queue_arrivals(self) -> None:
        due = int(np.searchsorted(self.episode.pods.arrival_step, self.step, side="right"))
        alive = self._arrived + np.flatnonzero(self._end_step[self._arrived : due] > self.step)
        for pod in alive.tolist():
            self.state.pending[str(pod)] = self.episode.pod(pod)
            if not self.episode.batch:
                self._ending[int(self._end_step[pod])].append(pod)
        self._arrived = due

    def _worth_trying(self) -> Ints:
        """The queue, less the pods that would only go on waiting because no node has that much free."""
        queue = np.fromiter(map(int, self.state.pending), np.int64)
        pinned = self.episode.pods.pinned
        if pinned is not None:  # they take their room before the others can
            return queue[np.argsort(pinned[queue] < 0, kind="stable")]
        if not self.episode.retry or self._autoscaler:
            return queue
        hopeful: Ints = queue[(self.scheduler.requests[queue] <= self.scheduler.free.max(axis=1)).all(axis=1)]
        return hopeful

    def _schedule(self, pod: int) -> None:
        pinned = self.episode.pods.pinned
        node = self._choose(pod) if pinned is None or pinned[pod] < 0 else int(pinned[pod])
        if node is None and self._autoscaler:
            node = self._autoscaler.node_to_add(pod, self.state.now)
            if node is not None:
                self._add_node(node)
        if node is not None and self.scheduler.present[node]:
            self._bind(pod, node)
        elif not self.episode.retry:
            del self.state.pending[str(pod)]
            self._refused.add(pod)

    def _choose(self, pod: int) -> int | None:
        spec = self.state.pending[str(pod)]
        nodes = np.flatnonzero(self.scheduler.fits(pod))
        if (
            len(nodes)
            and (admitted := self.policy.admits(self.state, spec, self.node_rows[nodes])) is not None
        ):
            nodes = nodes[admitted]
        nodes = self.scheduler.sample(nodes)
        if len(nodes) <= 1:  # kube-scheduler scores nothing when there is no choice
            return int(nodes[0]) if len(nodes) else None
        advice = self.policy.advise(self.state, spec, self.node_rows[nodes])
        if advice.switch:
            self._switches.append(advice.switch)
        return self.scheduler.choose(pod, nodes, advice.points)

    def _bind(self, pod: int, node: int) -> None:
        spec = self.state.pending.pop(str(pod))
        self._pod_rows[pod] = self.state.place(spec, int(self.node_rows[node]), self.state.now)
        self.scheduler.count(pod, node, 1)
        self.node_of[pod] = node
        if self._placed_step[pod] < 0:
            self._first_node[pod], self._placed_step[pod] = node, self.step
            if self.episode.batch:
                self._ending[self.step + int(self.episode.pods.life_steps[pod])].append(pod)

    def _unbind(self, pod: int) -> None:
        if self.node_of[pod] >= 0:
            self.state.remove(str(pod))
            self.scheduler.count(pod, int(self.node_of[pod]), -1)
            self.node_of[pod] = -1

    def _resize(self) -> None:
        for node in self._node_changes.pop(self.step, ()):
            if self.scheduler.present[node]:
                self._drain(node)
            else:
                self._add_node(node)
        if self._autoscaler:
            spare = self._autoscaler.node_to_drain(
                np.flatnonzero(self.node_of >= 0), self.node_of, self.state.now
            )
            if spare is not None:
                self._drain(spare)

    def _add_node(self, index: int) -> None:
        node = self.episode.nodes[index]
        self.node_rows[index] = self.state.set_node(node.name, node.allocatable, node.max_pods, node.labels)
        self.scheduler.present[index] = True

    def _drain(self, node: int) -> None:
        evicted = np.flatnonzero(self.node_of == node)
        for pod in evicted[np.argsort(-self.episode.pods.requests[evicted, CPU], kind="stable")].tolist():
            self._unbind(pod)
            self.state.pending[str(pod)] = self.episode.pod(pod)
        if self.step >= self.episode.first_measured_step:
            self._evictions += len(evicted)
        self.state.remove_node(self.episode.nodes[node].name)
        self.node_rows[node] = -1
        self.scheduler.present[node] = False

    def _report(self, running: Ints, demand: Floats, step: int) -> None:
        """Tell the state what was served in the step before `step`."""
        now = self.episode.seconds_at(step)
        served = np.minimum(demand, self._meter.capacity)
        share = np.divide(served, demand, out=np.ones((len(demand), len(RESOURCES))), where=demand > 0)
        usage = self.episode.usage[step - 1].take(self.episode.pods.workload[running], axis=0)
        present = self.scheduler.present
        self.state.record_pods(
            self._pod_rows[running], usage * share.take(self.node_of[running], axis=0), now
        )
        self.state.record_nodes(self.node_rows[present], served[present], now)
        self.state.refresh(now)
        self.policy.observe(self.state)
