"""The pods of one episode, drawn from a trace."""

from dataclasses import dataclass

import numpy as np

from sim.clusters.arrivals import arrivals_at_load
from sim.clusters.workloads import pod_lives
from sim.errors import UserError
from sim.layout import CPU, TICKS, Floats, Ints
from sim.replay.scenario import STEPS_PER_HOUR
from sim.traces.trace import Trace

LONGEST_LIFE_HOURS = 48
LEAST_HISTORY_HOURS = 24
# As in the standard scenario, a workload must peak at about half a node or less.
LARGEST_SHARE = 0.55
LEAST_COVERAGE = 0.9


@dataclass(frozen=True)
class Draw:
    """When the episode starts, in hours of the trace, and each pod's workload, life and arrival."""

    first_hour: int
    workloads: Ints
    lengths: Ints
    arrivals: Ints


class HourlyTrace:
    """The workloads of a trace that suit a node, by hour and by sample within the hour."""

    def __init__(self, trace: Trace, allocatable: Floats) -> None:
        self.name, self.start_seconds = trace.name, trace.start_seconds
        self.hours = trace.steps // STEPS_PER_HOUR
        usage = trace.usage[:, :, : self.hours * STEPS_PER_HOUR]
        known = np.asarray(np.isfinite(usage).all(axis=1))
        peaks = np.nan_to_num(usage).max(axis=2, initial=0) / allocatable
        suitable = known.sum(axis=1) >= max(LEAST_COVERAGE * known.shape[1], 1)
        rows = np.flatnonzero(suitable & (peaks <= LARGEST_SHARE).all(axis=1) & (peaks[:, CPU] > 0))
        if not len(rows):
            raise UserError(
                f"no workload of {trace.name} covers {LEAST_COVERAGE:.0%} of it and peaks at "
                f"{LARGEST_SHARE:.0%} of a node or less: choose larger nodes, or another trace"
            )
        self.names = [trace.workloads[row] for row in rows]
        # A gap repeats the sample before it, or at the very start the first sample.
        steps = np.where(known[rows], np.arange(known.shape[1]), 0)
        steps = np.maximum(np.maximum.accumulate(steps, axis=1), known[rows].argmax(axis=1)[:, None])
        filled = np.take_along_axis(usage[rows], steps[:, None], axis=2)
        self.usage: Floats = filled.reshape(*filled.shape[:2], self.hours, STEPS_PER_HOUR)
        """`[workloads, resources, hours, STEPS_PER_HOUR]`, in cores and bytes."""
        self.mean: Floats = self.usage.mean(axis=-1)
        self.peak: Floats = self.usage.max(axis=-1)

    def draw(self, rng: np.random.Generator, pods: int, cluster_cores: float, load: float | None) -> Draw:
        """Pods at this mean CPU load, from a random hour with a week of history, or as much as there is."""
        workloads = rng.integers(len(self.names), size=pods)
        lengths = pod_lives(rng, pods, LONGEST_LIFE_HOURS)
        hours_of_work = float(self.mean[:, CPU].mean() * lengths.sum() / cluster_cores)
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
