"""The feeder gives a trace to the state as a metric source would. The replay and `TraceCluster` both use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim.layout import CPU, HOUR_SECONDS, Bools, Floats, Ints
from sim.replay.episode import Episode
from sim.state.cluster_state import ClusterState
from sim.state.history import History, hour_of
from sim.state.samples import absorb_stretch, remainders_of, sum_by, sum_over_steps
from sim.traces.trace import STEP_SECONDS


class RunningPods(NamedTuple):
    """These are the pods that run during a step."""

    rows: Ints
    """These are the pods' rows in the state."""
    nodes: Ints
    usage: Floats
    """This is what the pods want, as `[pods, resources]`."""


@dataclass(frozen=True)
class Feeder:
    """Workloads and nodes are indices into `usage` and `capacity`."""

    state: ClusterState
    workloads: Sequence[str]
    usage: Floats
    """This is what one replica wants, as `[steps, workloads, resources]`."""
    capacity: Floats
    """The shape is `[nodes, resources]`."""
    background: Floats | None = None
    """This is the usage that belongs to no pod, as `[steps, nodes, resources]`."""
    step_seconds: int = STEP_SECONDS
    follows_idle_workloads: bool = False
    """The state also learns of workloads that have no pod, as if they ran in another cluster."""

    def demand(self, step: int, pods: RunningPods, node_rows: Ints) -> Floats:
        """Return a step's demand by node. `node_rows` are in the state, or -1 for a node that is absent."""
        demand = sum_by(pods.nodes, pods.usage, len(self.capacity))
        if self.background is not None:
            demand += self.background[step] * (node_rows >= 0)[:, None]
        return demand.astype(np.float32)

    def play(self, step: int, pods: RunningPods, node_rows: Ints, now: float) -> Floats:
        """Return a step's demand by node, and give the state samples of what the nodes could serve of it.

        The samples wait for a refresh.
        """
        state, present, usage = self.state, node_rows >= 0, pods.usage
        demand = self.demand(step, pods, node_rows)
        served = np.minimum(demand, self.capacity)
        share = np.divide(served, demand, out=np.ones(demand.shape), where=demand > 0)
        state.record_pods(pods.rows, usage * share.take(pods.nodes, axis=0), now)
        state.record_nodes(node_rows[present], served[present], now)
        if self.follows_idle_workloads:
            series, idle = self._idle_workloads()
            state.workloads.record(series[idle], self.usage[step, idle], now)
            state.workloads.wanted_at[series] = now
        return demand

    def play_stretch(self, steps: range, pods: RunningPods, node_rows: Ints, now: float) -> Floats:
        """Do what `play` and `absorb` would do to the history, for steps of one hour in which no pod comes or goes.

        The usage and the demand have a leading axis of steps. All nodes are present, and have no background.
        """
        state = self.state
        state.pass_over(now)
        demand = sum_over_steps(pods.nodes, pods.usage, len(self.capacity)).astype(np.float32)
        share = np.divide(self.capacity, demand, out=np.ones_like(demand), where=demand > self.capacity)
        served = pods.usage * share.take(pods.nodes, axis=1)
        absorb_stretch(state.pods, state.workloads, pods.rows, served, now, self.step_seconds)
        state.remainders.record_many(remainders_of(state.nodes, state.remainders, node_rows), 0 * demand, now)
        if self.follows_idle_workloads:
            series, idle = self._idle_workloads()
            state.workloads.record_many(series[idle], self.usage[steps.start : steps.stop, idle], now)
        return demand

    def _idle_workloads(self) -> tuple[Ints, Bools]:
        workloads = self.state.workloads
        if (series := workloads.rows_of(self.workloads)).min() < 0:
            series = np.fromiter(map(workloads.add, self.workloads), np.int64)
        return series, workloads.pod_count[series] == 0

    def load_past(self, steps: range, usage: Floats | None = None, nodes: Sequence[str] = ()) -> None:
        """Give the state these whole hours, which end now. Their `usage` is NaN where a workload had no pod."""
        usage = self.usage[steps.start : steps.stop] if usage is None else usage
        self._fill(self.state.workloads, self.workloads, usage, np.isfinite(usage[..., CPU]))
        if self.background is not None:
            past = self.background[steps.start : steps.stop]
            self._fill(self.state.remainders, nodes, past, past[..., CPU] > 0)

    def _fill(self, history: History, keys: Sequence[str], usage: Floats, seen: Bools) -> None:
        ever, now = np.flatnonzero(seen.any(axis=0)), self.state.now
        rows = np.array([history.add(keys[column]) for column in ever.tolist()], np.int64)
        per_hour = HOUR_SECONDS // self.step_seconds
        shape = (len(usage) // per_hour, per_hour, len(ever))
        mask = seen.take(ever, axis=1).reshape(*shape, 1)
        hours = np.where(mask, usage.take(ever, axis=1).reshape(*shape, usage.shape[-1]), 0)
        samples = mask.sum(axis=1, dtype=np.float32)
        mean = hours.sum(axis=1) / np.where(samples > 0, samples, np.nan)
        history.backfill(
            rows, hour_of(now) - shape[0], mean.transpose(1, 2, 0), hours.max(axis=1).transpose(1, 2, 0)
        )
        present = seen[-1, ever]
        history.record(rows[present], usage[-1, ever[present]], now)


def feeder_of(state: ClusterState, episode: Episode) -> Feeder:
    """Return a feeder for a state at the first step, and load each workload's past for the times it had a pod."""
    capacity = np.array([node.allocatable for node in episode.nodes], np.float32)
    feeder = Feeder(
        state, episode.workloads, episode.usage, capacity, episode.background, episode.step_seconds
    )
    first, per_hour = episode.first_step, HOUR_SECONDS // episode.step_seconds
    past = range(first - episode.history_steps // per_hour * per_hour, first)
    if past and state.forecasting:
        feeder.load_past(past, _mean_usage(episode, past), [node.name for node in episode.nodes])
    return feeder


def _mean_usage(episode: Episode, steps: range) -> Floats:
    """Return the mean usage over each workload's pods, or NaN while it had none."""
    pods, ends, count = episode.pods, episode.pods.end_step, len(episode.workloads)
    change = np.zeros((steps.stop + 1, count), np.int32)
    np.add.at(change, (np.minimum(pods.arrival_step, steps.stop), pods.workload), 1)
    np.add.at(change, (np.minimum(ends, steps.stop), pods.workload), -1)
    replicas = change.cumsum(axis=0)[steps.start : steps.stop]
    usage = np.where(replicas[..., None] > 0, episode.usage[steps.start : steps.stop], np.float32(np.nan))
    for at, step in enumerate(steps if pods.uneven else ()):
        alive = np.flatnonzero((pods.arrival_step <= step) & (step < ends))
        cores = np.bincount(pods.workload[alive], episode.usage_of(step, alive)[:, CPU], count)
        usage[at, :, CPU] = cores / np.where(replicas[at], replicas[at], np.nan)
    return usage
