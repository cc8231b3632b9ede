"""What a replay measured."""

from dataclasses import dataclass

import numpy as np

from sim.layout import CPU, HOT_SHARE, HOUR_SECONDS, MEMORY, Bools, Doubles, Floats, Ints
from sim.policy import Switch
from sim.replay.episode import Episode

__all__ = ["HOT_SHARE", "Outcome", "overload"]


@dataclass(frozen=True)
class Outcome:
    """Arrays by step begin at the episode's first step."""

    demand: Floats
    """`[steps, nodes, resources]`: what each node's pods wanted."""
    present: Bools
    """`[steps, nodes]`."""
    pending_cores: Doubles
    """By step: what the pods without a node would have used."""
    watts: Doubles
    """By step, for the whole cluster. Modelled."""
    node: Ints
    """By pod: where it first ran, or -1."""
    placed_step: Ints
    """By pod: when, or -1."""
    evictions: int
    switches: tuple[Switch, ...]

    def measures(self, episode: Episode) -> dict[str, float]:
        """The figures of the measured steps; docs/comparing.md defines each."""
        measured = slice(episode.first_measured_step - episode.first_step, None)
        demand, present, watts = self.demand[measured], self.present[measured], self.watts[measured]
        capacity = np.array([node.allocatable for node in episode.nodes])
        pending = float(self.pending_cores[measured].sum())
        step_hours = episode.step_seconds / HOUR_SECONDS

        arrived = episode.pods.arrival_step
        counted = (arrived >= episode.first_measured_step) & (arrived < episode.first_step + len(self.demand))
        ran = counted & (self.placed_step >= 0)
        waits = (self.placed_step - arrived)[ran] * episode.step_seconds
        return {
            **overload(demand, capacity, present),
            "pending_share": _share((self.placed_step != arrived)[counted].sum(), counted.sum()),
            "pending_cpu": _share(pending, pending + demand[..., CPU].sum(dtype=np.float64)),
            "node_hours": float(present.sum() * step_hours),
            "evictions": float(self.evictions),
            "energy_kwh": float(watts.sum() * step_hours / 1000),
            "peak_watts": float(watts.max(initial=0)),
            "makespan_seconds": float(len(demand) * episode.step_seconds),
            "mean_wait_seconds": _share(waits.sum(), len(waits)),
        }


def overload(demand: Floats, capacity: Doubles, present: Bools) -> dict[str, float]:
    """Demand above capacity as a share of all demand, and the share of node-steps that are hot."""
    above = np.maximum(demand - capacity.astype(np.float32), 0).sum(axis=(0, 1), dtype=np.float64)
    total = demand.sum(axis=(0, 1), dtype=np.float64)
    return {
        "unserved_cpu": _share(above[CPU], total[CPU]),
        "hot_node_share": _share((demand[..., CPU] > HOT_SHARE * capacity[:, CPU]).sum(), present.sum()),
        "memory_overflow": _share(above[MEMORY], total[MEMORY]),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
