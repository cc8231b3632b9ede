"""A node's coming risk: the share of itself that it is expected to leave unserved.

    risk = sum over resources and ticks of weight x E[max(0, share + error - 1)]

The error is taken to be uniform within a spread, which makes the expectation a parabola that joins the line
`share - 1`. Trained weights bring their own weights and spreads. Those here, for any other policy, were chosen
on July and August 2013 of the Bitbrains trace.
"""

from dataclasses import dataclass

import numpy as np

from policies.dilation.network import Network
from policies.dilation.risk import job_size
from policies.dilation.zooming import BEAM, KERNEL, LOOPS
from sim.dilation.array_operation import window_size
from sim.dilation.descent import Descent, descend
from sim.layout import CPU, TICKS, Floats, Ints
from sim.policy import Policy
from sim.state.cells import Cells
from sim.state.cluster_state import ClusterState
from sim.state.node_sums import pod_weeks
from sim.state.nodes import Nodes

__all__ = ["UNTRAINED", "Risk", "risk_under"]

SOON_HOURS = 6
# What counts: the present, the hours after it, those hours on the other six days, and the whole week.
PRESENT, SOON, OTHER_DAYS, WEEK = 0.3, 0.1, 0.35, 0.25
# A node that is short of CPU slows its pods down. One that is short of memory ends them.
RESOURCE_WEIGHTS = (1.0, 2.0)
SPREADS_NOW, SPREADS_LATER = (0.2, 0.1), (0.5, 0.15)
# Metrics show what a node served. Once it is full, its pods want more than that.
SATURATED_SHARE, HIDDEN_DEMAND = 0.98, 1.2
_FACTORS = np.array([1, HIDDEN_DEMAND], np.float32)


def _tick_weights() -> Floats:
    days = np.full((TICKS // 24, 24), WEEK / (TICKS - 1), np.float32)
    days[0, 0] = PRESENT
    days[0, 1 : SOON_HOURS + 1] += SOON / SOON_HOURS
    days[1:, :SOON_HOURS] += OTHER_DAYS / days[1:, :SOON_HOURS].size
    return days.ravel()


@dataclass(frozen=True)
class Risk:
    weights: Floats
    """`[resources, ticks]`, like the spreads. Both may have leading axes, which broadcast with the shares'."""
    spreads: Floats

    def of(self, shares: Floats) -> Floats:
        """From `[..., resources, ticks]`."""
        over = np.maximum(shares - (1 - self.spreads), 0)
        curved = np.minimum(over, 2 * self.spreads)
        over += curved * (curved / (4 * self.spreads) - 1)
        risks: Floats = np.einsum("...rt,...rt->...", over, self.weights)
        return risks

    def added(self, cells: Cells, job: Cells) -> Floats:
        """A `CellCost`: the rise in risk per size of the job, so that nodes of different sizes compare."""
        cost: Floats = (self.of(cells.usage + job.usage) - self.of(cells.usage)) / job_size(job)
        return cost

    def on(self, nodes: Nodes, rows: Ints) -> Floats:
        return self._of_nodes(demand_on(nodes, rows))

    def descent(self, nodes: Nodes, candidates: Ints, job: Cells) -> Descent:
        """Zoom in on the candidates to which the job adds the least risk."""
        if not LOOPS:
            return descend(nodes, candidates, job, self.added, KERNEL, BEAM)
        cost, window = LOOPS.RiskCost(self.weights, self.spreads), window_size(KERNEL)
        descent: Descent = LOOPS.zoom(nodes, candidates, job, cost, window, BEAM, None, -np.inf)[1]
        return descent

    def _of_nodes(self, shares: Floats) -> Floats:
        """This is `of` for `[nodes, resources, TICKS]`, by a compiled loop where that was built."""
        return LOOPS.RiskCost(self.weights, self.spreads).of_shares(shares) if LOOPS else self.of(shares)

    def fall_without(self, nodes: Nodes, node: int, weeks: Floats) -> Floats:
        """How much less the node's risk would be without each of these pods' forecasts."""
        shares = demand_on(nodes, np.array([node]))
        without = shares - weeks * nodes.per_unit[node][:, None]
        falls: Floats = self._of_nodes(shares) - self._of_nodes(without)
        return falls


UNTRAINED = Risk(
    np.outer(RESOURCE_WEIGHTS, _tick_weights()).astype(np.float32),
    np.column_stack([SPREADS_NOW, *[SPREADS_LATER] * (TICKS - 1)]).astype(np.float32),
)


def risk_in(network: Network) -> Risk:
    return Risk(*network.moving) if len(network.moving) else UNTRAINED


def risk_under(policy: Policy | None) -> Risk:
    """The one that was learned with the policy's weights, if there is one."""
    cost = getattr(policy, "cost", None)
    return risk_in(cost) if isinstance(cost, Network) else UNTRAINED


def demand_on(nodes: Nodes, rows: Ints) -> Floats:
    """These nodes' shares, with what a full node hides."""
    shares = nodes.shares.take(rows, axis=0)
    shares[:, CPU, 0] *= _hidden(nodes, rows)
    return shares


def demand_of(state: ClusterState, rows: Ints) -> Floats:
    """`[pods, resources, TICKS]`, in cores and bytes, likewise. The pods have been through a refresh."""
    weeks = pod_weeks(state.pods, state.workloads, rows)
    weeks[:, CPU, 0] *= _hidden(state.nodes, state.pods.node[rows])
    return weeks


def _hidden(nodes: Nodes, rows: Ints) -> Floats:
    """Until the next sample, a node that a pod has left counts by what remains."""
    full = np.minimum(nodes.measured_cpu[rows], nodes.shares[:, CPU, 0][rows]) >= SATURATED_SHARE
    return _FACTORS.take(full)
