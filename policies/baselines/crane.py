"""Crane-scheduler's Dynamic plugin, re-implemented from its formulas."""

from dataclasses import dataclass

import numpy as np

from policies.baselines.recent import RecentUsage, per_node
from sim.layout import DAY_SECONDS, HOUR_SECONDS, RESOURCES, Bools, Doubles, Floats, Ints
from sim.policy import Advice, Policy, SchedulerProfile
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

__all__ = ["Crane", "CraneSettings"]

AVERAGE_SECONDS = 300
SPANS_SECONDS = (AVERAGE_SECONDS, HOUR_SECONDS, DAY_SECONDS)


@dataclass(frozen=True, slots=True)
class CraneSettings:
    """The defaults are the project's. Triples are (5-minute average, its peak in an hour, its peak in a day)."""

    reject_above: tuple[float, float, float] = (0.65, 0.75, np.inf)
    cpu_weights: tuple[float, float, float] = (0.2, 0.3, 0.5)
    memory_weights: tuple[float, float, float] = (0.2, 0.3, 0.5)
    refresh_seconds: tuple[float, float, float] = (180, 900, 3 * HOUR_SECONDS)
    profile: SchedulerProfile = SchedulerProfile(weight=3)


class Crane(Policy):
    """100 x the weighted mean of (1 - usage), less 10 for each 5 bindings in 5 minutes or 2 in a minute.

    The pod's own size plays no part. A missing value passes the filter and adds nothing to the score.
    """

    reads_forecast = False

    def __init__(self, name: str = "crane", settings: CraneSettings | None = None) -> None:
        self.name = name
        self.settings = settings or CraneSettings()
        self.profile = self.settings.profile
        self._recent = RecentUsage(DAY_SECONDS, AVERAGE_SECONDS)
        self._annotations: list[Floats] = [np.empty((0, len(RESOURCES)), np.float32)] * len(SPANS_SECONDS)
        self._refreshed_at = [-np.inf] * len(SPANS_SECONDS)

    def observe(self, state: ClusterState) -> None:
        self._recent.observe(state)
        for series, span in enumerate(SPANS_SECONDS):
            if state.now - self._refreshed_at[series] >= self.settings.refresh_seconds[series]:
                self._annotations[series] = (
                    self._recent.window(state, span).max(axis=0) * state.nodes.per_unit
                )
                self._refreshed_at[series] = state.now

    def admits(self, state: ClusterState, pod: Pod, candidates: Ints) -> Bools:
        limits = np.array(self.settings.reject_above)[:, None, None]
        admitted: Bools = (self._shares(state, candidates) > limits).sum(axis=(0, 2)) == 0
        return admitted

    def advise(self, state: ClusterState, pod: Pod, candidates: Ints) -> Advice:
        weights = np.array([self.settings.cpu_weights, self.settings.memory_weights]).T[:, None]
        free = np.nansum(weights * (1 - self._shares(state, candidates)), axis=(0, 2))
        base = np.trunc(100 * free / weights.sum() + 1e-4)
        hot = _bindings(state, 300)[candidates] // 5 + _bindings(state, 60)[candidates] // 2
        return Advice(np.clip(base - 10 * hot, 0, 100) / 10)

    def _shares(self, state: ClusterState, candidates: Ints) -> Doubles:
        """`[series, candidates, resources]`."""
        return np.array([per_node(shares, state)[candidates] for shares in self._annotations], np.float64)


def _bindings(state: ClusterState, seconds: float) -> Ints:
    pods = state.pods
    recent = pods.used & (pods.placed_at > state.now - seconds)
    return np.bincount(pods.node[recent], minlength=len(state.nodes.used))
