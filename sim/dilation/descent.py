"""Beam descent: from the top of a pyramid of candidates to a few nodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim.dilation.array_operation import Kernel, hierarchical_pooling, window_size
from sim.layout import Floats, Ints
from sim.state.cells import Cells
from sim.state.nodes import Nodes

__all__ = ["CellCost", "Descent", "Zoom", "descend"]


CellCost = Callable[[Cells, Cells], Floats]
"""(cells, the job as a share of each) to the cost of putting it in each."""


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
    nodes: Nodes,
    candidates: Ints,
    job: Cells,
    cost: CellCost,
    kernel: Kernel,
    beam: int,
    also: Ints | None = None,
) -> Descent:
    """Zoom in on the `beam` cheapest cells of each level, for a job as `ClusterState.job` gives it.

    A pooled cell is the best case of the nodes under it: the least of each of their shares, and their
    largest size. The fullest candidate is always costed too, so that the result shows
    what is at stake, and so are those at the positions `also`.
    """
    window = window_size(kernel)
    order = np.argsort(nodes.peak[candidates], kind="stable")
    rows = candidates[order]
    ground = (*nodes.cells(rows), nodes.per_unit.take(rows, axis=0))
    sizes = [len(rows)]
    while sizes[-1] > window:
        sizes.append(-(-sizes[-1] // window))
    # Where the beam holds all of level 1 there is no choice above the ground, and no need to pool.
    choosing = len(sizes) > 1 and sizes[1] > beam
    pyramids = [hierarchical_pooling(array, kernel) if choosing else [array] for array in ground]

    def cost_of(level: int, cells: Ints) -> Floats:
        at = slice(None) if len(cells) == sizes[level] else cells
        *parts, per_unit = (pyramid[level][at] for pyramid in pyramids)
        return cost(Cells(*parts), job.as_shares(per_unit))

    cells = np.arange(sizes[-1])
    zooms = []
    for level in range(len(sizes) - 1, 0, -1):
        costs = cost_of(level, cells) if len(cells) > beam else None
        kept = cells if costs is None else np.sort(cells[np.argsort(costs, kind="stable")[:beam]])
        zooms.append(Zoom(level, cells, costs, kept))
        cells = (kept[:, None] * window + np.arange(window)).ravel()
        cells = cells[cells < sizes[level - 1]]
    if cells[-1] != len(rows) - 1:
        cells = np.append(cells, len(rows) - 1)
    if also is not None and choosing:
        cells = np.union1d(cells, np.argsort(order)[also])
    return Descent(window, order, tuple(zooms), order[cells], cost_of(0, cells))
