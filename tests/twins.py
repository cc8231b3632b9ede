"""Holding compiled code to the Python code that defines it."""

import os
import shutil
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from sim.layout import GIB, TICKS
from sim.state.cluster_state import ClusterState

CAN_COMPILE = bool(
    shutil.which(sysconfig.get_config_var("CC").split()[0])
    and Path(sysconfig.get_path("include"), "Python.h").exists()
    and os.environ.get("DOVETAIL_COMPILE") != "no"
)
needs_compiler = pytest.mark.skipif(not CAN_COMPILE, reason="needs a C compiler and Python's headers")


def mixed_cluster(count, seed, stale_share=0.2, busiest=1.2):
    """Nodes of several sizes with daily cycles, some of them equal and some stale."""
    rng, state = np.random.default_rng(seed), ClusterState(0.0)
    for index in range(count):
        state.set_node(f"n{index}", (float(rng.choice([4, 16, 64])), float(rng.choice([16, 64]) * GIB)))
    nodes = state.nodes
    room = len(nodes.used)
    cycles = 1 + 0.3 * np.sin(np.arange(TICKS) * np.pi / 12 + rng.uniform(0, 6, (room, 2, 1)))
    nodes.shares[:] = rng.uniform(0, busiest / 1.3, (room, 2, 1)) * cycles
    nodes.shares[rng.random(room) < 0.1] = nodes.shares[0]
    nodes.peak[:] = nodes.shares.max(axis=(1, 2))
    nodes.ceiling[:] = nodes.shares.max(axis=2) * rng.uniform(1, 1.5, (room, 2))
    nodes.requested[:] = nodes.allocatable * rng.uniform(0, 1.1, (room, 2))
    nodes.stale[:] = rng.random(room) < stale_share
    nodes.joining[:] = nodes.stale & (rng.random(room) < 0.2)
    nodes.measured_cpu[:] = np.where(nodes.stale, np.nan, nodes.shares[:, 0, 0])
    return state
