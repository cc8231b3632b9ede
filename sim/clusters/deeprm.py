"""The cluster and the workload of DeepRM (Mao et al., HotNets 2016), on many machines."""

import math

import numpy as np

from sim.clusters.arrivals import arrivals_at_load, ticks_of_work
from sim.clusters.cluster import ClusterABC, Seed
from sim.clusters.jobs import Jobs
from sim.clusters.machines import Machines
from sim.clusters.protocols import JobCollection, MachineCollection
from sim.clusters.tensors import as_cells, require_counts, shares_of
from sim.clusters.workloads import LONG_TICKS, dominant_resources, short_and_long
from sim.errors import UserError

__all__ = ["DeepRMCluster"]

FEWEST_CELLS = 5


class DeepRMCluster(ClusterABC):
    """Machines `[machines, resources, cells, ticks]` and jobs `[jobs, resources, cells, ticks]`, boolean.

    A job takes any free cells. 80 % of jobs last 1 to 3 ticks and the rest 10 to 15. One resource, drawn
    at random, is dominant at 50 to 100 % of a machine's cells; the others take 10 to 20 %.
    """

    def __init__(
        self,
        machines: int = 16,
        jobs: int = 256,
        *,
        resources: int = 2,
        cells: int = 10,
        ticks: int = 20,
        load: float | None = 0.9,
        seed: Seed = None,
    ) -> None:
        require_counts(machines=machines, jobs=jobs, resources=resources, cells=cells, ticks=ticks)
        if ticks < LONG_TICKS[1] or cells < FEWEST_CELLS:
            raise UserError(
                f"DeepRM's jobs need {LONG_TICKS[1]} ticks and {FEWEST_CELLS} cells or more; "
                f"got {ticks} ticks and {cells} cells"
            )
        self._shape = (machines, resources, cells, ticks)
        self._job_count, self.load = jobs, load
        super().__init__(seed)

    def create_machines(self, rng: np.random.Generator) -> MachineCollection:
        return Machines(np.zeros(self._shape, np.bool_))

    def create_jobs(self, rng: np.random.Generator) -> JobCollection:
        _, resources, cells, ticks = self._shape
        size = (self._job_count, resources)
        lengths = short_and_long(rng, self._job_count)
        counts = np.where(
            dominant_resources(rng, *size),
            rng.integers(math.ceil(cells / 2), cells, size, endpoint=True),
            rng.integers(math.ceil(cells / 10), cells // 5, size, endpoint=True),
        )
        usage = as_cells(counts[..., None] * (np.arange(ticks) < lengths[:, None, None]), cells)
        work = ticks_of_work(shares_of(usage), self.machines)
        return Jobs(usage, lengths, arrivals_at_load(rng, len(usage), work, self.load))
