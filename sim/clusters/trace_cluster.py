"""This cluster's tensors are the extender's own state, fed from a trace."""

import numpy as np

from sim.clusters.cluster import Seed
from sim.clusters.jobs import Jobs
from sim.clusters.metric import MetricCluster
from sim.clusters.protocols import JobCollection
from sim.clusters.trace_draw import HourlyTrace
from sim.errors import UserError
from sim.layout import RESOURCES, TICKS, Floats, Ints
from sim.replay.feeder import Feeder, RunningPods
from sim.replay.standard import STANDARD_NODE
from sim.state.cells import Cells
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod
from sim.traces.trace import STEP_SECONDS, STEPS_PER_HOUR, Trace

__all__ = ["TraceCluster"]

TRAITS = Cells._fields[1:]
"""The extender's policies see these traits of a node or a pod, beside its usage."""


class TraceCluster(MetricCluster):
    """Nodes `[machines, 2, 168]` and pods `[jobs, 2, 168]` hold hourly forecast shares of CPU and memory.

    The tensors are read from `state`, a `ClusterState` that is given the trace's samples as time passes,
    so they show neither the future nor when a pod will end. Every pod fits on every node. The demand in
    each tick's record is the trace's real usage, at 5-minute steps, and may pass 1.

    Each pod follows a random workload, whose past week is known, for 12 hours on average. `load` is the
    mean CPU load, and `allocatable` a node's cores and bytes.
    """

    def __init__(
        self,
        trace: Trace,
        machines: int = 20,
        jobs: int = 1024,
        *,
        load: float | None = 0.7,
        allocatable: tuple[float, float] = STANDARD_NODE,
        seed: Seed = None,
    ) -> None:
        if len(allocatable) != len(RESOURCES) or not min(allocatable) > 0:
            raise UserError(f"allocatable must be (cores, bytes), both above 0; got {allocatable}")
        self.allocatable = allocatable
        self._per_unit = (1 / np.array(allocatable)).astype(np.float32)[:, None]
        self._trace = HourlyTrace(trace, allocatable)
        super().__init__(machines, jobs, ticks=TICKS, load=load, overload=True, seed=seed)

    @property
    def tick_limit(self) -> int:
        """Return the end of the trace, at the latest."""
        return min(super().tick_limit, self.end_tick)

    @property
    def end_tick(self) -> int:
        return self._trace.hours - self._draw.first_hour

    def pod(self, job: int) -> Pod:
        """Return the job as a `Policy` sees it. It requests its workload's mean over the week before the episode."""
        workload = self._draw.workloads[job]
        cores, memory = self._requests[workload].tolist()
        return Pod(str(job), self._trace.names[workload], (cores, memory))

    def machine_traits(self) -> dict[str, Floats]:
        return dict(zip(TRAITS, self._node_traits, strict=True))

    def job_traits(self) -> dict[str, Floats]:
        return {f"job_{name}": trait for name, trait in zip(TRAITS, self._job_traits, strict=True)}

    def create_jobs(self, rng: np.random.Generator) -> JobCollection:
        cores = len(self.machines) * self.allocatable[0]
        draw = self._draw = self._trace.draw(rng, self._job_count, cores, self.load)
        self._start_state(draw.first_hour)
        # A pod's row is filled in when it arrives.
        return Jobs(
            np.zeros((self._job_count, len(RESOURCES), TICKS), np.float32), draw.lengths, draw.arrivals
        )

    def _start_state(self, first_hour: int) -> None:
        trace, nobody = self._trace, np.empty(0, np.int64)
        past = range(max(first_hour - TICKS, 0) * STEPS_PER_HOUR, (first_hour - 1) * STEPS_PER_HOUR)
        state = self.state = ClusterState(self._seconds(past.stop))
        self._nodes = np.array(
            [state.set_node(f"node-{n}", self.allocatable) for n in range(len(self.machines))]
        )
        self._requests = trace.usage[past.start : past.stop].mean(axis=0, dtype=np.float64)
        self._node_traits, self._job_traits = (
            [np.zeros((count, len(RESOURCES)), np.float32) for _ in TRAITS]
            for count in (len(self._nodes), self._job_count)
        )
        capacity = np.tile(np.array(self.allocatable, np.float32), (len(self._nodes), 1))
        self._feeder = Feeder(state, trace.names, trace.usage, capacity, follows_idle_workloads=True)
        self._feeder.load_past(past)
        self._live_through(first_hour - 1, nobody, nobody)

    def _occupy(self, job: int, machine: int) -> None:
        self.state.place(self.pod(job), machine, self.state.now)
        self._copy_nodes(slice(machine, machine + 1))

    def _copy_nodes(self, machines: slice) -> None:
        copies = (self.machines.shares, *self._node_traits)
        for copy, part in zip(copies, self.state.nodes.cells(self._nodes[machines]), strict=True):
            # Removing a pod can leave a rounding error below 0.
            np.maximum(part, 0, out=copy[machines])

    def _run_tick(self, running: Ints, ending: Ints) -> Floats:
        hour = self._draw.first_hour + self.tick
        if hour >= self._trace.hours:
            raise UserError(f"{self._trace.name} ends at tick {self.tick}: reset the cluster")
        return self._live_through(hour, running, ending)

    def _live_through(self, hour: int, running: Ints, ending: Ints) -> Floats:
        """Give the state an hour of samples; return the demand on the nodes."""
        state, last = self.state, (hour + 1) * STEPS_PER_HOUR - 1
        rows, steps = state.pods.rows_of(map(str, running.tolist())), range(hour * STEPS_PER_HOUR, last)
        usage = self._trace.usage[steps.start : last + 1].take(self._draw.workloads[running], axis=1)
        pods = RunningPods(rows, state.pods.node[rows], usage[:-1])
        earlier = self._feeder.play_stretch(steps, pods, self._nodes, self._seconds(last - 1))
        latest = self._feeder.play(last, pods._replace(usage=usage[-1]), self._nodes, self._seconds(last))
        state.absorb(self._seconds(last))
        for job in ending.tolist():
            state.remove(str(job))
        state.catch_up()
        self._copy_nodes(slice(None))
        shares: Floats = np.concatenate([earlier, latest[None]]).transpose(1, 2, 0) * self._per_unit
        return shares

    def _begin_tick(self) -> None:
        super()._begin_tick()
        for job in self.queue.tolist():
            parts = self.state.job(self.pod(job)).as_shares(self._per_unit[:, 0])
            for copy, part in zip((self.jobs.shares, *self._job_traits), parts, strict=True):
                copy[job] = np.minimum(part, 1)

    def _seconds(self, step: int) -> float:
        return self._trace.start_seconds + step * STEP_SECONDS
