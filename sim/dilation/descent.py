"""Beam descent: from the top of a pyramid of candidates to a few nodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim.dilation.array_operation import Kernel, hierarchical_pooling, window_size
from sim.layout import Floats, Ints
from sim.state.nodes import Nodes

__all__ = ["CellCost", "Descent", "Zoom", "descend"]

CellCost = Callable[[Floats, Floats], Floats]
"""(cells, the job as a share of each), both `[cells, resources, ticks]`, to the cost of each cell."""


@dataclass(frozen=True, slots=True)
class Zoom:
    """One level of a descent. Cell `c` of level `k` covers `order[c * w**k : (c + 1) * w**k]`."""

    level: int
    cells: Ints
    costs: Floats | None
    """None where the beam holds every cell, so that there was nothing to choose."""
    kept: Ints


@dataclass(frozen=True, slots=True)
class Descent:
    """The way down, and the nodes that it reached."""

    window: int
    order: Ints
    """Positions among the candidates, most headroom first."""
    zooms: tuple[Zoom, ...]
    """From the top down to level 1; empty if the candidates fit one window."""
    reached: Ints
    """Positions among the candidates of the nodes that were costed."""
    costs: Floats


def descend(
    nodes: Nodes, candidates: Ints, job: Floats, cost: CellCost, kernel: Kernel, beam: int
) -> Descent:
    """Zoom in on the `beam` cheapest cells of each level. `job` is in cores and bytes.

    A pooled cell is the best case of the nodes under it: their least usage at each tick, and their largest
    size. The fullest candidate is always costed too, so that the result shows whether any node is at risk.
    """
    window = window_size(kernel)
    order = np.argsort(nodes.peak[candidates], kind="stable")
    rows = candidates[order]
    shares = hierarchical_pooling(nodes.shares[rows], kernel)
    per_unit = hierarchical_pooling(nodes.per_unit[rows], kernel)

    def cost_of(level: int, cells: Ints) -> Floats:
        return cost(shares[level][cells], job * per_unit[level][cells][..., None])

    cells = np.arange(len(shares[-1]))
    zooms = []
    for level in range(len(shares) - 1, 0, -1):
        costs = cost_of(level, cells) if len(cells) > beam else None
        kept = cells if costs is None else np.sort(cells[np.argsort(costs, kind="stable")[:beam]])
        zooms.append(Zoom(level, cells, costs, kept))
        cells = (kept[:, None] * window + np.arange(window)).ravel()
        cells = cells[cells < len(shares[level - 1])]
    if cells[-1] != len(rows) - 1:
        cells = np.append(cells, len(rows) - 1)
    return Descent(window, order, tuple(zooms), order[cells], cost_of(0, cells))
