"""Clusters whose nodes have a known week."""

from pathlib import Path

import numpy as np

from sim.layout import GIB, HOUR_SECONDS, TICKS
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

VERSION_1 = Path(__file__).with_name("weights-v1.safetensors")
HOUR = 480_000
NOW = HOUR * HOUR_SECONDS
BY_DAY = np.arange(TICKS) % 24 >= 12


def pod_using(state, name, share, requested=0.05, memory=0.02):
    """A pod whose workload used `share` (a number, or one per tick) of 16 cores, and `memory` of 64 GiB."""
    week = np.stack(np.broadcast_arrays(16.0 * share, np.full(TICKS, 64.0 * GIB * memory))).astype(np.float32)
    past = np.roll(week, -1, axis=-1)[None]
    state.workloads.backfill(np.array([state.workloads.add(name)]), HOUR - TICKS + 1, past, past)
    return Pod(name, name, (16 * requested, 64.0 * GIB * requested))


def cluster_using(*shares, requested=0.3, memory=0.1, stale=()):
    """One node, with one pod, for each share."""
    state = ClusterState(NOW)
    for node, (share, asked, held) in enumerate(
        zip(
            shares, np.broadcast_to(requested, len(shares)), np.broadcast_to(memory, len(shares)), strict=True
        )
    ):
        state.set_node(f"n{node}", (16.0, 64.0 * GIB))
        row = state.place(pod_using(state, f"on-{node}", share, float(asked), held), node, NOW)
        if node not in stale:
            usage = np.array([[16 * np.ravel(share)[0], 64.0 * GIB * held]])
            state.record_pods(np.array([row]), usage, NOW)
            state.record_nodes(np.array([node]), usage, NOW)
    state.refresh(NOW)
    return state
