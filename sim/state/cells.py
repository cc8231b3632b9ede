"""What a policy sees of a node, of a pool of nodes, or of a job."""

from typing import NamedTuple

from sim.layout import Floats

__all__ = ["Cells"]


class Cells(NamedTuple):
    """Each part adds up over the pods on a node, so a placement is one addition."""

    usage: Floats
    """`[cells, resources, ticks]`: the forecast."""
    requested: Floats
    """`[cells, resources]`."""
    ceiling: Floats
    """`[cells, resources]`: the usage if every pod had its highest hour of the week at once.

    Workloads that burst together do not always show it in the ticks: one may have had no pod at the time.
    """

    def plus(self, job: "Cells") -> "Cells":
        return Cells(self.usage + job.usage, self.requested + job.requested, self.ceiling + job.ceiling)

    def as_shares(self, per_unit: Floats) -> "Cells":
        """One job in cores and bytes, as a share of nodes with these `[cells, resources]` reciprocal sizes."""
        return Cells(self.usage * per_unit[..., None], self.requested * per_unit, self.ceiling * per_unit)
