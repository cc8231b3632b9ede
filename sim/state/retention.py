"""Keeps the history bounded while workloads and nodes come and go."""

from collections.abc import Iterator

import numpy as np

from sim.layout import HOUR_SECONDS, TICKS, Ints
from sim.state.history import History
from sim.state.nodes import Nodes
from sim.state.pods import Workloads

WEEK_SECONDS = TICKS * HOUR_SECONDS
# Autoscaled nodes rarely come back under their name; keep the history of only this many that are gone.
MAX_ABSENT_NODES = 1000
REMOVALS_PER_PIECE = 100


def forget_unused(
    workloads: Workloads, remainders: History, nodes: Nodes, max_workloads: int, now: float
) -> Iterator[None]:
    """Drop series that are a week unused, then the longest unused beyond the limits. Yields between pieces.

    A workload with a pod, or a node that exists, is never dropped.
    """
    # A series loaded from a file or backfilled starts its week now.
    workloads.wanted_at[workloads.used & np.isinf(workloads.wanted_at)] = now
    idle = np.flatnonzero(workloads.used & (workloads.pod_count == 0))
    idle = idle[np.argsort(workloads.wanted_at[idle], kind="stable")]
    expired = int((workloads.wanted_at[idle] < now - WEEK_SECONDS).sum())
    for count, row in enumerate(idle[: max(expired, len(workloads) - max_workloads)], 1):
        if not workloads.pod_count[row]:
            workloads.remove(str(workloads.keys[row]))
        if count % REMOVALS_PER_PIECE == 0:
            yield

    names = sorted(remainders.row_of.keys() - nodes.row_of.keys())
    if not names:
        return
    absent: Ints = np.array([remainders.row_of[name] for name in names])
    absent = absent[np.argsort(-remainders.latest_at[absent], kind="stable")]
    surplus = np.arange(len(absent)) >= MAX_ABSENT_NODES
    for row in absent[surplus | (remainders.hours_known(absent) == 0)]:
        remainders.remove(str(remainders.keys[row]))
