"""The answers to kube-scheduler. They read memory alone, and on any doubt leave the choice to it."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from extender.cluster.feasibility import feasible_nodes
from extender.cluster.mirror import Mirror
from extender.cluster.objects import PodObject
from extender.cluster.requests import asks_for_devices
from extender.cluster.workloads import opts_out
from extender.config.reloading import LiveSettings, Settings
from extender.placement.decisions import Decision
from extender.placement.filtering import over_the_limit
from extender.placement.journal import Journal
from extender.placement.likeliest import likeliest_node
from extender.placement.naming import OfferedRows
from extender.placement.points import NO_SCORES, scores_reply, whole_points, with_points
from extender.placement.rollout import Side, may_steer, side_of
from extender.telemetry.metrics import Metrics
from sim.layout import Ints
from sim.policy import Advice, SchedulerProfile
from sim.state.pods import Pod

log = logging.getLogger(__name__)


class Judgement(Struct, frozen=True, gc=False):
    """All that is needed to answer. Recording it, with `Advisor.conclude`, can wait until that is done."""

    item: PodObject
    pod: Pod
    settings: Settings
    side: Side
    policy_name: str
    rows: Ints
    points: Ints
    advice: Advice | None
    fallback: str
    """Why there is no advice."""
    note: str
    reply: bytes
    """What to send: the points of the nodes that get any, if the mode allows."""

    @property
    def steers(self) -> bool:
        return self.reply != NO_SCORES


class Advisor:
    def __init__(self, mirror: Mirror, settings: LiveSettings, journal: Journal, metrics: Metrics) -> None:
        self.ready = False
        self._mirror, self._settings, self._journal, self._metrics = mirror, settings, journal, metrics
        self._state, self._offered = mirror.state, OfferedRows(mirror)

    def prioritize(self, item: PodObject, pod: Pod, names: Sequence[str]) -> Judgement | None:
        """None in `observe`, which judges bindings instead."""
        if self._settings.current.config.mode == "observe":
            return None
        self._mirror.forget_assumption(pod.uid)
        return self._judge(item, pod, self._offered.find(names, pod))

    def conclude(self, judgement: Judgement, names: Sequence[str]) -> None:
        """Record a judgement, and charge its pod to the likeliest of the offered nodes."""
        self._record(judgement, len(names))
        pod, rows, sent, nodes = judgement.pod, judgement.rows, judgement.points, self._state.nodes
        if not judgement.steers:
            rows = rows if len(rows) == len(names) else self._offered.find(names, pod, only_scorable=False)
            sent = np.zeros(len(rows), np.int64)
        if self.ready and len(rows):
            # kube-scheduler is configured for the candidate, whichever side a pod is on.
            policy = judgement.settings.candidate.policy
            profile = policy.profile if policy else SchedulerProfile()
            self._mirror.assume(pod, likeliest_node(nodes, pod, rows, sent, profile))

    def filter(self, item: PodObject, pod: Pod, names: Sequence[str]) -> dict[str, str]:
        """The nodes to turn away, with reasons: offered ones only, and never all."""
        settings, mirror = self._settings.current, self._mirror
        if not settings.config.filter.enabled or not may_steer(settings):
            return {}
        mirror.forget_assumption(pod.uid)
        rows = self._offered.find(names, pod)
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
                    self._record(self._judge(item, pod, rows), len(rows))
            self._journal.settle(item.full_name, pod, item.spec.node_name)
        except Exception:
            log.exception("a binding could not be judged", extra={"pod": item.full_name})

    def _judge(self, item: PodObject, pod: Pod, rows: Ints) -> Judgement:
        settings, fallback, note = self._settings.current, self._reason_to_abstain(item, rows), ""
        side, loaded = side_of(pod.workload, settings)
        if not fallback:
            try:
                self._mirror.queue.sort()
                advice = (
                    loaded.policy.advise(self._state, pod, rows) if loaded.policy else Advice.abstain(rows)
                )
                points = whole_points(advice.points, len(rows))
            except Exception as error:
                log.exception("the policy failed", extra={"pod": item.full_name, "policy": loaded.name})
                fallback, note = "error", str(error)
            else:
                reply = (
                    scores_reply(self._state.nodes.keys, rows, points) if may_steer(settings) else NO_SCORES
                )
                return Judgement(
                    item, pod, settings, side, loaded.name, rows, points, advice, "", advice.note, reply
                )
        return Judgement(
            item,
            pod,
            settings,
            side,
            loaded.name,
            rows,
            np.zeros(len(rows), np.int64),
            None,
            fallback,
            note,
            NO_SCORES,
        )

    def _record(self, judgement: Judgement, offered: int) -> None:
        pod, advice, metrics = judgement.pod, judgement.advice, self._metrics
        rows, points = with_points(judgement.rows, judgement.points)
        outcome = judgement.fallback or (
            "steered" if judgement.steers else "withheld" if len(rows) else "calm"
        )
        side, policy = judgement.side, judgement.policy_name
        name, mode, now = judgement.item.full_name, judgement.settings.config.mode, self._mirror.clock()
        decision = Decision(name, pod.uid, pod.workload, now, mode, side, policy, outcome, offered)
        decision.note = judgement.note
        self._journal.add(decision, rows, points)
        if advice is None:
            metrics.fallbacks.labels(outcome).inc()
            return
        metrics.decisions.add((mode, side, outcome))
        self._journal.add_reasons(decision, pod, judgement.rows, judgement.points, advice)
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
