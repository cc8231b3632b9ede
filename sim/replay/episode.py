"""An episode is everything that a replay needs besides a policy. It is the same for each policy compared."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from sim.kube.choice import DEFAULT_MINOR
from sim.layout import CPU, DEFAULT_REQUESTS, Bools, Doubles, Floats, Ints
from sim.state.constraints import HOSTNAME_LABEL, Constraints, Taint
from sim.state.pods import Pod
from sim.traces.trace import STEP_SECONDS

__all__ = ["Episode", "EpisodeNode", "EpisodePods"]

SIZE_LABEL = "node.kubernetes.io/instance-type"
POOL_LABEL = "kube-dovetail/pool"
STANDBY_SCALE = 0.05


@dataclass(frozen=True, slots=True)
class EpisodeNode:
    name: str
    allocatable: tuple[float, float]
    labels: dict[str, str]
    max_pods: int = 110
    steps: range | None = None
    """The node exists during these steps, or always if this is None."""
    taints: tuple[Taint, ...] = ()

    @property
    def all_labels(self) -> dict[str, str]:
        """Return the labels with the hostname, which `labels` leaves out so that equal nodes have equal ones."""
        return {HOSTNAME_LABEL: self.name, **self.labels}

    @property
    def pool(self) -> str:
        """Return the node's pool, which is empty unless the node comes from a recording."""
        return self.labels.get(POOL_LABEL, "")


class Unevenness(NamedTuple):
    """This says how each pod's CPU differs from its workload's. Memory is the same for all replicas."""

    scale: Floats
    lag_steps: Ints
    leads_from: Ints
    """Before this step the pod stands by, at `STANDBY_SCALE`."""


class OwnUsage(NamedTuple):
    """This is what each pod used itself. Before its first sample and after its last, that sample holds."""

    samples: Floats
    """Pod follows pod in `[samples, resources]`, without gaps."""
    spans: Ints
    """`[pods, 3]` holds the step of a pod's first sample, that sample's index, and the index of its last."""

    def at(self, steps: Ints | int, pods: Ints | int) -> Floats:
        spans = self.spans.take(pods, axis=0)
        places = np.minimum(spans[..., 1] + np.maximum(steps - spans[..., 0], 0), spans[..., 2])
        usage: Floats = self.samples.take(places, axis=0)
        return usage


@dataclass(frozen=True)
class EpisodePods:
    """Each array has one entry per pod, in order of arrival."""

    workload: Ints
    arrival_step: Ints
    life_steps: Ints
    requests: Doubles
    """The shape is `[pods, resources]`, in whole millicores and bytes."""
    pinned: Ints | None = None
    """This is the node that a pod must go to, as a DaemonSet's does, or -1 if the scheduler places it."""
    uneven: Unevenness | None = None
    own: OwnUsage | None = None
    """If given, this replaces the usage of the pods' workloads."""
    limits: Doubles | None = None
    """Limits are laid out like `requests`, with 0 where there is none."""
    ran_on: Ints | None = None
    """A pod that arrived before the first step is found on this node; -1 leaves it to the scheduler."""

    def __len__(self) -> int:
        return len(self.workload)

    @property
    def end_step(self) -> Ints:
        return self.arrival_step + self.life_steps

    def select(self, pods: Ints, pinned: Ints | None = None) -> "EpisodePods":
        arrays: dict[str, Any] = {
            key: each[pods] for key, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        uneven = Unevenness._make(part[pods] for part in self.uneven) if self.uneven else None
        own = self.own._replace(spans=self.own.spans[pods]) if self.own else None
        arrays.update(pinned=pinned, uneven=uneven, own=own)
        return dataclasses.replace(self, **arrays)


@dataclass(frozen=True)
class Episode:
    """Nodes, pods and usage share one axis of steps. The steps before `first_step` only build the history."""

    seed: int
    nodes: tuple[EpisodeNode, ...]
    pods: EpisodePods
    workloads: tuple[str, ...]
    usage: Floats
    """This is what one replica wants, as `[steps, workloads, resources]`, without gaps."""
    start_seconds: float
    first_step: int
    first_measured_step: int
    step_seconds: int = STEP_SECONDS
    history_steps: int = 0
    """The policy knows this many of the steps before `first_step`."""
    watts: Doubles | None = None
    """These are the watts of each workload, or NaN where none are declared."""
    spread: Bools | None = None
    """This tells for each workload whether the scheduler spreads its replicas. None means that it spreads all."""
    background: Floats | None = None
    """This is the usage that belongs to no pod, as `[steps, nodes, resources]`."""
    retry: bool = False
    """A pod that finds no node waits for one. Otherwise it is refused for good."""
    batch: bool = False
    """A pod's life starts when it is placed, and the replay ends with the last pod."""
    autoscale: bool = False
    """The nodes without `steps` are what an autoscaler may use. At first only those with pods on them are there."""
    constraints: tuple[Constraints, ...] | None = None
    """Each workload has its constraints. None lets any pod go on any node without a taint."""
    kubernetes_minor: int = DEFAULT_MINOR
    """The scheduler is that of Kubernetes 1.`kubernetes_minor`."""
    settled: bool = False
    """The stock scheduler has placed the pods that are there at `first_step`."""
    fixed: Bools | None = None
    """This tells for each workload whether its pods may never move. None means that all may."""
    blocks_drain: Bools | None = None
    """This tells for each workload whether its pods keep an autoscaler from removing their node."""

    @property
    def steps(self) -> int:
        return len(self.usage)

    @cached_property
    def scalable(self) -> Bools:
        """Tell for each node whether an autoscaler adds and removes it."""
        return np.array([self.autoscale and node.steps is None for node in self.nodes])

    def seconds_at(self, step: int) -> float:
        return self.start_seconds + step * self.step_seconds

    def usage_of(self, steps: Ints | int, pods: Ints | int) -> Floats:
        """Return what these pods want in these steps, as `[..., resources]`. The two arguments broadcast."""
        if self.pods.own:
            return self.pods.own.at(steps, pods)
        workloads, uneven = self.pods.workload[pods], self.pods.uneven
        usage: Floats = (
            self.usage[steps].take(workloads, axis=0)
            if isinstance(steps, int)
            else self.usage[steps, workloads]
        )
        if uneven:
            scale = np.where(steps < uneven.leads_from[pods], STANDBY_SCALE, uneven.scale[pods])
            usage[..., CPU] = (
                scale * self.usage[np.maximum(steps - uneven.lag_steps[pods], 0), workloads, CPU]
            )
        return usage

    def pod(self, index: int) -> Pod:
        """Return the pod as policies see it. Its UID is its index."""
        workload = self.pods.workload[index]
        cpu, memory = self.pods.requests[index].tolist()
        declared = self.watts is not None and np.isfinite(self.watts[workload])
        watts = float(self.watts[workload]) if self.watts is not None and declared else None
        stand_ins = 0 if cpu else DEFAULT_REQUESTS[0], 0 if memory else DEFAULT_REQUESTS[1]
        name, constraints = self.workloads[workload], self._constraints[workload]
        most_cpu, most_memory = (0.0, 0.0) if self.pods.limits is None else self.pods.limits[index].tolist()
        return Pod(str(index), name, (cpu, memory), (most_cpu, most_memory), watts, constraints, stand_ins)

    @cached_property
    def _constraints(self) -> list[Constraints]:
        given = self.constraints or (Constraints(),) * len(self.workloads)
        return [
            replace(each, replica_of=name) if self.spread is None or self.spread[workload] else each
            for workload, (name, each) in enumerate(zip(self.workloads, given, strict=True))
        ]
