"""The dilation network in numpy, which is what serves. `policies.training.model` is its twin in torch.

    cost = (potential(cell + job) - potential(cell)) / job size + sustained load

    moments   = for each resource, knee and tick weighting: sum over ticks of weight x max(0, share - knee)^2
                (the ceiling counts as one more tick)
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
from sim.layout import TICKS, Floats
from sim.state.cells import Cells

__all__ = ["Network"]

GATES = 3
ROOT_FLOOR = 1e-3
# Not learned: a node that averages more than this all week has no trough to offer, whatever training saw.
SUSTAINED_SHARE = 0.55
SUSTAINED_RISK = 0.8
_MEAN = np.append(np.full(TICKS, 1 / TICKS), 0).astype(np.float32)


@dataclass(frozen=True)
class Network:
    """A `CellCost`. With F = resources x knees x weightings moments, and U units of room:"""

    knees: Floats
    """`[knees]`, ascending."""
    tick_weights: Floats
    """`[TICKS + 1, weightings]`."""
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
        ticks = with_and_without(cells, job)
        requested = np.concatenate([cells.requested, cells.requested + job.requested])
        potential = self.potential(self.moments(ticks), requested)
        means = ticks @ _MEAN
        before, after = means[:, :count], means[:, count:]
        size = np.add(*(after - before + REQUEST_SIZE * job.requested.T)) + np.float32(1e-5)
        sustained = np.add(*np.maximum((before + after) / 2 - SUSTAINED_SHARE, 0))
        cost: Floats = (potential[count:] - potential[:count]) / size + SUSTAINED_RISK * sustained
        return cost

    def overload_cost(self, cells: Cells, job: Cells) -> Floats:
        """The cost by the overload term alone, for packing: an autoscaler makes room for later pods."""
        without, with_job = (self.moments(with_and_without(cells, job)) @ self.overload).reshape(2, -1)
        cost: Floats = (with_job - without) / job_size(job)
        return cost

    def moments(self, ticks: Floats) -> Floats:
        """`[resources, cells, TICKS + 1]` to `[cells, F]`, ordered by knee, resource and weighting."""
        resources, count, _ = ticks.shape
        moments = np.zeros((count, len(self.knees), resources, self.tick_weights.shape[1]), np.float32)
        # numpy takes the maximum of two arrays four times faster than that of an array and a number.
        zeros = np.zeros_like(ticks[0])
        for resource, shares in enumerate(ticks):
            passed = self.knees[: self.knees.searchsorted(shares.max())]
            over = shares - passed[:, None, None]
            np.maximum(over, zeros, out=over)
            over *= over
            np.matmul(over, self.tick_weights, out=moments[:, : len(passed), resource].swapaxes(0, 1))
        return moments.reshape(count, -1)

    def potential(self, moments: Floats, requested: Floats) -> Floats:
        inputs = np.concatenate([np.sqrt(moments + ROOT_FLOOR), requested], axis=1)
        gates = 0.5 + 0.5 * np.tanh(0.5 * (inputs @ self.gate_weights + self.gate_bias))
        units = len(self.room_values)
        room = (gates[:, :units] * gates[:, units : 2 * units] * gates[:, 2 * units :]) @ self.room_values
        potential: Floats = moments @ self.overload - room
        return potential


def with_and_without(cells: Cells, job: Cells) -> Floats:
    """`[resources, 2 x cells, TICKS + 1]`: the cells, then the cells with the job, the ceiling as a last tick."""
    count, resources, _ = cells.usage.shape
    ticks = np.empty((resources, 2, count, TICKS + 1), np.float32)
    for half, part in zip(ticks.transpose(1, 2, 0, 3), (cells, job), strict=True):
        half[..., :TICKS], half[..., TICKS] = part.usage, part.ceiling
    ticks[:, 1] += ticks[:, 0]
    return ticks.reshape(resources, 2 * count, TICKS + 1)
