"""This module turns samples of nodes and pods into the history, and into each pod's level among its replicas."""

from collections.abc import Iterator

import numpy as np

from sim.compiled import twin_in
from sim.layout import CPU, DEFAULT_REQUESTS, MIB, Bools, Doubles, Floats, Ints
from sim.state.history import History
from sim.state.nodes import Nodes
from sim.state.pods import Pods, Workloads
from sim.state.table import put_rows

# A pod without metrics of its own is taken to show in its node's samples once it is this much older.
SETTLING_SECONDS = 120.0
# Limits on the share of its requests that a pod without history is taken to use.
LEAST_USE_OF_REQUESTS, MOST_USE_OF_REQUESTS = 0.1, 2.0
# No node has this many bytes; sums of such amounts still fit a float32.
LARGEST_AMOUNT = 1e18
# A level follows a change of leader within the hour, but not every sample's noise.
LEVEL_SECONDS = 1800.0
# A pod that is starting may be idle for this long before it does its share.
STARTING_SECONDS = 600.0
# Differences between replicas count for little where they are below this share of the week's mean, or these amounts.
NOISE_SHARE, NOISE = 0.1, np.array([0.001, MIB], np.float32)
PODS_PER_PIECE = 4096


@twin_in("sim.state._loops")
def take_samples(table: Nodes | Pods, rows: Ints, usage: Floats | Doubles, at: Doubles | float) -> Ints:
    """Take the sound, newer samples into the table, and return the rows that took one."""
    # Column by column: numpy is many times slower along an axis of two.
    good = np.isfinite(at) & (at > table.sampled_at[rows]) & table.used[rows]
    for amounts in usage.T:
        good &= (amounts >= 0) & (amounts <= LARGEST_AMOUNT)
    rows = rows[good]
    put_rows(table.usage, rows, usage.compress(good, axis=0))
    table.sampled_at[rows] = at[good] if isinstance(at, np.ndarray) else at
    table.unrecorded[rows] = True
    return rows


def absorb_pods(
    pods: Pods, workloads: Workloads, oldest: float, now: float, elapsed: float
) -> Iterator[None]:
    """A workload's history takes the mean of its pods, and each pod its level: its usage over that mean."""
    # Pods placed between the pieces only add rows, and count as not yet measured.
    fresh = np.flatnonzero(pods.unrecorded & (pods.sampled_at >= oldest))
    pods.unrecorded[:] = False
    replicas = np.bincount(pods.workload[fresh])
    sampled = np.flatnonzero(replicas)
    totals = sum_by(pods.workload[fresh], pods.usage.take(fresh, axis=0), len(replicas))
    workloads.record(sampled, totals[sampled] / replicas[sampled, None], now)
    yield
    weight = np.float32(1 - np.exp(-elapsed / LEVEL_SECONDS))
    for start in range(0, len(fresh), PODS_PER_PIECE):
        follow_levels(pods, workloads, fresh[start : start + PODS_PER_PIECE], oldest, now, weight)
        yield


@twin_in("sim.state._loops")
def follow_levels(
    pods: Pods, workloads: Workloads, rows: Ints, oldest: float, now: float, weight: np.float32
) -> None:
    """Move these pods' levels toward their latest samples, which count with this weight."""
    rows = rows[pods.sampled_at[rows] >= oldest]
    of_pod = pods.workload[rows]
    latest = np.stack([pods.usage.take(rows, axis=0), workloads.latest.take(of_pod, axis=0)], axis=1)
    before = pods.smoothed.take(rows, axis=0)
    smoothed = np.where(np.isnan(before), latest, before + weight * (latest - before))
    put_rows(pods.smoothed, rows, smoothed)
    starting = np.clip(1 - (now - pods.placed_at[rows]) / STARTING_SECONDS, 0, 1)
    for resource, least in enumerate(NOISE):
        noise = np.fmax(NOISE_SHARE * workloads.typical[:, resource][of_pod], least)
        own, usual = smoothed[:, :, resource].T
        pods.level[:, resource][rows] = np.fmax((own + noise) / (usual + noise), starting)


def absorb_stretch(
    pods: Pods, workloads: Workloads, rows: Ints, usage: Floats, now: float, step_seconds: float
) -> None:
    """Do to the history and to `smoothed` what `absorb_pods` would do for each of `[steps, rows, resources]`."""
    sampled, of_pod, replicas = np.unique(pods.workload[rows], return_inverse=True, return_counts=True)
    means = sum_over_steps(of_pod, usage, len(sampled)) / replicas[:, None]
    workloads.record_many(sampled, means, now)
    weight = 1 - np.exp(-step_seconds / LEVEL_SECONDS)
    kept = (1 - weight) ** np.arange(len(usage), -1, -1)
    latest, before = np.stack([usage, means.take(of_pod, axis=1)], axis=2), pods.smoothed[rows]
    added = np.einsum("s,sijk->ijk", weight * kept[1:], latest)
    pods.smoothed[rows] = kept[0] * np.where(np.isnan(before), latest[0], before) + added


def sum_over_steps(groups: Ints, amounts: Floats, size: int) -> Doubles:
    """Do what `sum_by` does for each of `[steps, rows, resources]`."""
    places = (size * np.arange(len(amounts))[:, None] + groups).ravel()
    sums = sum_by(places, amounts.reshape(-1, amounts.shape[-1]), size * len(amounts))
    return sums.reshape(len(amounts), size, amounts.shape[-1])


@twin_in("sim.state._loops")
def use_of_requests(pods: Pods, oldest: float) -> list[float] | None:
    """Return what the measured pods use of what they request, or None if there are none."""
    rows = np.flatnonzero(pods.sampled_at >= oldest)
    if not len(rows):
        return None
    ratios = []
    for resource, assumed in enumerate(DEFAULT_REQUESTS):
        requests = pods.requests[:, resource][rows]
        used = pods.usage[:, resource][rows].sum(dtype=np.float64)
        ratio = used / np.where(requests > 0, requests, assumed).sum()
        ratios.append(min(max(ratio, LEAST_USE_OF_REQUESTS), MOST_USE_OF_REQUESTS))
    return ratios


def absorb_nodes(nodes: Nodes, pods: Pods, remainders: History, oldest: float, now: float) -> None:
    """A node's remainder is what it uses beyond its measured pods and beyond what the machine sets aside."""
    nodes.stale[:] = nodes.sampled_at < oldest
    explained = usage_of_shown_pods(nodes, pods, oldest)
    nodes.in_use[:] = within_allocatable(nodes.usage, nodes.reserved, explained)
    nodes.measured_cpu[:] = np.where(nodes.stale, np.nan, nodes.in_use[:, CPU] * nodes.per_unit[:, CPU])
    rows = np.flatnonzero(nodes.unrecorded & ~nodes.stale)
    nodes.unrecorded[:] = False
    remainders.record(
        remainders_of(nodes, remainders, rows), np.maximum(nodes.in_use[rows] - explained[rows], 0), now
    )


@twin_in("sim.state._loops")
def usage_of_shown_pods(nodes: Nodes, pods: Pods, oldest: float) -> Doubles:
    """Mark the pods that their node's sample covers, and return what the measured ones use on each node."""
    measured: Bools = pods.sampled_at >= oldest
    age_at_sample = np.where(nodes.stale, -np.inf, nodes.sampled_at)[pods.node] - pods.placed_at
    pods.shown[:] = pods.used & (age_at_sample >= np.where(measured, 0, SETTLING_SECONDS))
    pods.in_remainder[:] = pods.shown & ~measured
    rows = np.flatnonzero(pods.shown & measured)
    return sum_by(pods.node[rows], pods.usage.take(rows, axis=0), len(nodes.used))


def remainders_of(nodes: Nodes, remainders: History, rows: Ints) -> Ints:
    """Return the series of these nodes' remainders, made if need be."""
    series = remainders.rows_of(map(nodes.keys.__getitem__, rows.tolist()))
    for at in (series < 0).nonzero()[0].tolist():
        series[at] = remainders.add(str(nodes.keys[rows[at]]))
    return series


def within_allocatable(usage: Floats, reserved: Floats, of_pods: Floats | Doubles) -> Floats:
    """A node's sample covers its daemons, for which `reserved` is kept out of the allocatable amount."""
    within: Floats = np.maximum(usage - reserved, np.minimum(of_pods, usage), dtype=np.float32)
    return within


@twin_in("sim.state._loops")
def sum_by(groups: Ints, amounts: Floats | Doubles, size: int) -> Doubles:
    """Sum the rows of `amounts`, each into its group, and return `[size, resources]`."""
    sums = np.empty((size, amounts.shape[1]))
    for index, column in enumerate(amounts.T):
        sums[:, index] = np.bincount(groups, column, size)
    return sums
