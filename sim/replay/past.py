"""The history that a policy has when a replay starts."""

import numpy as np

from sim.layout import CPU, HOUR_SECONDS, Bools, Floats
from sim.replay.episode import Episode
from sim.state.cluster_state import ClusterState
from sim.state.history import History, hour_of


def load_past(state: ClusterState, episode: Episode) -> None:
    """Give the state each workload's usage before the first step, for the times when it had a pod."""
    per_hour = HOUR_SECONDS // episode.step_seconds
    steps = episode.history_steps // per_hour * per_hour
    if not steps:
        return
    first, pods = episode.first_step, episode.pods
    change = np.zeros((first + 1, len(episode.workloads)), np.int32)
    np.add.at(change, (np.minimum(pods.arrival_step, first), pods.workload), 1)
    np.add.at(change, (np.minimum(pods.end_step, first), pods.workload), -1)
    had_pod = change.cumsum(axis=0)[first - steps : first] > 0
    _fill(state.workloads, episode.workloads, episode.usage[first - steps : first], had_pod, episode)
    if episode.background is not None:
        names = tuple(node.name for node in episode.nodes)
        past = episode.background[first - steps : first]
        _fill(state.remainders, names, past, past[..., CPU] > 0, episode)


def _fill(history: History, keys: tuple[str, ...], usage: Floats, seen: Bools, episode: Episode) -> None:
    ever = np.flatnonzero(seen.any(axis=0))
    rows = np.array([history.add(keys[column]) for column in ever], np.int64)
    per_hour = HOUR_SECONDS // episode.step_seconds
    shape = (len(usage) // per_hour, per_hour, len(ever))
    mask = seen[:, ever].reshape(*shape, 1)
    hours = np.where(mask, usage[:, ever].reshape(*shape, usage.shape[-1]), 0)
    samples = mask.sum(axis=1, dtype=np.float32)
    mean = hours.sum(axis=1) / np.where(samples > 0, samples, np.nan)
    now = episode.seconds_at(episode.first_step)
    history.backfill(
        rows, hour_of(now) - shape[0], mean.transpose(1, 2, 0), hours.max(axis=1).transpose(1, 2, 0)
    )
    present = seen[-1, ever]
    history.record(rows[present], usage[-1, ever[present]], now)
