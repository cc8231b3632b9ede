"""Which jobs fit on which machines, worked out no more often than it changes."""

import numpy as np

from sim.clusters.protocols import JobCollection, MachineCollection
from sim.layout import Bools, Ints

# Jobs are compared with the machines in batches of about this many elements.
BATCH_ELEMENTS = 2**22


class FitTable:
    """A job's row is computed when first asked for in a tick; a placement costs one column, later."""

    def __init__(self, jobs: JobCollection, machines: MachineCollection) -> None:
        self._jobs = jobs
        self._machines = machines
        self._fits = np.zeros((len(jobs), len(machines)), np.bool_)
        self._known = np.zeros(len(jobs), np.bool_)
        self._changed: list[int] = []
        self._batch = max(1, BATCH_ELEMENTS // machines.shares.size)

    def placed(self, job: int, machine: int) -> None:
        self._known[job] = False
        self._changed.append(machine)

    def forget(self) -> None:
        self._known[:] = False
        self._changed.clear()

    def rows(self, jobs: Ints) -> Bools:
        """`[jobs, machines]`, as a new array."""
        shares = self._jobs.shares
        if self._changed:
            known = self._known.nonzero()[0]
            known_shares = shares.take(known, axis=0)
            for machine in self._changed:
                column = self._machines.fits(known_shares, slice(machine, machine + 1))
                self._fits[known, machine] = column[:, 0]
            self._changed.clear()
        missing = jobs[~self._known[jobs]]
        for start in range(0, len(missing), self._batch):
            batch = missing[start : start + self._batch]
            self._fits[batch] = self._machines.fits(shares.take(batch, axis=0), slice(None))
            self._known[batch] = True
        return self._fits.take(jobs, axis=0)
