"""The pods of one episode, drawn from a trace."""

from dataclasses import dataclass

import numpy as np

from sim.clusters.arrivals import arrivals_at_load
from sim.clusters.workloads import pod_lives
from sim.errors import UserError
from sim.layout import CPU, TICKS, Floats, Ints
from sim.replay.standard import suitable_workloads
from sim.traces.trace import STEPS_PER_HOUR, Trace, hold_gaps

LONGEST_LIFE_HOURS = 48
LEAST_HISTORY_HOURS = 24


@dataclass(frozen=True)
class Draw:
    """When the episode starts, in hours of the trace, and each pod's workload, life and arrival."""

    first_hour: int
    workloads: Ints
    lengths: Ints
    arrivals: Ints


class HourlyTrace:
    """The workloads of a trace that suit a node."""

    def __init__(self, trace: Trace, allocatable: tuple[float, float]) -> None:
        self.name, self.start_seconds = trace.name, trace.start_seconds
        self.hours = trace.steps // STEPS_PER_HOUR
        rows = suitable_workloads(trace.name, [trace.usage], allocatable)
        self.names = tuple(trace.workloads[row] for row in rows)
        self.usage: Floats = np.ascontiguousarray(hold_gaps(trace.usage[rows]).transpose(2, 0, 1))
        """`[steps, workloads, resources]`, in cores and bytes."""
        self._mean_cores = self.usage[..., CPU].mean(dtype=np.float64)

    def draw(self, rng: np.random.Generator, pods: int, cluster_cores: float, load: float | None) -> Draw:
        """Pods at this mean CPU load, from a random hour with a week of history, or as much as there is."""
        workloads = rng.integers(len(self.names), size=pods)
        lengths = pod_lives(rng, pods, LONGEST_LIFE_HOURS)
        hours_of_work = float(self._mean_cores * lengths.sum() / cluster_cores)
        arrivals = arrivals_at_load(rng, pods, hours_of_work, load)
        needed = int(arrivals.max()) + LONGEST_LIFE_HOURS + 1
        latest = self.hours - needed
        if latest < LEAST_HISTORY_HOURS:
            raise UserError(
                f"{self.name} covers {self.hours} hours, but this episode needs {needed} after "
                f"{LEAST_HISTORY_HOURS} of history: ask for fewer jobs, more machines or a higher load"
            )
        return Draw(
            int(rng.integers(min(TICKS, latest), latest, endpoint=True)), workloads, lengths, arrivals
        )
