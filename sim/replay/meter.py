"""The meter adds up each step's demand and power."""

import numpy as np

from sim.layout import CPU, Bools, Doubles, Floats, Ints
from sim.moves.record import MoveRecord
from sim.policy import Switch
from sim.power import PowerModel
from sim.replay.episode import Episode
from sim.replay.outcome import Outcome
from sim.state.samples import sum_by


class Meter:
    def __init__(self, episode: Episode, power: PowerModel) -> None:
        self._episode = episode
        self.capacity = np.array([node.allocatable for node in episode.nodes], np.float32)
        models = [power.of(node.labels) for node in episode.nodes]
        self._idle_watts = np.array([model.idle_watts for model in models])
        self._empty_watts = np.array([model.watts_without_pods for model in models])
        self._dynamic_watts = np.array([model.peak_watts - model.idle_watts for model in models])
        self._demand: list[Floats] = []
        self._present: list[Bools] = []
        self._pending_cores: list[float] = []
        self._running: list[int] = []
        self._occupied: list[Bools] = []
        self._declared: list[Doubles] = []
        """By step, these are the watts that the pods on each node declare, and the cores that those pods use."""
        self._waited = np.zeros(len(episode.pods), np.int64)

    def record(
        self, step: int, demand: Floats, running: Ints, nodes: Ints, waiting: Ints, present: Bools
    ) -> None:
        """Record a step with this demand by node, in which the `running` pods are on `nodes`."""
        episode, count = self._episode, len(self.capacity)
        if episode.watts is not None:
            watts = episode.watts[episode.pods.workload[running]]
            cores = episode.usage_of(step, running)[:, CPU] * np.isfinite(watts)
            self._declared.append(sum_by(nodes, np.array([np.nan_to_num(watts), cores]).T, count))
        self._occupied.append(np.bincount(nodes, minlength=count) > 0)
        self._demand.append(demand)
        self._running.append(len(running))
        self._present.append(present.copy())
        self._pending_cores.append(0)
        if len(waiting):
            self._pending_cores[-1] = float(episode.usage_of(step, waiting)[:, CPU].sum())
            self._waited[waiting] += 1

    def _watts(self, demand: Floats, present: Bools) -> Doubles:
        """Return each step's power. Declared watts stand in for the CPU of the pods that declare them."""
        if not self._demand:
            return np.zeros(0)
        declared, their_cores = np.moveaxis(np.array(self._declared), -1, 0) if self._declared else (0, 0)
        shares = np.minimum((demand[..., CPU] - their_cores) / self.capacity[:, CPU], 1)
        base = np.where(self._occupied, self._idle_watts, self._empty_watts)
        watts: Doubles = (base + (declared + self._dynamic_watts * shares)).sum(axis=1, where=present)
        return watts

    def outcome(
        self, node: Ints, placed_step: Ints, evictions: int, switches: list[Switch], moves: list[MoveRecord]
    ) -> Outcome:
        demand, present = np.array(self._demand), np.array(self._present)
        return Outcome(
            demand,
            present,
            np.array(self._pending_cores, np.float64),
            self._watts(demand, present),
            node,
            placed_step,
            evictions,
            tuple(switches),
            tuple(moves),
            np.array(self._running),
            self._waited,
        )
