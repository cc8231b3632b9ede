"""Everything that a replay needs besides a policy: the same for each policy compared."""

from dataclasses import dataclass

import numpy as np

from sim.layout import Bools, Doubles, Floats, Ints
from sim.state.pods import Pod
from sim.traces.trace import STEP_SECONDS

__all__ = ["Episode", "EpisodeNode", "EpisodePods"]

ZONE_LABEL = "topology.kubernetes.io/zone"
SIZE_LABEL = "node.kubernetes.io/instance-type"


@dataclass(frozen=True, slots=True)
class EpisodeNode:
    name: str
    allocatable: tuple[float, float]
    labels: dict[str, str]
    max_pods: int = 110
    steps: range | None = None
    """When it exists; None for always."""


@dataclass(frozen=True)
class EpisodePods:
    """One entry per pod, in order of arrival."""

    workload: Ints
    arrival_step: Ints
    life_steps: Ints
    requests: Doubles
    """`[pods, resources]`, in whole millicores and bytes."""
    pinned: Ints | None = None
    """The node that a pod must go to, as a DaemonSet's does; -1 for a pod that the scheduler places."""

    def __len__(self) -> int:
        return len(self.workload)

    @property
    def end_step(self) -> Ints:
        return self.arrival_step + self.life_steps

    def select(self, pods: Ints, pinned: Ints | None = None) -> "EpisodePods":
        steps = self.arrival_step[pods], self.life_steps[pods]
        return EpisodePods(self.workload[pods], *steps, self.requests[pods], pinned)


@dataclass(frozen=True)
class Episode:
    """Nodes, pods and usage on one axis of steps. The steps before `first_step` only build the history."""

    seed: int
    nodes: tuple[EpisodeNode, ...]
    pods: EpisodePods
    workloads: tuple[str, ...]
    usage: Floats
    """`[steps, workloads, resources]`: what one replica wants, without gaps."""
    start_seconds: float
    first_step: int
    first_measured_step: int
    step_seconds: int = STEP_SECONDS
    history_steps: int = 0
    """How many of the steps before `first_step` the policy knows of."""
    watts: Doubles | None = None
    """Per workload; NaN where none is declared."""
    spread: Bools | None = None
    """Per workload, whether the scheduler spreads its replicas; None for all."""
    background: Floats | None = None
    """`[steps, nodes, resources]`: usage that belongs to no pod."""
    retry: bool = False
    """A pod that finds no node waits for one. Otherwise it is refused for good."""
    batch: bool = False
    """A pod's life starts when it is placed, and the replay ends with the last pod."""
    autoscale: bool = False
    """`nodes` is what an autoscaler may use; none is there at first."""

    @property
    def steps(self) -> int:
        return len(self.usage)

    def seconds_at(self, step: int) -> float:
        return self.start_seconds + step * self.step_seconds

    def pod(self, index: int) -> Pod:
        """The pod as policies see it. Its UID is its index."""
        workload = self.pods.workload[index]
        cpu, memory = self.pods.requests[index].tolist()
        declared = self.watts is not None and np.isfinite(self.watts[workload])
        watts = float(self.watts[workload]) if self.watts is not None and declared else None
        return Pod(str(index), self.workloads[workload], (cpu, memory), watts=watts)


def whole_requests(requests: Doubles) -> Doubles:
    """Round `[..., resources]` up to millicores and bytes, as Kubernetes does."""
    units = np.array([1000.0, 1.0])
    whole: Doubles = np.ceil(np.round(requests * units, 6)) / units
    return whole
