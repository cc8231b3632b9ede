"""The dilation network in numpy, which is what serves. `policies.training.model` is its twin in torch.

    cost = (potential(cell + job) - potential(cell)) / job size + sustained load

    moments   = for each resource, knee and tick weighting: sum over ticks of weight x max(0, share - knee)^2
    overload  = moments . w                                     with w >= 0, so convex and rising in usage
    room      = sum over units of value x gate x gate x gate     each a falling sigmoid of requests and moments
    potential = overload - room

A unit of `room` stands for a kind of pod that may come later: it is worth `value` while the node could
take that pod's CPU and memory requests and serve it. That is how small pods learn to leave the few nodes
with both free requests and free CPU to the large ones.
"""

from dataclasses import dataclass

import numpy as np

from policies.dilation.points import REQUEST_SIZE, job_size
from sim.dilation.descent import Cells
from sim.layout import TICKS, Floats

__all__ = ["Network"]

GATES = 3
ROOT_FLOOR = 1e-3
# Not learned: a node that averages more than this all week has no trough to offer, whatever training saw.
SUSTAINED_SHARE = 0.55
SUSTAINED_RISK = 0.8


@dataclass(frozen=True)
class Network:
    """A `CellCost`. With F = resources x knees x weightings moments, and U units of room:"""

    knees: Floats
    """`[knees]`."""
    tick_weights: Floats
    """`[TICKS, weightings]`."""
    overload: Floats
    """`[F]`."""
    gate_weights: Floats
    """`[F + resources, GATES x U]`: over the moments' square roots, then the requested shares."""
    gate_bias: Floats
    """`[GATES x U]`."""
    room_values: Floats
    """`[U]`."""

    def __call__(self, cells: Cells, job: Cells) -> Floats:
        count = len(cells.usage)
        usage = np.concatenate([cells.usage, cells.usage + job.usage])
        requested = np.concatenate([cells.requested, cells.requested + job.requested])
        potential = self.potential(self.moments(usage), requested)
        means = usage @ _MEAN
        before, added = means[:count], means[count:] - means[:count]
        size = (added + REQUEST_SIZE * job.requested).sum(axis=1) + np.float32(1e-5)
        sustained = np.maximum(before + added / 2 - SUSTAINED_SHARE, 0).sum(axis=1)
        cost: Floats = (potential[count:] - potential[:count]) / size + SUSTAINED_RISK * sustained
        return cost

    def overload_cost(self, cells: Cells, job: Cells) -> Floats:
        """The cost by the overload term alone, for packing: an autoscaler makes room for later pods."""
        rise = (self.moments(np.add(cells.usage, job.usage)) - self.moments(cells.usage)) @ self.overload
        cost: Floats = rise / job_size(job)
        return cost

    def moments(self, usage: Floats) -> Floats:
        """`[cells, resources, TICKS]` to `[cells, F]`, ordered by knee, resource and weighting."""
        over = usage.reshape(1, -1) - self.knees[:, None]
        np.maximum(over, 0, out=over)
        over *= over
        by_knee = (over.reshape(-1, TICKS) @ self.tick_weights).reshape(len(self.knees), len(usage), -1)
        moments: Floats = by_knee.transpose(1, 0, 2).reshape(len(usage), -1)
        return moments

    def potential(self, moments: Floats, requested: Floats) -> Floats:
        inputs = np.concatenate([np.sqrt(moments + ROOT_FLOOR), requested], axis=1)
        gates = 0.5 + 0.5 * np.tanh(0.5 * (inputs @ self.gate_weights + self.gate_bias))
        units = len(self.room_values)
        room = (gates[:, :units] * gates[:, units : 2 * units] * gates[:, 2 * units :]) @ self.room_values
        potential: Floats = moments @ self.overload - room
        return potential


_MEAN = np.full(TICKS, 1 / TICKS, np.float32)
