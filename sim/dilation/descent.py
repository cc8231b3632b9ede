"""Beam descent: from the top of a pyramid of candidates to a few nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim.dilation.array_operation import Kernel, hierarchical_pooling, window_size
from sim.layout import Floats, Ints
from sim.state.nodes import Nodes

__all__ = ["CellCost", "Cells", "Descent", "Zoom", "descend"]


class Cells(NamedTuple):
    """Nodes, pools of nodes, or a job on each of them, as shares of the node."""

    usage: Floats
    """`[cells, resources, ticks]`."""
    requested: Floats
    """`[cells, resources]`."""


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


def cells_of(nodes: Nodes, rows: Ints) -> Cells:
    requested = nodes.requested.take(rows, axis=0).astype(np.float32) * nodes.per_unit.take(rows, axis=0)
    return Cells(nodes.shares.take(rows, axis=0), requested)


def job_on(per_unit: Floats, profile: Floats, requests: tuple[float, float]) -> Cells:
    """A job, in cores and bytes, as a share of nodes with these `[cells, resources]` reciprocal sizes."""
    return Cells(profile * per_unit[..., None], np.array(requests, np.float32) * per_unit)


def descend(
    nodes: Nodes,
    candidates: Ints,
    profile: Floats,
    requests: tuple[float, float],
    cost: CellCost,
    kernel: Kernel,
    beam: int,
    also: Ints | None = None,
) -> Descent:
    """Zoom in on the `beam` cheapest cells of each level, for a job with this forecast and these requests.

    A pooled cell is the best case of the nodes under it: their least usage at each tick, their least
    requests and their largest size. The fullest candidate is always costed too, so that the result shows
    what is at stake, and so are those at the positions `also`.
    """
    window = window_size(kernel)
    order = np.argsort(nodes.peak[candidates], kind="stable")
    rows = candidates[order]
    ground = (*cells_of(nodes, rows), nodes.per_unit.take(rows, axis=0))
    sizes = [len(rows)]
    while sizes[-1] > window:
        sizes.append(-(-sizes[-1] // window))
    # Where the beam holds all of level 1 there is no choice above the ground, and no need to pool.
    choosing = len(sizes) > 1 and sizes[1] > beam
    usage, requested, per_unit = (
        hierarchical_pooling(array, kernel) if choosing else [array] for array in ground
    )

    def cost_of(level: int, cells: Ints) -> Floats:
        at = slice(None) if len(cells) == sizes[level] else cells
        job = job_on(per_unit[level][at], profile, requests)
        return cost(Cells(usage[level][at], requested[level][at]), job)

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
