"""The dilation network in numpy, which is what serves. `policies.training.model` is its twin in torch.

    cost = (potential(cell + job) - potential(cell)) / job size + sustained load

    levels    = for each resource and tick weighting: sum over ticks of weight x share
                (the ceiling counts as one more tick)
    moments   = the same, for each knee, of max(0, share - knee)^2
    overload  = moments . w                                     with w >= 0, so convex and rising in usage
    room      = sum over units of value x gate x gate x gate     each a falling sigmoid of levels and requests
    potential = overload - room

A unit of `room` stands for a kind of pod that may come later: it is worth `value` while the node could
take that pod's CPU and memory requests and serve it. That is how small pods learn to leave the few nodes
with both free requests and free CPU to the large ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from policies.dilation.points import LEAST_SIZE, REQUEST_SIZE
from sim.layout import RESOURCES, TICKS, Floats
from sim.state.cells import Cells

__all__ = ["Network"]

GATES = 3
# Not learned: a node that averages more than this all week has no trough to offer, whatever training saw.
SUSTAINED_SHARE = 0.6
SUSTAINED_RISK = 0.45


@dataclass(frozen=True)
class Network:
    """A `CellCost`. With L = resources x weightings levels, and U units of room:"""

    knees: Floats
    """`[knees]`."""
    tick_weights: Floats
    """`[TICKS + 1, weightings]`."""
    overload: Floats
    """`[knees x L]`."""
    gate_weights: Floats
    """`[L + resources, GATES x U]`: over the levels, then the requested shares."""
    gate_bias: Floats
    """`[GATES x U]`."""
    room_values: Floats
    """`[U]`."""

    def __call__(self, cells: Cells, job: Cells) -> Floats:
        count = len(cells.usage)
        ticks = with_and_without(cells, job)
        inputs = ticks @ self._levels_and_mean
        means = inputs[..., -1].copy()
        inputs[:, :count, -1] = cells.requested.T
        inputs[:, count:, -1] = (cells.requested + job.requested).T
        potential = self._overload_of(ticks) - self._room_of(inputs)
        before, after = means[:, :count], means[:, count:]
        size = np.add(*(after - before + REQUEST_SIZE * job.requested.T)) + np.float32(LEAST_SIZE)
        sustained = np.add(*np.maximum(before + after - 2 * SUSTAINED_SHARE, 0))
        cost: Floats = (potential[count:] - potential[:count]) / size + SUSTAINED_RISK / 2 * sustained
        return cost

    def features(self, ticks: Floats) -> tuple[Floats, Floats]:
        """What training fits on: `[cells, knees x L]` moments and `[cells, L]` levels."""
        by_cell = ticks.swapaxes(0, 1)
        over = np.maximum(by_cell[:, None] - self.knees[:, None, None], 0)
        moments, levels = (over * over) @ self.tick_weights, by_cell @ self.tick_weights
        return moments.reshape(len(by_cell), -1), levels.reshape(len(by_cell), -1)

    def _overload_of(self, ticks: Floats) -> Floats:
        total = np.zeros(ticks.shape[1], np.float32)
        # numpy takes the maximum of two arrays four times faster than that of an array and a number.
        zeros = np.zeros(ticks.shape[1:], np.float32)
        for shares, by_knee in zip(ticks, self._overload_by_tick, strict=True):
            highest = shares.max()
            for knee, weights in by_knee:
                if knee < highest:
                    over = shares - knee
                    np.maximum(over, zeros, out=over)
                    over *= over
                    total += over @ weights
        return total

    def _room_of(self, inputs: Floats) -> Floats:
        """From `[resources, cells, weightings + 1]`: each resource's levels, then its requested share."""
        weights, bias, values = self._gates
        halves = weights @ inputs.swapaxes(1, 2).reshape(-1, inputs.shape[1])
        halves += bias
        first, second, third = (np.tanh(halves, out=halves) + 1).reshape(GATES, len(values), -1)
        room: Floats = values @ (first * second * third)
        return room

    # The same numbers, arranged once for the fewest array operations.

    @cached_property
    def _levels_and_mean(self) -> Floats:
        mean = np.append(np.full(TICKS, 1 / TICKS), 0)
        return np.column_stack([self.tick_weights, mean]).astype(np.float32)

    @cached_property
    def _overload_by_tick(self) -> list[list[tuple[float, Floats]]]:
        by_tick = self.overload.reshape(len(self.knees), len(RESOURCES), -1) @ self.tick_weights.T
        return [list(zip(self.knees.tolist(), weights, strict=True)) for weights in by_tick.swapaxes(0, 1)]

    @cached_property
    def _gates(self) -> tuple[Floats, Floats, Floats]:
        """sigmoid(x) = (tanh(x / 2) + 1) / 2, with the halves folded into the weights."""
        resources = len(RESOURCES)
        levels = self.gate_weights[:-resources].reshape(resources, -1, len(self.gate_bias))
        weights = np.concatenate([levels, self.gate_weights[-resources:, None]], axis=1)
        flat = np.ascontiguousarray(weights.reshape(-1, len(self.gate_bias)).T)
        half = np.float32(0.5)
        return flat * half, self.gate_bias[:, None] * half, self.room_values * half**GATES


def with_and_without(cells: Cells, job: Cells) -> Floats:
    """`[resources, 2 x cells, TICKS + 1]`: the cells, then the cells with the job, the ceiling as a last tick."""
    count, resources, _ = cells.usage.shape
    ticks = np.empty((resources, 2, count, TICKS + 1), np.float32)
    for half, part in zip(ticks.transpose(1, 2, 0, 3), (cells, job), strict=True):
        half[..., :TICKS], half[..., TICKS] = part.usage, part.ceiling
    ticks[:, 1] += ticks[:, 0]
    return ticks.reshape(resources, 2 * count, TICKS + 1)
