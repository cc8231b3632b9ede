"""The one state under the replay and the extender."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from sim.kube.constraints import Taint
from sim.layout import CPU, DEFAULT_REQUESTS, MEMORY, RESOURCES, TICKS, Doubles, Floats, Ints
from sim.state.cells import Cells
from sim.state.forecast import forecast
from sim.state.history import History
from sim.state.nodes import Nodes
from sim.state.pods import Pod, Pods, Workloads
from sim.state.retention import forget_unused
from sim.state.shares import add_pod
from sim.state.topology import Topology

__all__ = ["ClusterState"]

# A pod without metrics of its own is taken to show in its node's samples once it is this much older.
SETTLING_SECONDS = 120.0
# Limits on the share of its requests that a pod without history is taken to use.
LEAST_USE_OF_REQUESTS, MOST_USE_OF_REQUESTS = 0.1, 2.0
# No node has this many bytes; sums of such amounts still fit a float32.
LARGEST_AMOUNT = 1e18
# A refresh yields after this many series or nodes: about a millisecond of work.
SERIES_PER_PIECE = 384
NODES_PER_PIECE = 32


class ClusterState:
    """Nodes, their pods and the usage history, kept as a tensor of forecast shares.

    A node's row is the sum of its pods' workload forecasts and of its *remainder*, the usage that no pod
    explains. `place` and `remove` change one row at once. Samples wait until `refresh`, which puts them
    into the history and forecasts everything anew. Not thread-safe; it does no I/O and reads no clock.
    """

    def __init__(
        self,
        now: float,
        stale_after_seconds: float = 300.0,
        max_workloads: int = 20_000,
        forecasting: bool = True,
    ) -> None:
        self.forecasting = forecasting
        """False keeps only requests and the latest samples: no history, and a tensor of zeros."""
        self.now = now
        """The time of the last refresh."""
        self.stale_after_seconds = stale_after_seconds
        self.max_workloads = max_workloads
        self.nodes = Nodes()
        self.pods = Pods()
        self._topology = Topology(self.nodes)
        self.workloads = Workloads()
        self.remainders = History()
        """By node name. It outlives the node, which may come back."""
        self.pending: dict[str, Pod] = {}
        """Pods that wait for this scheduler, by UID, in queue order. Whoever feeds the state keeps it."""
        self.use_of_requests: Floats = np.ones(len(RESOURCES), np.float32)
        """What the measured pods use of what they request."""
        self.typical_share: Floats = np.zeros(len(RESOURCES), np.float32)
        """The mean share in use on the nodes with recent samples."""
        self._edits = 0
        self.workloads.advance(now)
        self.remainders.advance(now)

    @property
    def topology(self) -> Topology:
        """Ask again after a pod has come or gone."""
        self._topology.catch_up()
        return self._topology

    # Nodes and pods

    def set_node(
        self,
        name: str,
        allocatable: tuple[float, float],
        max_pods: int = 110,
        labels: Mapping[str, str] | None = None,
        taints: tuple[Taint, ...] = (),
        other_allocatable: Mapping[str, float] | None = None,
    ) -> int:
        """Add or update a node, and return its row."""
        if min(allocatable) <= 0:
            raise ValueError(f"node {name} has no allocatable CPU or memory: {allocatable}")
        nodes = self.nodes
        known = name in nodes
        node = nodes.add(name)
        self._topology.set_node(node, labels or {}, taints, other_allocatable or {})
        nodes.max_pods[node] = max_pods
        if not known or tuple(nodes.allocatable[node]) != allocatable:
            nodes.pods.setdefault(node, set())
            nodes.allocatable[node] = allocatable
            nodes.per_unit[node] = 1 / nodes.allocatable[node]
            self._rebuild(np.array([node]))
        return node

    def remove_node(self, name: str) -> None:
        """Forget a node and the pods on it. An unknown name is ignored."""
        node = self.nodes.row_of.get(name)
        if node is None:
            return
        for row in list(self.nodes.pods[node]):
            self.remove(str(self.pods.keys[row]))
        del self.nodes.pods[node]
        self._topology.remove_node(node)
        self.nodes.remove(name)

    def place(self, pod: Pod, node: int, at: float) -> int:
        """Count the pod on a node from time `at`, and there only; return the pod's row.

        A pod that is already there keeps its samples.
        """
        pods = self.pods
        row = pods.add(pod.uid)
        pods.placed_at[row] = at
        before, moves = pods.placed.get(row), pods.node.item(row) != node
        if before and (moves or before != pod):
            self._count(before, row, -1)
        if before and moves:
            pods.usage[row], pods.sampled_at[row] = np.nan, -np.inf
            pods.unrecorded[row] = pods.in_remainder[row] = False
        if before != pod:
            pods.placed[row], pods.workload[row] = pod, self._workload(pod)
            pods.requests[row], pods.limits[row] = pod.requests, pod.limits
        if moves or before != pod:
            pods.node[row] = node
            self._count(pod, row, 1)
        return row

    def remove(self, uid: str) -> None:
        """Stop counting a pod. An unknown UID is ignored."""
        row = self.pods.row_of.get(uid)
        if row is not None:
            self._count(self.pods.placed.pop(row), row, -1)
            self.pods.remove(uid)

    def profile(self, pod: Pod) -> Floats:
        """The pod's forecast, `[resources, TICKS]`, in cores and bytes. A view: do not keep or change it."""
        workload = self._workload(pod)
        result: Floats = self.workloads.forecast[workload]
        return result

    def job(self, pod: Pod) -> Cells:
        """The pod as one cell without the leading axis, in cores and bytes. Views, like `profile`."""
        workload, workloads = self._workload(pod), self.workloads
        return Cells(
            workloads.forecast[workload], np.array(pod.requests, np.float32), workloads.ceiling[workload]
        )

    def _workload(self, pod: Pod) -> int:
        workloads = self.workloads
        row = workloads.add(pod.workload)
        workloads.requests[row, CPU], workloads.requests[row, MEMORY] = pod.assumed_requests
        workloads.wanted_at[row] = self.now
        if self.forecasting and not workloads.has_forecast[row]:
            self._forecast(np.array([row]))
        return row

    def _count(self, pod: Pod, row: int, sign: int) -> None:
        """Add a pod to the totals of its node and its workload, or with a sign of -1 take it off."""
        nodes, node, workload = self.nodes, self.pods.node.item(row), self.pods.workload.item(row)
        members = nodes.pods[node]
        (members.add if sign > 0 else members.remove)(row)
        self._edits += 1
        nodes.pod_count[node], nodes.edited[node] = len(members), self._edits
        self.workloads.pod_count[workload] += sign
        self._topology.note(pod.constraints, node, sign)
        for totals, amounts in ((nodes.requested, pod.requests), (nodes.stand_ins, pod.stand_ins)):
            for resource, amount in enumerate(amounts):
                if amount or not members:  # an empty node is left with no rounding error
                    totals[node, resource] = totals.item(node, resource) + sign * amount if members else 0
        if self.forecasting and not self.pods.in_remainder[row]:
            self._shift(node, workload, sign)

    def _shift(self, node: int, workload: int, sign: int) -> None:
        nodes, workloads = self.nodes, self.workloads
        add_pod(nodes, node, workloads.forecast[workload], workloads.ceiling[workload], sign)
        if nodes.stale[node]:
            shares, floor = nodes.shares[node], self._stale_floor(node)
            np.maximum(shares, floor[:, None], out=shares)
            nodes.ceiling[node], nodes.peak[node] = np.maximum(nodes.ceiling[node], floor), shares.max()

    # Samples

    def record_nodes(self, rows: Ints, usage: Floats | Doubles, sampled_at: Doubles | float) -> None:
        """Take node samples, `[rows, resources]`. An incomplete, negative or old one is dropped."""
        _take_samples(self.nodes, rows, usage, sampled_at)

    def record_pods(self, rows: Ints, usage: Floats | Doubles, sampled_at: Doubles | float) -> None:
        """Take pod samples, as `record_nodes` does."""
        _take_samples(self.pods, rows, usage, sampled_at)

    def refresh(self, now: float) -> None:
        """Put new samples into the history, and forecast every workload and node from `now`."""
        for _ in self.refresh_in_pieces(now):
            pass

    def absorb(self, now: float) -> None:
        """Put new samples into the history, and leave the forecast to a `refresh` that follows."""
        self.now = now
        for _ in self._absorb_samples():
            pass

    def refresh_in_pieces(self, now: float) -> Iterator[None]:
        """`refresh`, in short pieces. The state may be read and changed between them."""
        self.now = now
        if not self.forecasting:
            self.nodes.stale[:] = self.nodes.sampled_at < now - self.stale_after_seconds
            return
        workloads = self.workloads
        workloads.advance(now)
        self.remainders.advance(now)
        yield
        yield from self._absorb_samples()
        workloads.wanted_at[workloads.pod_count > 0] = now
        yield from forget_unused(workloads, self.remainders, self.nodes, self.max_workloads, now)
        # A workload without pods is forecast when one arrives.
        workloads.has_forecast &= workloads.pod_count > 0
        for rows in _pieces(np.flatnonzero(workloads.pod_count), SERIES_PER_PIECE):
            self._forecast(rows)
            yield
        for rows in _pieces(self.nodes.rows(), NODES_PER_PIECE):
            self._rebuild(rows[self.nodes.used[rows]])
            yield

    def _absorb_samples(self) -> Iterator[None]:
        nodes, pods, oldest = self.nodes, self.pods, self.now - self.stale_after_seconds
        # Pods placed between the pieces only add rows, and count as not yet measured.
        rows = np.flatnonzero(pods.unrecorded & (pods.sampled_at >= oldest))
        pods.unrecorded[:] = False
        replicas = np.bincount(pods.workload[rows])
        sampled = np.flatnonzero(replicas)
        totals = _sum_by(pods.workload[rows], pods.usage.take(rows, axis=0), len(replicas))
        self.workloads.record(sampled, totals[sampled] / replicas[sampled, None], self.now)
        yield

        rows = np.flatnonzero(pods.sampled_at >= oldest)
        if len(rows):
            for resource, assumed in enumerate(DEFAULT_REQUESTS):
                requests = pods.requests[:, resource][rows]
                used = pods.usage[:, resource][rows].sum(dtype=np.float64)
                ratio = used / np.where(requests > 0, requests, assumed).sum()
                self.use_of_requests[resource] = min(max(ratio, LEAST_USE_OF_REQUESTS), MOST_USE_OF_REQUESTS)
        yield

        measured = pods.sampled_at >= oldest
        rows = np.flatnonzero(measured)
        explained = _sum_by(pods.node[rows], pods.usage.take(rows, axis=0), len(nodes.used))
        nodes.stale[:] = nodes.sampled_at < oldest
        fresh = np.flatnonzero(~nodes.stale)
        if len(fresh):
            self.typical_share = (nodes.usage[fresh] * nodes.per_unit[fresh]).mean(axis=0)
        rows = fresh[nodes.unrecorded[fresh]]
        nodes.unrecorded[:] = False
        series = np.array([self.remainders.add(str(nodes.keys[node])) for node in rows], np.int64)
        self.remainders.record(series, np.maximum(nodes.usage[rows] - explained[rows], 0), self.now)
        settled = pods.placed_at + SETTLING_SECONDS <= nodes.sampled_at[pods.node]
        pods.in_remainder[:] = pods.used & ~measured & settled & ~nodes.stale[pods.node]
        yield

    # The tensor

    def _forecast(self, rows: Ints) -> None:
        workloads = self.workloads
        fallback = workloads.requests[rows] * self.use_of_requests
        workloads.forecast[rows], workloads.ceiling[rows] = forecast(workloads, rows, fallback, self.now)
        workloads.has_forecast[rows] = True

    def _rebuild(self, rows: Ints) -> None:
        """Sum these nodes' rows from nothing, which also clears the rounding left by `_shift`."""
        if not len(rows) or not self.forecasting:
            return
        nodes, pods = self.nodes, self.pods
        members = np.fromiter(chain.from_iterable(nodes.pods[node] for node in rows.tolist()), np.int64)
        owner = np.repeat(np.arange(len(rows)), nodes.pod_count[rows])
        counted = ~pods.in_remainder[members]
        of_pod = pods.workload[members[counted]]
        involved = np.bincount(of_pod) > 0
        workloads, column = np.flatnonzero(involved), (np.cumsum(involved) - 1)[of_pod]
        replicas = np.bincount(owner[counted] * len(workloads) + column, minlength=len(rows) * len(workloads))
        forecasts = self.workloads.forecast.take(workloads, axis=0).reshape(
            len(workloads), len(RESOURCES) * TICKS
        )
        counts = replicas.reshape(len(rows), len(workloads)).astype(np.float32)
        amounts = (counts @ forecasts).reshape(len(rows), len(RESOURCES), TICKS)
        ceiling = counts @ self.workloads.ceiling.take(workloads, axis=0)

        series = np.array([self.remainders.row_of.get(str(nodes.keys[node]), -1) for node in rows])
        known = series >= 0
        remainder, remainder_ceiling = forecast(self.remainders, series[known], 0.0, self.now)
        amounts[known] += remainder
        ceiling[known] += remainder_ceiling

        shares = amounts * nodes.per_unit[rows][..., None]
        ceiling *= nodes.per_unit[rows]
        stale = nodes.stale[rows]
        if stale.any():
            floor = self._stale_floor(rows[stale])
            shares[stale] = np.maximum(shares[stale], floor[..., None])
            ceiling[stale] = np.maximum(ceiling[stale], floor)
        nodes.shares[rows], nodes.ceiling[rows] = shares, ceiling
        nodes.peak[rows] = shares.max(axis=(1, 2))

    def _stale_floor(self, rows: Ints | int) -> Floats:
        """A node without recent samples counts as using its requests, and no less than a typical node."""
        requested = (self.nodes.requested[rows] * self.nodes.per_unit[rows]).astype(np.float32)
        floor: Floats = np.maximum(requested, self.typical_share)
        return floor


def _take_samples(table: Nodes | Pods, rows: Ints, usage: Floats | Doubles, at: Doubles | float) -> None:
    # Column by column: numpy is many times slower along an axis of two.
    good = np.isfinite(at) & (at > table.sampled_at[rows]) & table.used[rows]
    for amounts in usage.T:
        good &= (amounts >= 0) & (amounts <= LARGEST_AMOUNT)
    rows = rows[good]
    for resource, amounts in enumerate(usage.T):
        table.usage[:, resource][rows] = amounts[good]
    table.sampled_at[rows] = at[good] if isinstance(at, np.ndarray) else at
    table.unrecorded[rows] = True


def _sum_by(groups: Ints, usage: Floats, size: int) -> Doubles:
    return np.stack([np.bincount(groups, amounts, size) for amounts in usage.T], axis=1, dtype=np.float64)


def _pieces(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
