"""What a placement would have cost on each node, as known once the replay is over. For training only."""

from dataclasses import dataclass

import numpy as np

from sim.layout import CPU, HOUR_SECONDS, Floats, Ints
from sim.replay.episode import Episode
from sim.replay.outcome import Outcome

HORIZON_HOURS = 12
SAMPLES = 48
# Two pods that each live 12 hours on average stay together for 6.
TOGETHER_HOURS = 6.0
# The later pods that room is kept for: those that peak above this share of a node, and this many of them.
LARGE_SHARE = 0.1
LATER_PODS = 48
# A node's requests drift by about this share before a later pod arrives.
REQUEST_DRIFT = 0.05


@dataclass(frozen=True, slots=True)
class Costs:
    """What is taken to be bad. The defaults were chosen on the training month."""

    knees: tuple[float, float] = (0.72, 0.72)
    """By resource. The penalty is max(0, share - knee) ** 3: later pods will add to what is there now."""
    refusal: float = 0.03
    """Of a pod that finds no node, per share of a node's CPU that it wants."""
    room: float = 2.0
    """How many later pods' losses a node's room answers for."""


class Hindsight:
    """Pods and nodes are indices into the episode. Loads are `[..., resources, SAMPLES]` over the horizon."""

    def __init__(self, episode: Episode, outcome: Outcome, costs: Costs) -> None:
        self._episode = episode
        self._outcome = outcome
        self._costs = costs
        self._end_step = episode.pods.end_step
        hours = np.arange(SAMPLES) * HORIZON_HOURS / SAMPLES
        self._offsets = (hours * HOUR_SECONDS / episode.step_seconds).astype(np.int64)
        together = np.exp(-hours / TOGETHER_HOURS)
        self._weights = (together / together.sum()).astype(np.float32)
        self._knees = np.array(costs.knees, np.float32)[:, None]
        self._per_unit: Floats = np.reciprocal([node.allocatable for node in episode.nodes], dtype=np.float32)

        peaks = episode.usage[episode.first_step :].max(axis=0) * self._per_unit.mean(axis=0)
        arrives = episode.pods.arrival_step > episode.first_step
        self._large = np.flatnonzero(arrives & (peaks.max(axis=1) > LARGE_SHARE)[episode.pods.workload])
        self._suffered = np.array([self._cost_as_placed(pod) for pod in self._large.tolist()], np.float32)

    def costs(self, pod: int, nodes: Ints) -> tuple[Floats, Floats]:
        """For each node: the rise in its overload with this pod, and the fall in its worth to later pods."""
        usage = self._future(pod)
        load = self._load(pod, nodes, usage)
        job = usage[self._episode.pods.workload[pod]] * self._per_unit[nodes][..., None]
        requested = self._requested(pod, nodes)
        with_job = requested + self._episode.pods.requests[pod] * self._per_unit[nodes]
        lost = self._room(pod, nodes, load, requested, usage) - self._room(
            pod, nodes, load + job, with_job, usage
        )
        return self._penalty(load + job) - self._penalty(load), lost

    def _penalty(self, load: Floats) -> Floats:
        over = np.maximum(load - self._knees, 0)
        penalty: Floats = ((over * over * over) @ self._weights).sum(axis=-1)
        return penalty

    def _room(self, pod: int, nodes: Ints, load: Floats, requested: Floats, usage: Floats) -> Floats:
        """What the next large pods would have saved, on average, had this node been open to them."""
        first = int(np.searchsorted(self._large, pod, side="right"))
        later, suffered = self._large[first : first + LATER_PODS], self._suffered[first : first + LATER_PODS]
        later, suffered = later[suffered > 0], suffered[suffered > 0]
        pods, per_unit = self._episode.pods, self._per_unit[nodes][:, None]
        jobs = usage[pods.workload[later]] * per_unit[..., None]
        here = self._penalty(load[:, None] + jobs) - self._penalty(load)[:, None]
        slack = 1 - requested[:, None] - pods.requests[later] * per_unit
        fits = (0.5 + 0.5 * np.tanh(slack / (2 * REQUEST_DRIFT))).prod(axis=-1)
        room: Floats = self._costs.room * (fits * np.maximum(suffered - here, 0)).sum(axis=1) / LATER_PODS
        return room

    def _cost_as_placed(self, pod: int) -> float:
        usage, node = self._future(pod), self._outcome.node[pod : pod + 1]
        job = usage[self._episode.pods.workload[pod]]
        if node[0] < 0:
            return float(self._costs.refusal * (job[CPU] @ self._weights) * self._per_unit[:, CPU].mean())
        load = self._load(pod, node, usage)
        return float((self._penalty(load + job * self._per_unit[node][..., None]) - self._penalty(load))[0])

    def _future(self, pod: int) -> Floats:
        """Every workload's usage from the pod's arrival on."""
        steps = np.minimum(self._episode.pods.arrival_step[pod] + self._offsets, self._episode.steps - 1)
        future: Floats = self._episode.usage[steps].transpose(1, 2, 0)
        return future

    def _present(self, pod: int, nodes: Ints) -> tuple[Ints, Floats]:
        """The earlier pods that are on these nodes when it arrives, and a 0/1 matrix of which is where."""
        running = np.flatnonzero(self._end_step[:pod] > self._episode.pods.arrival_step[pod])
        where = self._outcome.node[running] == nodes[:, None]
        here = where.any(axis=0)
        return running[here], where[:, here].astype(np.float32)

    def _load(self, pod: int, nodes: Ints, usage: Floats) -> Floats:
        others, where = self._present(pod, nodes)
        load: Floats = np.tensordot(where, usage[self._episode.pods.workload[others]], axes=1)
        return load * self._per_unit[nodes][..., None]

    def _requested(self, pod: int, nodes: Ints) -> Floats:
        others, where = self._present(pod, nodes)
        requested: Floats = where @ self._episode.pods.requests[others].astype(np.float32)
        return requested * self._per_unit[nodes]
