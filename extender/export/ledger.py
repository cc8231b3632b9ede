"""Folds pods' samples into workloads, node remainders and lifetimes, some hours at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from extender.sources.prometheus.grid import Grid
from sim.errors import UserError
from sim.layout import CPU, RESOURCES, Floats
from sim.traces.resampling import MAX_CELLS

# A pod that is missing from this many steps, while others report, was replaced by one of the same name.
GAP_STEPS = 3


@dataclass(slots=True)
class Life:
    pod: str
    node: str
    workload: str
    first_step: int
    end_step: int


class Ledger:
    """Arrays are `[resources, steps]`. Memory grows with workloads and nodes, not with the pods' samples."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.lives: list[Life] = []
        self.node_usage: dict[str, Floats] = {}
        self.explained: dict[str, Floats] = {}
        self._totals: dict[str, Floats] = {}
        self._counts: dict[str, Floats] = {}
        self._open: dict[tuple[str, str], Life] = {}
        self._reporting = np.zeros(steps, np.bool_)

    def add(
        self, first: int, nodes: Grid[str], pods: Grid[tuple[str, str]], workload_of: Callable[[str], str]
    ) -> None:
        """Grids that begin at step `first`, in order of time. Pods are keyed by (name, node)."""
        span = slice(first, first + pods.values.shape[-1])
        for node, row in nodes.row_of.items():
            self._array(self.node_usage, node, np.nan)[:, span] = nodes.values[row]
        # Prometheus repeats a dead pod's last memory sample for five minutes, but gives it no rate of CPU.
        alive = np.isfinite(pods.values[:, CPU])
        self._reporting[span] = alive.any(axis=0)
        reported = np.cumsum(self._reporting)
        for (pod, node), row in pods.row_of.items():
            known = np.isfinite(pods.values[row]) & alive[row]
            steps = first + np.flatnonzero(alive[row])
            if not len(steps):
                continue
            life = self._open.get((pod, node))
            workload = life.workload if life else workload_of(pod)
            usage = np.where(known, pods.values[row], 0)
            self._array(self._totals, workload, 0)[:, span] += usage
            self._array(self._counts, workload, 0)[:, span] += known
            self._array(self.explained, node, 0)[:, span] += usage
            for run in np.split(steps, 1 + np.flatnonzero(np.diff(reported[steps]) > GAP_STEPS)):
                if life is None or reported[run[0]] - reported[life.end_step - 1] > GAP_STEPS:
                    life = self._open[pod, node] = Life(pod, node, workload, int(run[0]), 0)
                    self.lives.append(life)
                life.end_step = int(run[-1]) + 1

    def usage(self, workload: str) -> Floats:
        """Of one replica; NaN while there was none."""
        counts = self._counts[workload]
        return np.where(counts > 0, self._totals[workload] / np.maximum(counts, 1), np.nan).astype(np.float32)

    def _array(self, arrays: dict[str, Floats], key: str, blank: float) -> Floats:
        if key not in arrays:
            if (len(arrays) + 1) * self.steps > MAX_CELLS:
                raise UserError(
                    f"more than {len(arrays):,} workloads over these days is beyond the limit of {MAX_CELLS:,} "
                    "samples; export fewer --days"
                )
            arrays[key] = np.full((len(RESOURCES), self.steps), blank, np.float32)
        return arrays[key]
