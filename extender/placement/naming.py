"""From the names that kube-scheduler offers to rows of the state."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from extender.cluster.mirror import Mirror
from sim.compiled import twin_in
from sim.layout import Ints
from sim.state.pods import Pod

_NAMES = msgspec.json.Decoder(list[str] | None)


@twin_in("extender.placement._loops")
def names_in(array: msgspec.Raw) -> Sequence[str] | None:
    """From a JSON array of strings, or null. Raises what msgspec does for anything else."""
    names: list[str] | None = _NAMES.decode(array)
    return names


@twin_in("extender.placement._loops")
class RowFinder:
    """Knows the nodes as they were when it was made."""

    def __init__(self, row_of: Mapping[str, int]) -> None:
        self._row_of = dict(row_of)

    def find(self, names: Sequence[str]) -> Ints:
        """The rows of the known names, each once, in the order of the names."""
        rows = dict.fromkeys(map(self._row_of.get, names))
        rows.pop(None, None)
        return np.fromiter(rows, np.int64, len(rows))


class OfferedRows:
    """Of the known nodes that are large enough, each once. Whether there is room, the scheduler knows."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._finders: dict[bool, tuple[int, RowFinder]] = {}

    def find(self, names: Sequence[str], pod: Pod, only_scorable: bool = True) -> Ints:
        mirror, nodes = self._mirror, self._mirror.state.nodes
        made_at, finder = self._finders.get(only_scorable, (None, None))
        if finder is None or made_at != mirror.node_changes:
            finder = RowFinder(mirror.scorable if only_scorable else nodes.row_of)
            self._finders[only_scorable] = mirror.node_changes, finder
        rows = finder.find(names)
        least_cores, least_bytes = mirror.least_allocatable
        if pod.requests[0] <= least_cores and pod.requests[1] <= least_bytes:
            return rows
        cpu_cores, memory_bytes = nodes.allocatable.take(rows, axis=0).T
        fitting: Ints = rows[(cpu_cores >= pod.requests[0]) & (memory_bytes >= pod.requests[1])]
        return fitting
