"""A request-based autoscaler in the manner of the Kubernetes Cluster Autoscaler, the same for every policy."""

import numpy as np

from sim.layout import Ints
from sim.replay.scheduler import Scheduler

# The Cluster Autoscaler's defaults: under half requested, for ten minutes, and ten minutes after growing.
DRAIN_BELOW_SHARE = 0.5
CALM_SECONDS = 600


class Autoscaler:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._low_since = np.full(len(scheduler.present), np.inf)
        self._grew_at = -np.inf

    def node_to_add(self, pod: int, now: float) -> int | None:
        """An absent node that would hold this pending pod."""
        scheduler = self._scheduler
        holds = (scheduler.allocatable >= scheduler.requests[pod, :, None]).all(axis=0) & ~scheduler.present
        if not holds.any():
            return None
        self._grew_at = now
        return int(holds.argmax())

    def node_to_drain(self, running: Ints, node_of: Ints, now: float) -> int | None:
        """The least requested node that has been underused for a while and whose pods fit elsewhere."""
        scheduler = self._scheduler
        share = (1 - scheduler.free / scheduler.allocatable).max(axis=0)
        low = scheduler.present & (share < DRAIN_BELOW_SHARE)
        self._low_since = np.where(low, np.minimum(self._low_since, now), np.inf)
        if now - self._grew_at < CALM_SECONDS:
            return None
        ripe = np.flatnonzero(self._low_since <= now - CALM_SECONDS)
        for node in ripe[np.argsort(share[ripe], kind="stable")].tolist():
            if self._fit_elsewhere(running[node_of[running] == node], node):
                return int(node)
        return None

    def _fit_elsewhere(self, pods: Ints, node: int) -> bool:
        """First fit, largest pod first."""
        scheduler = self._scheduler
        room = np.vstack([scheduler.free, scheduler.free_slots]) * scheduler.present
        room[:, node] = 0
        for cpu, memory in sorted(scheduler.requests[pods].tolist(), reverse=True):
            need = np.array([cpu, memory, 1])
            holds = (room >= need[:, None]).all(axis=0)
            if not holds.any():
                return False
            room[:, holds.argmax()] -= need
        return True
