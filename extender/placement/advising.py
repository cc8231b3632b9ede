"""The answers to kube-scheduler. They read memory alone, and on any doubt leave the choice to it."""

import logging
from collections.abc import Mapping, Sequence
from itertools import repeat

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


class Advisor:
    def __init__(self, mirror: Mirror, settings: LiveSettings, journal: Journal, metrics: Metrics) -> None:
        self.ready = False
        self._mirror, self._settings, self._journal, self._metrics = mirror, settings, journal, metrics
        self._state = mirror.state

    def prioritize(self, item: PodObject, pod: Pod, names: Sequence[str]) -> dict[str, int]:
        """The points of the nodes that get any. The pod is charged to its likeliest node."""
        settings, mirror = self._settings.current, self._mirror
        if settings.config.mode == "observe":
            return {}
        mirror.forget_assumption(pod.uid)
        rows = self._rows(names, mirror.scorable, pod)
        points = self._judge(item, pod, rows, len(names))
        sent = points if may_steer(settings) else np.zeros_like(points)
        given = np.flatnonzero(sent)
        keys = self._state.nodes.keys
        scores = dict(
            zip([str(keys[row]) for row in rows[given].tolist()], sent[given].tolist(), strict=True)
        )
        if not scores and len(rows) < len(names):
            rows = self._rows(names, self._state.nodes.row_of, pod)
            sent = np.zeros_like(rows)
        if self.ready and len(rows):
            policy = settings.candidate.policy
            profile = policy.profile if policy else SchedulerProfile()
            mirror.assume(pod, likeliest_node(self._state.nodes, pod, rows, sent, profile))
        return scores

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
        # With one node left, kube-scheduler does not ask for scores.
        if len(names) - len(barred) == 1:
            self.prioritize(item, pod, [name for name in names if name not in barred])
        return barred

    def on_binding(self, item: PodObject, pod: Pod, witnessed: bool) -> None:
        try:
            if witnessed and self.ready and self._settings.current.config.mode == "observe":
                rows = feasible_nodes(self._mirror, item, pod)
                if rows is None:
                    self._metrics.unjudged.inc()
                elif len(rows) > 1:
                    self._judge(item, pod, rows, len(rows))
            self._journal.settle(item.full_name, pod, item.spec.node_name)
        except Exception:
            log.exception("a binding could not be judged", extra={"pod": item.full_name})

    def _judge(self, item: PodObject, pod: Pod, rows: Ints, offered: int) -> Ints:
        settings = self._settings.current
        mode, (side, loaded) = settings.config.mode, side_of(pod.workload, settings)
        reason, points = self._reason_to_abstain(item, rows), np.zeros_like(rows)
        decision = Decision(
            item.full_name, pod.uid, pod.workload, self._mirror.clock(), mode, side, loaded.name, "", offered
        )
        if not reason:
            try:
                self._mirror.queue.sort()
                advice = (
                    loaded.policy.advise(self._state, pod, rows) if loaded.policy else Advice.abstain(rows)
                )
                if advice.points.shape != rows.shape or not np.isfinite(advice.points).all():
                    raise ValueError("the policy did not give every node a number")
                points = np.rint(advice.points).clip(0, MAX_POINTS).astype(np.int64)
                self._journal.add_reasons(decision, pod, rows, points, advice)
            except Exception as error:
                log.exception("the policy failed", extra={"pod": item.full_name, "policy": loaded.name})
                reason, points, decision.note = "error", np.zeros_like(rows), str(error)
        if reason:
            decision.outcome = reason
            self._metrics.fallbacks.labels(reason).inc()
        else:
            decision.outcome = (
                "calm" if not points.any() else "steered" if may_steer(settings) else "withheld"
            )
            self._metrics.decisions.labels(mode, side, decision.outcome).inc()
        self._journal.add(decision, rows, points)
        return points

    def _reason_to_abstain(self, item: PodObject, rows: Ints) -> str:
        if not self.ready:
            return "not_ready"
        if opts_out(item):
            return "opted_out"
        if asks_for_devices(item):
            return "extended_resources"
        if not len(rows):
            return "no_known_nodes"
        return "all_stale" if self._state.nodes.stale[rows].all() else ""

    def _rows(self, names: Sequence[str], row_of: Mapping[str, int], pod: Pod) -> Ints:
        """Of the known nodes that are large enough. Whether there is room is the scheduler's judgement."""
        rows = np.fromiter(map(row_of.get, names, repeat(-1)), np.int64, len(names))
        rows = rows[rows >= 0]
        cpu_cores, memory_bytes = self._state.nodes.allocatable.take(rows, axis=0).T
        fitting: Ints = rows[(cpu_cores >= pod.requests[0]) & (memory_bytes >= pod.requests[1])]
        return fitting
