"""The advisor answers kube-scheduler from memory alone, and on any doubt leaves the choice to it."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from extender.cluster.mirror import Mirror
from extender.cluster.objects import PodObject
from extender.cluster.workloads import opts_out
from extender.config.live_settings import LiveSettings
from extender.placement.journal import Journal
from extender.placement.judgement import Judgement
from extender.placement.replacements import Steering
from extender.placement.rollout import may_steer, side_of
from extender.telemetry.metrics import Metrics
from sim.kube.choice import DEFAULT_MINOR, SchedulerModel
from sim.kube.feasibility import feasible_nodes
from sim.layout import Ints
from sim.moves.move import Scheduling
from sim.policy import Advice
from sim.state.pods import Pod

log = logging.getLogger(__name__)

# kube-scheduler itself looks at no more than this many, even among 5,000.
MAX_OBSERVED_CANDIDATES = 500


class Advisor:
    def __init__(
        self,
        mirror: Mirror,
        settings: LiveSettings,
        journal: Journal,
        metrics: Metrics,
        following: Callable[[], bool],
    ) -> None:
        """`following` says whether the mirror still keeps up with the cluster."""
        self._following = following
        self.ready = False
        self.steering = Steering()
        self.kubernetes_minor = DEFAULT_MINOR
        self._mirror, self._settings, self._journal, self._metrics = mirror, settings, journal, metrics
        self._state = mirror.state
        self.node_names = mirror.state.nodes.keys
        """The names are indexed by row."""

    def prioritize(self, item: PodObject, pod: Pod, names: Sequence[str]) -> Judgement | None:
        """Judge the nodes for a pod. Return None in the mode `observe`, which judges bindings instead."""
        if self._settings.current.config.mode == "observe":
            return None
        self._mirror.forget_assumption(pod.uid)
        return self._judge(item, pod, self._mirror.rows_of(names, pod))

    def _judge(self, item: PodObject, pod: Pod, rows: Ints, fallback: str = "") -> Judgement:
        settings = self._settings.current
        side, loaded = side_of(pod.workload, settings)
        judgement = Judgement(item.full_name, pod, rows, settings, side, loaded.name)
        judgement.fallback = fallback or self._reason_to_abstain(item, pod, rows)
        if not judgement.fallback:
            try:
                self._mirror.queue.sort()
                policy = loaded.policy
                advice = policy.advise(self._state, pod, rows) if policy else Advice.abstain(rows)
                if self.steering.expected and (move := self.steering.move_of(item, pod)):
                    note = (
                        f"it replaces a pod that was moved from {move.source}, and is meant for {move.target}"
                    )
                    advice = Advice(
                        move.steer(self._state, rows, advice.points), note=note, switch=advice.switch
                    )
                judgement.take(advice, self._state.nodes)
            except Exception as error:
                log.exception("the policy failed", extra={"pod": item.full_name, "policy": loaded.name})
                judgement.fallback, judgement.note = "error", str(error)
        return judgement

    def _reason_to_abstain(self, item: PodObject, pod: Pod, rows: Ints) -> str:
        if not self.ready:
            return "not_ready"
        if not self._following():
            return "not_following"
        if opts_out(item):
            return "opted_out"
        others = pod.constraints.other_requests
        if pod.constraints.claims_devices or (others and any(map(self._mirror.is_accelerator, dict(others)))):
            return "extended_resources"
        if not len(rows):
            return "no_known_nodes"
        nodes = self._state.nodes
        return "all_stale" if nodes.stale.item(rows.item(0)) and nodes.doubted(rows).all() else ""

    def conclude(self, judgement: Judgement, names: Sequence[str]) -> None:
        """Record a judgement, and charge its pod to the likeliest node: the scheduler does not say which won."""
        self._journal.add(judgement, len(names), self._mirror.clock())
        pod, rows = judgement.pod, judgement.rows
        if judgement.advice and judgement.steers:
            sent = judgement.advice.points
        else:
            rows = rows if len(rows) == len(names) else self._mirror.rows_of(names, pod, only_scorable=False)
            sent = np.zeros(len(rows))
        if self.ready and len(rows):
            # A quick guess will do, as the watch soon corrects it.
            scheduler = SchedulerModel(judgement.settings.profile, self.kubernetes_minor, preferences=False)
            self._mirror.assume(pod, rows.item(scheduler.choose(self._state, pod, rows, sent)))

    def scheduling(self) -> Scheduling:
        """Return how the next pod will be placed."""
        settings = self._settings.current
        load_filter = settings.config.filter if settings.config.filter.enabled else None
        return Scheduling(SchedulerModel(settings.profile, self.kubernetes_minor), load_filter)

    def filter(self, item: PodObject, pod: Pod, names: Sequence[str]) -> dict[str, str]:
        """Return the nodes to turn away, with reasons: offered ones only, and never all."""
        settings, mirror = self._settings.current, self._mirror
        if not settings.config.filter.enabled or not may_steer(settings):
            return {}
        mirror.forget_assumption(pod.uid)
        rows = mirror.rows_of(names, pod)
        if self._reason_to_abstain(item, pod, rows) or side_of(pod.workload, settings)[0] == "stable":
            return {}
        reasons = settings.config.filter.barred(self._state, pod, rows)
        barred = {str(self.node_names[row]): reason for row, reason in reasons.items()}
        # Pods may already have been evicted from it to make room.
        barred.pop(item.status.nominated_node_name, None)
        self._metrics.filtered_nodes.inc(len(barred))
        passed = [name for name in names if name not in barred]
        # With one node left, kube-scheduler does not ask for scores.
        if len(set(passed)) == 1 and (judgement := self.prioritize(item, pod, passed)):
            self.conclude(judgement, passed)
        return barred

    def on_binding(self, item: PodObject, pod: Pod, witnessed: bool) -> None:
        """Call before the mirror takes the binding. `witnessed` says that the watch saw it happen."""
        try:
            if witnessed and self.ready and self._settings.current.config.mode == "observe":
                self._observe(item, pod)
            self._journal.settle(item.full_name, pod, item.spec.node_name)
        except Exception:
            log.exception("a binding could not be judged", extra={"pod": item.full_name})

    def _observe(self, item: PodObject, pod: Pod) -> None:
        """Judge a binding that nobody asked us about, among the nodes that the pod could have had."""
        mirror, keys = self._mirror, self.node_names
        mirror.forget_assumption(pod.uid)
        landed = mirror.scorable.get(item.spec.node_name)
        if landed is None or pod.constraints.claims_volumes:
            rows, unjudged = [], "unscored_node" if landed is None else "volume_claims"
        else:
            feasible = np.flatnonzero(feasible_nodes(self._state, pod))
            in_turn = np.roll(feasible, -np.searchsorted(feasible, landed)).tolist()
            others = [row for row in in_turn if row != landed and keys[row] in mirror.scorable]
            rows, unjudged = [landed, *others][:MAX_OBSERVED_CANDIDATES], ""
        if len(rows) != 1:
            judgement = self._judge(item, pod, np.array(rows, np.int64), unjudged)
            self._journal.add(judgement, len(rows), mirror.clock())
