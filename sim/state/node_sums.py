"""This module derives the forecasts of pods from those of workloads, and sums them into the tensor of nodes."""

from itertools import chain

import numpy as np

from sim.compiled import twin_in
from sim.layout import RESOURCES, TICKS, Floats, Ints
from sim.state.forecast import forecast
from sim.state.history import History
from sim.state.nodes import Nodes
from sim.state.pods import Pods, Workloads
from sim.state.samples import sum_by
from sim.state.table import put_rows

# Sifting the table of all pods is about this many times quicker, for each, than walking the nodes' own sets.
SIFTING_GAIN = 20


def pod_forecasts(pods: Pods, workloads: Workloads, rows: Ints | int) -> tuple[Floats, Floats]:
    """Return forecasts and ceilings: the workload's times the pod's level, from its own present, within its limits."""
    highest = workloads.ceiling[pods.workload[rows]] * pods.level[rows]
    return pod_weeks(pods, workloads, rows), np.minimum(
        np.maximum(highest, pods.present[rows]), pods.caps[rows]
    )


def pod_weeks(pods: Pods, workloads: Workloads, rows: Ints | int) -> Floats:
    """Return the forecasts of `pod_forecasts` alone."""
    weeks: Floats = workloads.forecast.take(pods.workload[rows], axis=0)
    weeks *= pods.level.take(rows, axis=0)[..., None]
    weeks[..., 0] = pods.present.take(rows, axis=0)
    return np.minimum(weeks, pods.caps.take(rows, axis=0)[..., None], out=weeks)


def sum_nodes(
    nodes: Nodes, pods: Pods, workloads: Workloads, remainders: History, rows: Ints, oldest: float, now: float
) -> tuple[Floats, Floats]:
    """Return these nodes' forecasts and ceilings, in cores and bytes. Samples from before `oldest` do not count.

    A measured node's present tick is its sample, plus the pods too young to show in it, less those that left since.
    """
    members, homes = _members(nodes, pods, rows)
    if np.count_nonzero(uncounted := pods.in_remainder[members]):
        members, homes = members[~uncounted], homes[~uncounted]
    amounts, ceiling = sum_pods(pods, workloads, members, homes, len(rows), oldest)

    series = remainders.rows_of(map(nodes.keys.__getitem__, rows.tolist()))
    known = series >= 0
    remainder, remainder_ceiling = forecast(remainders, series[known], 0.0, now)
    having = slice(None) if known.all() else known
    amounts[having] += remainder
    ceiling[having] += remainder_ceiling

    young = np.flatnonzero(~pods.shown[members])
    sampled = np.maximum(nodes.in_use.take(rows, axis=0) - nodes.departed.take(rows, axis=0), 0) + sum_by(
        homes[young], pods.present.take(members[young], axis=0), len(rows)
    )
    np.copyto(amounts[..., 0], sampled, where=~nodes.stale[rows, None] & np.isfinite(sampled))
    return amounts, np.maximum(ceiling, amounts[..., 0])


@twin_in("sim.state._loops")
def sum_pods(
    pods: Pods, workloads: Workloads, members: Ints, homes: Ints, count: int, oldest: float
) -> tuple[Floats, Floats]:
    """Set these pods' `present`, and return the forecasts and ceilings of the `count` nodes that are their `homes`."""
    of_pod = pods.workload[members]
    level, caps = pods.level.take(members, axis=0), pods.caps.take(members, axis=0)
    present = pods.usage.take(members, axis=0)
    unmeasured = np.flatnonzero(pods.sampled_at[members] < oldest)
    present[unmeasured] = level[unmeasured] * workloads.forecast[of_pod[unmeasured], :, 0]
    present = np.minimum(present, caps)
    put_rows(pods.present, members, present)
    ceilings = np.minimum(np.maximum(workloads.ceiling.take(of_pod, axis=0) * level, present), caps)
    ceiling = sum_by(homes, ceilings, count).astype(np.float32)

    # Most pods never reach a limit, and their sum is one product of matrices.
    limited = workloads.top.take(of_pod, axis=0) * level > caps
    amounts = _weighted_sum(workloads.forecast, of_pod, np.where(limited, 0, level), homes, count)
    some, resources = limited.nonzero()
    if len(some):
        weeks = workloads.forecast[of_pod[some], resources] * level[some, resources, None]
        places = homes[some] * len(RESOURCES) + resources == np.arange(count * len(RESOURCES))[:, None]
        amounts += (places.astype(np.float32) @ np.minimum(weeks, caps[some, resources, None])).reshape(
            amounts.shape
        )
    amounts[..., 0] = sum_by(homes, present, count)
    return amounts, ceiling


def _members(nodes: Nodes, pods: Pods, rows: Ints) -> tuple[Ints, Ints]:
    """Return the pods on these nodes, and the position of each one's node among them."""
    counts = nodes.pod_count[rows]
    if counts.sum() * SIFTING_GAIN < len(pods.node):
        members = np.fromiter(chain.from_iterable(map(nodes.pods.__getitem__, rows.tolist())), np.int64)
        return members, np.repeat(np.arange(len(rows)), counts)
    # The extra place is for free rows, whose node is -1.
    positions = np.full(len(nodes.used) + 1, -1)
    positions[rows] = np.arange(len(rows))
    homes = positions.take(pods.node)
    members = np.flatnonzero(homes >= 0)
    return members, homes[members]


def _weighted_sum(forecasts: Floats, of_pod: Ints, weights: Floats, homes: Ints, count: int) -> Floats:
    involved = np.bincount(of_pod) > 0
    workloads, column = np.flatnonzero(involved), (np.cumsum(involved) - 1)[of_pod]
    places, weeks = homes * len(workloads) + column, forecasts.take(workloads, axis=0)
    amounts = np.empty((count, len(RESOURCES), TICKS), np.float32)
    for resource, each in enumerate(weights.T):
        matrix = np.zeros((count, len(workloads)), np.float32)
        np.add.at(matrix.reshape(-1), places, each)
        np.matmul(matrix, weeks[:, resource], out=amounts[:, resource])
    return amounts
