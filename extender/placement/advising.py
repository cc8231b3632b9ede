"""The answers to kube-scheduler. They read memory alone, and on any doubt leave the choice to it."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import cast

import numpy as np

from extender.cluster.feasibility import feasible_nodes
from extender.cluster.mirror import Mirror
from extender.cluster.objects import PodObject
from extender.cluster.requests import asks_for_devices
from extender.cluster.workloads import opts_out
from extender.config.reloading import LiveSettings
from extender.placement.decisions import Decision
from extender.placement.filtering import over_the_limit
from extender.placement.journal import Journal
from extender.placement.likeliest import likeliest_node
from extender.placement.rollout import may_steer, side_of
from extender.telemetry.metrics import Metrics
from sim.layout import Ints
from sim.policy import MAX_POINTS, Advice, SchedulerProfile
from sim.state.pods import Pod

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Judgement:
    """All that is needed to answer. Recording it, with `Advisor.conclude`, can wait until that is done."""

    pod: Pod
    decision: Decision
    rows: Ints
    points: Ints
    advice: Advice | None
    profile: SchedulerProfile
    scores: dict[str, int]
    """What to send: the points of the nodes that get any, if the mode allows."""


class Advisor:
    def __init__(self, mirror: Mirror, settings: LiveSettings, journal: Journal, metrics: Metrics) -> None:
        self.ready = False
        self._mirror, self._settings, self._journal, self._metrics = mirror, settings, journal, metrics
        self._state = mirror.state

    def prioritize(self, item: PodObject, pod: Pod, names: Sequence[str]) -> Judgement | None:
        """None in `observe`, which judges bindings instead."""
        if self._settings.current.config.mode == "observe":
            return None
        self._mirror.forget_assumption(pod.uid)
        return self._judge(item, pod, self._rows(names, self._mirror.scorable, pod), len(names))

    def conclude(self, judgement: Judgement, names: Sequence[str]) -> None:
        """Record a judgement, and charge its pod to the likeliest of the offered nodes."""
        self._record(judgement)
        pod, rows, sent, nodes = judgement.pod, judgement.rows, judgement.points, self._state.nodes
        if not judgement.scores:
            rows = rows if len(rows) == len(names) else self._rows(names, nodes.row_of, pod)
            sent = np.zeros_like(rows)
        if self.ready and len(rows):
            self._mirror.assume(pod, likeliest_node(nodes, pod, rows, sent, judgement.profile))

    def filter(self, item: PodObject, pod: Pod, names: Sequence[str]) -> dict[str, str]:
        """The nodes to turn away, with reasons: offered ones only, and never all."""
        settings, mirror = self._settings.current, self._mirror
        if not settings.config.filter.enabled or not may_steer(settings):
            return {}
        mirror.forget_assumption(pod.uid)
        rows = self._rows(names, mirror.scorable, pod)
        if self._reason_to_abstain(item, rows) or side_of(pod.workload, settings)[0] == "stable":
            return {}
        barred = over_the_limit(self._state, pod, rows, settings.config.filter)
        # Pods may already have been evicted from it to make room.
        barred.pop(item.status.nominated_node_name, None)
        self._metrics.filtered_nodes.inc(len(barred))
        passed = [name for name in names if name not in barred]
        # With one node left, kube-scheduler does not ask for scores.
        if len(set(passed)) == 1 and (judgement := self.prioritize(item, pod, passed)):
            self.conclude(judgement, passed)
        return barred

    def on_binding(self, item: PodObject, pod: Pod, witnessed: bool) -> None:
        try:
            if witnessed and self.ready and self._settings.current.config.mode == "observe":
                rows = feasible_nodes(self._mirror, item, pod)
                if rows is None:
                    self._metrics.unjudged.inc()
                elif len(rows) > 1:
                    self._record(self._judge(item, pod, rows, len(rows)))
            self._journal.settle(item.full_name, pod, item.spec.node_name)
        except Exception:
            log.exception("a binding could not be judged", extra={"pod": item.full_name})

    def _judge(self, item: PodObject, pod: Pod, rows: Ints, offered: int) -> Judgement:
        settings = self._settings.current
        side, loaded = side_of(pod.workload, settings)
        outcome, note, advice = self._reason_to_abstain(item, rows), "", None
        points = np.zeros(len(rows), np.int64)
        if not outcome:
            try:
                self._mirror.queue.sort()
                advice = (
                    loaded.policy.advise(self._state, pod, rows) if loaded.policy else Advice.abstain(rows)
                )
                points, note = _whole_points(advice, rows), advice.note
            except Exception as error:
                log.exception("the policy failed", extra={"pod": item.full_name, "policy": loaded.name})
                outcome, note, advice = "error", str(error), None
        given, scores = points.nonzero()[0], {}
        outcome = outcome or ("calm" if not len(given) else "steered" if may_steer(settings) else "withheld")
        if outcome == "steered":
            hosts = map(cast("list[str]", self._state.nodes.keys).__getitem__, rows[given].tolist())
            scores = dict(zip(hosts, points[given].tolist(), strict=True))
        mode, now = settings.config.mode, self._mirror.clock()
        decision = Decision(
            item.full_name, pod.uid, pod.workload, now, mode, side, loaded.name, outcome, offered
        )
        decision.note = note
        # kube-scheduler is configured for the candidate, whichever side a pod is on.
        profile = settings.candidate.policy.profile if settings.candidate.policy else SchedulerProfile()
        return Judgement(pod, decision, rows, points, advice, profile, scores)

    def _record(self, judgement: Judgement) -> None:
        decision, advice, metrics = judgement.decision, judgement.advice, self._metrics
        self._journal.add(decision, judgement.rows, judgement.points)
        if advice is None:
            metrics.fallbacks.labels(decision.outcome).inc()
            return
        metrics.decisions.labels(decision.mode, decision.side, decision.outcome).inc()
        self._journal.add_reasons(decision, judgement.pod, judgement.rows, judgement.points, advice)
        if switch := advice.switch:
            fields = {"previous": switch.previous, "policy": switch.policy, "window": switch.window}
            log.info("policy switched", extra={**fields, "ratio": switch.ratio, "pod": decision.pod})
            metrics.switches.labels(switch.policy).inc()
            metrics.switch_window.set(switch.window)
            metrics.switch_ratio.set(math.nan if switch.ratio is None else switch.ratio)

    def _reason_to_abstain(self, item: PodObject, rows: Ints) -> str:
        if not self.ready:
            return "not_ready"
        if opts_out(item):
            return "opted_out"
        if asks_for_devices(item):
            return "extended_resources"
        if not len(rows):
            return "no_known_nodes"
        stale = self._state.nodes.stale
        return "all_stale" if stale[rows[0]] and stale[rows].all() else ""

    def _rows(self, names: Sequence[str], row_of: Mapping[str, int], pod: Pod) -> Ints:
        """Of the known nodes that are large enough, each once. Whether there is room, the scheduler knows."""
        rows = np.fromiter(map(row_of.get, names, repeat(-1)), np.int64, len(names))
        rows = rows[rows >= 0]
        if np.count_nonzero(np.bincount(rows)) < len(rows):
            rows = np.unique(rows)
        least_cores, least_bytes = self._mirror.least_allocatable
        if pod.requests[0] <= least_cores and pod.requests[1] <= least_bytes:
            return rows
        cpu_cores, memory_bytes = self._state.nodes.allocatable.take(rows, axis=0).T
        fitting: Ints = rows[(cpu_cores >= pod.requests[0]) & (memory_bytes >= pod.requests[1])]
        return fitting


def _whole_points(advice: Advice, rows: Ints) -> Ints:
    points = np.rint(advice.points)
    # NaN is both the first minimum and the first maximum; finding them is faster than clipping.
    low, high = (
        (points[points.argmin()], points[points.argmax()]) if points.shape == rows.shape else (0, math.nan)
    )
    if not math.isfinite(high - low):
        raise ValueError("the policy did not give every node a number")
    whole: Ints = (points if low >= 0 and high <= MAX_POINTS else points.clip(0, MAX_POINTS)).astype(np.int64)
    return whole
