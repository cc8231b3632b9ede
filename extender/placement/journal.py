"""Recent decisions, and what became of them."""

import logging
from collections import OrderedDict
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from extender.placement.decisions import Decision, NodeOutlook, Profile, ZoomStep
from extender.telemetry.metrics import Metrics
from sim.layout import Ints
from sim.policy import Advice
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

log = logging.getLogger(__name__)

KEPT_DECISIONS = 2000
BEST_NODES = 5


@dataclass(frozen=True, slots=True)
class _Entry:
    decision: Decision
    rows: NDArray[np.int32]
    """Of the nodes with points."""
    points: NDArray[np.int8]


class Journal:
    def __init__(self, state: ClusterState, metrics: Metrics) -> None:
        self._state, self._metrics = state, metrics
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    def find(self, pod: str) -> Decision | None:
        return self._entries[pod].decision if pod in self._entries else None

    def recent(self, count: int) -> list[Decision]:
        return [entry.decision for entry in islice(reversed(self._entries.values()), count)]

    def add(self, decision: Decision, rows: Ints, points: Ints) -> None:
        earlier = self._entries.pop(decision.pod, None)
        if earlier and earlier.decision.uid == decision.uid:
            decision.asked += earlier.decision.asked
        given = np.flatnonzero(points)
        self._entries[decision.pod] = _Entry(
            decision, rows[given].astype(np.int32), points[given].astype(np.int8)
        )
        if len(self._entries) > KEPT_DECISIONS:
            self._entries.popitem(last=False)

    def add_reasons(self, decision: Decision, pod: Pod, rows: Ints, points: Ints, advice: Advice) -> None:
        """Call before the pod is charged to a node."""
        state, descent = self._state, advice.descent
        cpu_cores, memory_bytes = state.profile(pod).max(axis=1).tolist()
        hours = int(state.workloads.hours_known(np.array([state.workloads.row_of[pod.workload]]))[0])
        decision.profile = Profile(hours, cpu_cores, memory_bytes)
        if descent:
            best = descent.reached[np.lexsort((descent.costs, -points[descent.reached]))[:BEST_NODES]]
            decision.zooms = tuple(
                ZoomStep(
                    zoom.level,
                    descent.window**zoom.level,
                    len(zoom.cells),
                    zoom.kept.tolist(),
                    None if zoom.costs is None else zoom.costs[zoom.cells.searchsorted(zoom.kept)].tolist(),
                )
                for zoom in descent.zooms
            )
        else:
            best = np.lexsort((state.nodes.peak[rows], -points))[:BEST_NODES]
        decision.costed = len(descent.reached if descent else rows)
        decision.best = self._outlooks(pod, rows[best], points[best].tolist())

    def settle(self, name: str, pod: Pod, node_name: str) -> None:
        """Note where a pod landed. Call while it is counted on no node."""
        entry, nodes = self._entries.get(name), self._state.nodes
        if not entry or entry.decision.uid != pod.uid or node_name not in nodes:
            return
        decision, row = entry.decision, nodes.row_of[node_name]
        points = int(entry.points[entry.rows == row].sum())
        first = decision.best[0] if decision.best else None
        preferred = first is not None and first.points > 0
        won = first is None or points >= first.points
        rival = row if won or first is None else nodes.row_of.get(first.node, row)
        decision.landed, chosen = self._outlooks(pod, np.array([row, rival]), [points, points])
        if decision.outcome not in ("steered", "calm", "withheld"):
            return
        result = "no_preference" if not preferred else "first_choice" if won else "other"
        self._metrics.bindings.labels(decision.mode, decision.side, result).inc()
        landed_peak, chosen_peak = (
            max(each.cpu_peak, each.memory_peak) for each in (decision.landed, chosen)
        )
        # A first choice may also win for the room that it leaves elsewhere.
        self._metrics.safer.labels(decision.mode, decision.side).inc(int(chosen_peak < landed_peak))
        for label, peak in (("landed", landed_peak), ("first_choice", chosen_peak)):
            self._metrics.binding_peak.labels(decision.mode, decision.side, label).observe(peak)
        # What a read-only mode would have changed is its whole report.
        level = logging.INFO if decision.outcome == "withheld" and not won else logging.DEBUG
        if log.isEnabledFor(level):
            fields = {"pod": name, "mode": decision.mode, "side": decision.side, "result": result}
            fields |= {"node": node_name, "first_choice": chosen.node}
            peaks = {"cpu_peak": decision.landed.cpu_peak, "first_choice_cpu_peak": chosen.cpu_peak}
            log.log(level, "pod landed", extra=fields | {key: round(peak, 3) for key, peak in peaks.items()})

    def _outlooks(self, pod: Pod, rows: Ints, points: list[int]) -> tuple[NodeOutlook, ...]:
        nodes = self._state.nodes
        peaks = (nodes.shares[rows] + self._state.profile(pod) * nodes.per_unit[rows][..., None]).max(axis=2)
        return tuple(
            NodeOutlook(str(nodes.keys[row]), score, cpu, memory, bool(nodes.stale[row]))
            for row, score, (cpu, memory) in zip(rows.tolist(), points, peaks.tolist(), strict=True)
        )
