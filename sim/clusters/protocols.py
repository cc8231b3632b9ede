"""What a cluster needs of its jobs and its machines.

Every tensor holds usage, not free room. `usage` is in the cluster's own layout. `shares` is the same
thing as float32 shares of a machine by resource and tick, so that rewards, heuristics and pictures are
written once for all layouts. Tick 0 is now for a machine, and the first tick of its run for a job.
"""

from enum import IntEnum
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from sim.layout import Bools, Floats, Ints

__all__ = ["Job", "JobCollection", "JobStatus", "Machine", "MachineCollection"]


class JobStatus(IntEnum):
    """The stages of a job, in order."""

    NOT_CREATED = 0
    PENDING = 1
    RUNNING = 2
    COMPLETED = 3


@runtime_checkable
class Job(Protocol):
    """One job, as it is now."""

    @property
    def usage(self) -> NDArray[Any]: ...

    @property
    def length(self) -> int:
        """The number of ticks for which it runs."""

    @property
    def arrival(self) -> int:
        """The tick at which it becomes pending."""

    @property
    def status(self) -> JobStatus: ...


@runtime_checkable
class JobCollection(Protocol):
    """All the jobs of an episode, as parallel arrays. The cluster writes `status`, `starts` and `hosts`."""

    lengths: Ints
    arrivals: Ints
    status: NDArray[np.int8]
    starts: Ints
    """The tick at which each job started; -1 before that."""
    hosts: Ints
    """The machine on which each job started; -1 before that."""

    @property
    def usage(self) -> NDArray[Any]:
        """`[jobs, *job_shape]`."""

    @property
    def shares(self) -> Floats:
        """`[jobs, resources, ticks]`."""

    def __len__(self) -> int: ...

    def __getitem__(self, job: int) -> Job: ...


@runtime_checkable
class Machine(Protocol):
    """One machine, as it is now."""

    @property
    def usage(self) -> NDArray[Any]: ...


@runtime_checkable
class MachineCollection(Protocol):
    """All the machines. `usage` is the same array, changed in place, from one tick to the next."""

    bound: float
    """The highest usage that an observation shows: 1, unless machines can be overloaded."""
    scale: Floats | None
    """`[machines, resources]`: what a job's share is multiplied by there. None if all are alike."""

    @property
    def usage(self) -> NDArray[Any]:
        """`[machines, *machine_shape]`."""

    @property
    def shares(self) -> Floats:
        """`[machines, resources, ticks]`."""

    def __len__(self) -> int: ...

    def __getitem__(self, machine: int) -> Machine: ...

    def fits(self, jobs: Floats, machines: slice) -> Bools:
        """`[jobs, machines]`: whether each job, given by its shares, could start on each machine now."""

    def place(self, job: Floats, machine: int) -> None:
        """Add the shares of a job that fits."""

    def advance(self) -> None:
        """Drop tick 0."""
