"""What some nodes would be like with a pod on them."""

from extender.placement.decisions import NodeOutlook
from sim.compiled import twin_in
from sim.layout import Floats
from sim.state.nodes import Nodes


@twin_in("extender.placement._loops")
def outlooks_of(nodes: Nodes, profile: Floats, rows: list[int], points: list[int]) -> tuple[NodeOutlook, ...]:
    """For a pod with this forecast."""
    peaks = (nodes.shares[rows] + profile * nodes.per_unit[rows][..., None]).max(axis=2).tolist()
    return tuple(
        NodeOutlook(str(nodes.keys[row]), score, cpu, memory, nodes.stale.item(row))
        for row, score, (cpu, memory) in zip(rows, points, peaks, strict=True)
    )
