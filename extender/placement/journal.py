"""Recent decisions, and what became of them."""

import logging
from collections import OrderedDict
from itertools import islice

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from extender.placement.decisions import Decision, Profile, ZoomStep
from extender.placement.outlooks import outlooks_of
from extender.placement.points import best_of
from extender.telemetry.metrics import Metrics
from sim.dilation.descent import Zoom
from sim.layout import Ints
from sim.policy import Advice
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod
from sim.state.shares import summary_of

log = logging.getLogger(__name__)

KEPT_DECISIONS = 2000
BEST_NODES = 5


class _Entry(Struct, gc=False):
    decision: Decision
    rows: NDArray[np.int32]
    """Of the nodes with points."""
    points: NDArray[np.int8]
    window: int = 0
    zooms: tuple[Zoom, ...] = ()
    """Most decisions are never looked at, so these become the decision's `zooms` only when one is."""

    def shown(self) -> Decision:
        self.decision.zooms = tuple(
            ZoomStep(
                zoom.level,
                self.window**zoom.level,
                len(zoom.cells),
                zoom.kept.tolist(),
                None if zoom.costs is None else zoom.costs[zoom.cells.searchsorted(zoom.kept)].tolist(),
            )
            for zoom in self.zooms
        )
        return self.decision


class Journal:
    def __init__(self, state: ClusterState, metrics: Metrics) -> None:
        self._state, self._metrics = state, metrics
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    def find(self, pod: str) -> Decision | None:
        return self._entries[pod].shown() if pod in self._entries else None

    def recent(self, count: int) -> list[Decision]:
        return [entry.shown() for entry in islice(reversed(self._entries.values()), count)]

    def add(self, decision: Decision, rows: NDArray[np.int32], points: NDArray[np.int8]) -> None:
        """With the nodes that got points."""
        earlier = self._entries.pop(decision.pod, None)
        if earlier and earlier.decision.uid == decision.uid:
            decision.asked += earlier.decision.asked
        self._entries[decision.pod] = _Entry(decision, rows, points)
        if len(self._entries) > KEPT_DECISIONS:
            self._entries.popitem(last=False)

    def add_reasons(self, decision: Decision, pod: Pod, rows: Ints, points: Ints, advice: Advice) -> None:
        """Call after `add`, and before the pod is charged to a node."""
        state, descent, entry = self._state, advice.descent, self._entries[decision.pod]
        profile = state.profile(pod)
        hours, peaks = summary_of(state.workloads, state.workloads.row_of[pod.workload])
        decision.profile = Profile(hours, *peaks)
        if descent:
            entry.window, entry.zooms = descent.window, descent.zooms
            among, costs = descent.reached, descent.costs
        else:
            among, costs = np.arange(len(rows)), state.nodes.peak[rows]
        best = best_of(points, among, costs, BEST_NODES)
        decision.costed = len(among)
        decision.best = outlooks_of(state.nodes, profile, [*map(rows.item, best)], [*map(points.item, best)])

    def settle(self, name: str, pod: Pod, node_name: str) -> None:
        """Note where a pod landed. Call while it is counted on no node."""
        entry, nodes = self._entries.get(name), self._state.nodes
        if not entry or entry.decision.uid != pod.uid or node_name not in nodes:
            return
        decision, row = entry.decision, nodes.row_of[node_name]
        given = entry.rows.tolist()
        points = entry.points.item(given.index(row)) if row in given else 0
        first = decision.best[0] if decision.best else None
        preferred = first is not None and first.points > 0
        won = first is None or points >= first.points
        rival = row if won or first is None else nodes.row_of.get(first.node, row)
        decision.landed, chosen = outlooks_of(nodes, self._state.profile(pod), [row, rival], [points, points])
        if decision.outcome not in ("steered", "calm", "withheld"):
            return
        result = "no_preference" if not preferred else "first_choice" if won else "other"
        self._metrics.bindings.add((decision.mode, decision.side, result))
        landed_peak, chosen_peak = decision.landed.peak, chosen.peak
        # A first choice may also win for the room that it leaves elsewhere.
        self._metrics.safer.add((decision.mode, decision.side), chosen_peak < landed_peak)
        for label, peak in (("landed", landed_peak), ("first_choice", chosen_peak)):
            self._metrics.binding_peak.observe((decision.mode, decision.side, label), peak)
        # What a read-only mode would have changed is its whole report.
        level = logging.INFO if decision.outcome == "withheld" and not won else logging.DEBUG
        if log.isEnabledFor(level):
            fields = {"pod": name, "mode": decision.mode, "side": decision.side, "result": result}
            fields |= {"node": node_name, "first_choice": chosen.node}
            peaks = {"cpu_peak": decision.landed.cpu_peak, "first_choice_cpu_peak": chosen.cpu_peak}
            log.log(level, "pod landed", extra=fields | {key: round(peak, 3) for key, peak in peaks.items()})
