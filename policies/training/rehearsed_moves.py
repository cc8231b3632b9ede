"""The planner and the guard in outline, for all the contenders of a rehearsal at once."""

import numpy as np

from policies.moving.planner import KEPT_SHARE, bar_after
from policies.training.contenders import CEILING, PRESENT, REQUESTED
from policies.training.stage import FULL, Stage
from sim.layout import DAY_SECONDS, HOT_SHARE, Doubles, Floats, Ints
from sim.moves.limits import MoveLimits
from sim.replay.episode import Episode

# Only this many of the largest pods are thought of, and a node is sought for this many of them.
PODS_WEIGHED, PODS_TRIED = 48, 5
MOVES_A_STEP = 2


class RehearsedMoves:
    """Under the default limits. It makes no room, and takes a node without a replica to be the scheduler's choice."""

    def __init__(self, episode: Episode, contenders: int) -> None:
        self._limits = MoveLimits()
        self._fixed = np.zeros(len(episode.workloads), bool) if episode.fixed is None else episode.fixed
        self._moved_at: Doubles = np.full((contenders, len(episode.pods)), -np.inf)

    def make(self, stage: Stage, alive: Ints, now: float) -> list[tuple[Ints, Ints]]:
        """Pairs of contenders and the pods on the stage that they moved. `alive` are those pods in the episode."""
        ticks = stage.pods[..., :CEILING] * stage.per_unit.mean(axis=1)[:, None]
        sizes = (ticks.mean(axis=-1) + ticks[..., PRESENT]).sum(axis=1)
        free = ~self._fixed[stage.workloads] & (np.bincount(stage.workloads)[stage.workloads] > 1)
        largest = np.flatnonzero(free)[np.argsort(-sizes[free])[:PODS_WEIGHED]]
        made = []
        for _ in range(MOVES_A_STEP if len(largest) else 0):
            rested = now - self._moved_at[:, alive[largest]] >= self._limits.pod_rest_seconds
            spent, budget = (
                (now - self._moved_at < DAY_SECONDS).sum(axis=1),
                self._limits.daily_budget(len(alive)),
            )
            bars = np.array([bar_after(each, budget) if each < budget else np.inf for each in spent.tolist()])
            gains, pods, targets = _best_moves(stage, largest, rested.astype(np.float32))
            who = np.flatnonzero(gains > bars)
            if not len(who):
                break
            stage.move(who, pods[who], targets[who])
            self._moved_at[who, alive[pods[who]]] = now
            made.append((who, pods[who]))
        return made


def _best_moves(stage: Stage, pods: Ints, may_move: Floats) -> tuple[Floats, Ints, Ints]:
    """By contender: the gain, the pod and its target."""
    risk, each = stage.contenders.risk, np.arange(len(may_move))
    shares = np.ascontiguousarray(np.moveaxis(stage.nodes[:, :, :CEILING], -1, 1))
    risks, per_unit = risk.of(shares), stage.per_unit.T[..., None]
    sources = stage.node_of[:, pods]
    homes = each[:, None], sources
    reliefs = risks[homes] - risk.of(shares[homes] - stage.pods[pods, :, :CEILING] * per_unit[sources])
    reliefs *= may_move * (sources >= 0) * (stage.peak[homes] > HOT_SHARE)

    found = []
    for at in np.argsort(-reliefs, axis=1)[:, :PODS_TRIED].T:
        pod, relief = pods[at], reliefs[each, at, None]
        jobs = stage.pods[pod]
        gains = relief - (risk.of(shares + jobs[:, None, :, :CEILING] * per_unit) - risks)
        requested = stage.nodes[:, :, REQUESTED] + jobs[..., REQUESTED, None] * stage.per_unit
        replicas = (stage.workloads[pod][:, None] == stage.workloads)[:, None].astype(
            np.float32
        ) @ stage.where
        gains *= (requested <= FULL).all(axis=1) & (replicas[:, 0] == 0) & (gains > KEPT_SHARE * relief)
        found.append((gains.max(axis=1), pod, gains.argmax(axis=1)))
    gains, chosen, targets = map(np.array, zip(*found, strict=True))
    best = gains.argmax(axis=0), each
    return gains[best], chosen[best], targets[best]
