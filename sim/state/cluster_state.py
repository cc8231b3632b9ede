"""The replay and the extender both work on this one state."""

from collections.abc import Iterator, Mapping
from math import inf, isnan

import numpy as np

from sim.layout import CPU, MEMORY, RESOURCES, Doubles, Floats, Ints
from sim.state.cells import Cells
from sim.state.constraints import Taint
from sim.state.displaced_hours import Displaced
from sim.state.forecast import forecast_into
from sim.state.history import History, hour_of
from sim.state.node_sums import pod_forecasts, sum_nodes
from sim.state.nodes import Nodes
from sim.state.pods import Pod, Pods, Workloads
from sim.state.resizes import follow_resizes
from sim.state.retention import forget_unused
from sim.state.samples import absorb_nodes, absorb_pods, take_samples, use_of_requests
from sim.state.shares import add_pod, highest_of
from sim.state.table import put_rows
from sim.state.topology import Topology

__all__ = ["ClusterState"]

# Clocks differ by up to this much. A sample from further ahead would never grow old, and would shut out true ones.
CLOCK_SKEW_SECONDS = 60.0
# From its creation, a node takes a few minutes to be ready and to be scraped twice.
JOINING_SECONDS = 600.0
# A refresh yields after this many series or nodes: about a millisecond of work.
SERIES_PER_PIECE = 384
NODES_PER_PIECE = 32
# Where nobody waits between pieces, they are this many times as large. Larger ones would not fit the cache.
AT_ONCE = 4


class ClusterState:
    """The state holds nodes, their pods and the usage history, kept as a tensor of forecast shares.

    A node's row is the sum of its pods' forecasts and of its *remainder*, the usage that no pod explains.
    `place` and `remove` change one row at once. Samples wait until `refresh`, which puts them into the
    history and forecasts everything anew. It is not thread-safe; it does no I/O and reads no clock.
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
        """This is the time of the last refresh."""
        self.stale_after_seconds = stale_after_seconds
        self.max_workloads = max_workloads
        self.nodes = Nodes()
        self.pods = Pods()
        self._topology = Topology(self.nodes)
        self.workloads = Workloads()
        self.remainders = History()
        """Remainders are keyed by node name. They outlive the node, which may come back."""
        self.pending: dict[str, Pod] = {}
        """These pods wait for this scheduler, by UID and in queue order. Whoever feeds the state maintains them."""
        self.use_of_requests: Floats = np.ones(len(RESOURCES), np.float32)
        """This is what the measured pods use of what they request."""
        self.typical_share: Floats = np.zeros(len(RESOURCES), np.float32)
        """This is the mean share in use on the nodes with recent samples."""
        self.is_behind = False
        """The forecast lacks the latest samples."""
        self._edits = 0
        self._absorbed_at = now
        self._resized_hour: int | None = None
        self.displaced = {
            "workloads": Displaced(self.workloads, now),
            "remainders": Displaced(self.remainders, now),
        }

    @property
    def topology(self) -> Topology:
        """Return the topology, brought up to date. Ask again after a pod has come or gone."""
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
        reserved: tuple[float, float] = (0.0, 0.0),
        joined_at: float = -inf,
    ) -> int:
        """Add or update a node, and return its row."""
        if min(allocatable) <= 0:
            raise ValueError(f"node {name} has no allocatable CPU or memory: {allocatable}")
        nodes = self.nodes
        known = name in nodes
        node = nodes.add(name)
        self._topology.set_node(node, labels or {}, taints, other_allocatable or {})
        nodes.max_pods[node], nodes.reserved[node], nodes.joined_at[node] = max_pods, reserved, joined_at
        if not known and joined_at > self.now - JOINING_SECONDS:
            self._find_joining()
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
        before, moves = pods.placed.get(row), pods.node.item(row) != node
        if before and moves and (pods.sampled_at.item(row) > -inf or pods.shown.item(row)):
            self.remove(pod.uid)
            row, before = pods.add(pod.uid), None
        pods.placed_at[row] = at
        if not moves and before == pod:
            return row
        if before:
            self._count(before, row, -1)
        if before != pod:
            pods.placed[row], pods.workload[row] = pod, self._workload(pod)
            pods.requests[row], pods.limits[row], pods.caps[row] = pod.requests, pod.limits, pod.caps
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
        """Return a new pod's forecast, `[resources, TICKS]` in cores and bytes, as a view: do not keep or change it."""
        return self._replica(self._workload(pod), pod)[0]

    def job(self, pod: Pod) -> Cells:
        """Return the pod as one cell without the leading axis, in cores and bytes. Its parts are views, like
        `profile`."""
        week, ceiling = self._replica(self._workload(pod), pod)
        return Cells(week, np.array(pod.requests, np.float32), ceiling)

    def _replica(self, workload: int, pod: Pod) -> tuple[Floats, Floats]:
        """Return the forecast and the ceiling of one more replica, within this pod's limits."""
        workloads, caps = self.workloads, pod.caps
        week, ceiling = workloads.forecast[workload], workloads.ceiling[workload]
        if (
            workloads.top.item(workload, CPU) <= caps[CPU]
            and workloads.top.item(workload, MEMORY) <= caps[MEMORY]
        ):
            return week, ceiling
        most = np.array(caps, np.float32)
        return np.minimum(week, most[:, None]), np.minimum(ceiling, most)

    def _workload(self, pod: Pod) -> int:
        workloads = self.workloads
        row = workloads.add(pod.workload)
        if pod.former_workload and workloads.wanted_at.item(row) == -inf and pod.former_workload in workloads:
            workloads.inherit(row, workloads.row_of[pod.former_workload])
        workloads.requests[row, CPU], workloads.requests[row, MEMORY] = pod.assumed_requests
        workloads.wanted_at[row] = self.now
        if self.forecasting and not workloads.has_forecast.item(row):
            self._forecast(np.array([row]))
        return row

    def _count(self, pod: Pod, row: int, sign: int) -> None:
        """Add a pod to the totals of its node and its workload, or with a sign of -1 take it off."""
        nodes, pods, replicas = self.nodes, self.pods, self.workloads.pod_count
        node, workload = pods.node.item(row), pods.workload.item(row)
        members = nodes.pods[node]
        (members.add if sign > 0 else members.remove)(row)
        self._edits += 1
        nodes.pod_count[node], nodes.edited[node] = len(members), self._edits
        replicas[workload] = replicas.item(workload) + sign
        self._topology.note(pod.constraints, node, sign)
        if members:
            _add(nodes.requested, node, pod.requests, sign)
            if any(pod.stand_ins):
                _add(nodes.stand_ins, node, pod.stand_ins, sign)
        else:  # an empty node is left with no rounding error
            nodes.requested[node] = nodes.stand_ins[node] = 0
        if not self.forecasting or pods.in_remainder.item(row):
            return
        if pods.shown.item(row):
            nodes.departed[node] -= sign * pods.usage[row]
        if self.is_behind and sign < 0:  # the row is summed anew before it is read
            return
        if isnan(pods.present.item(row, CPU)):
            add_pod(nodes, node, *self._replica(workload, pod), sign)
        else:
            add_pod(nodes, node, *pod_forecasts(pods, self.workloads, row), sign)
        if nodes.stale.item(node):
            self._floor_if_doubted(np.array([node]))

    # Samples

    def record_nodes(self, rows: Ints, usage: Floats | Doubles, sampled_at: Doubles | float) -> None:
        """Take node samples, `[rows, resources]`. An incomplete, negative or old one is dropped."""
        self.nodes.departed[take_samples(self.nodes, rows, usage, sampled_at)] = 0

    def record_pods(self, rows: Ints, usage: Floats | Doubles, sampled_at: Doubles | float) -> None:
        """Take pod samples, as `record_nodes` does."""
        take_samples(self.pods, rows, usage, sampled_at)

    def follow_clock(self, now: float) -> None:
        """Move to `now`, as every refresh does. Call it before recording too, if the clock may have stepped back."""
        for table in (self.nodes, self.pods):
            table.sampled_at[table.sampled_at > now + CLOCK_SKEW_SECONDS] = -inf
        ahead = np.flatnonzero(self.pods.placed_at > now + CLOCK_SKEW_SECONDS)
        self.pods.placed_at[ahead] = np.minimum(self.pods.placed_at[ahead] - max(self.now - now, 0), now)
        self.now = now
        if self.forecasting:
            for displaced in self.displaced.values():
                displaced.follow(now)

    def refresh(self, now: float) -> None:
        """Put new samples into the history, and forecast every workload and node from `now`."""
        for _ in self.refresh_in_pieces(now, AT_ONCE):
            pass

    def absorb(self, now: float) -> None:
        """Put new samples into the history, and leave the forecast to a `refresh` or `catch_up` that follows."""
        self.follow_clock(now)
        for _ in self._absorb_samples():
            pass
        self.is_behind = self.forecasting

    def pass_over(self, now: float) -> None:
        """Move to `now`, for a caller that puts the samples until then into the history itself."""
        self.follow_clock(now)
        self._absorbed_at = now

    def refresh_when_read(self, now: float) -> None:
        """Put new samples into the history. Within an hour, the forecast waits for `catch_up`."""
        if not self.forecasting or hour_of(now) != self._resized_hour:
            self.refresh(now)
            return
        self.absorb(now)

    def catch_up(self) -> None:
        """Call this before reading the forecast, after `refresh_when_read`."""
        if self.is_behind:
            tidy = self._resized_hour != self.workloads.hour or len(self.workloads) > self.max_workloads
            for _ in self._forecast_all(AT_ONCE, tidy):
                pass

    def refresh_in_pieces(self, now: float, larger: int = 1) -> Iterator[None]:
        """Do what `refresh` does, in short pieces. The state may be read and changed between them."""
        self.follow_clock(now)
        if not self.forecasting:
            self.nodes.stale[:] = self.nodes.sampled_at < now - self.stale_after_seconds
            return
        yield
        yield from self._absorb_samples()
        yield from self._forecast_all(larger)

    def _forecast_all(self, larger: int, tidy: bool = True) -> Iterator[None]:
        workloads, now, self.is_behind = self.workloads, self.now, False
        workloads.wanted_at[workloads.pod_count > 0] = now
        if tidy:
            yield from forget_unused(workloads, self.remainders, self.nodes, self.max_workloads, now)
        # A workload without pods is forecast when one arrives.
        workloads.has_forecast &= workloads.pod_count > 0
        for rows in _pieces(np.flatnonzero(workloads.pod_count), larger * SERIES_PER_PIECE):
            self._forecast(rows)
            yield
        for rows in _pieces(self.nodes.rows(), larger * NODES_PER_PIECE):
            self._rebuild(rows[self.nodes.used[rows]])
            yield
        if self._resized_hour != workloads.hour:
            self._resized_hour = workloads.hour
            follow_resizes(workloads, self.pods, workloads.hour or 0)

    def _absorb_samples(self) -> Iterator[None]:
        nodes, now, oldest = self.nodes, self.now, self.now - self.stale_after_seconds
        elapsed, self._absorbed_at = abs(now - self._absorbed_at), now
        yield from absorb_pods(self.pods, self.workloads, oldest, now, elapsed)
        self.use_of_requests[:] = use_of_requests(self.pods, oldest) or self.use_of_requests
        yield
        absorb_nodes(nodes, self.pods, self.remainders, oldest, now)
        self._find_joining()
        if len(fresh := np.flatnonzero(~nodes.stale)):
            self.typical_share = (nodes.in_use[fresh] * nodes.per_unit[fresh]).mean(axis=0)
        yield

    def _find_joining(self) -> None:
        """While no node at all is measured, the want of a sample says nothing about a new one."""
        nodes = self.nodes
        nodes.joining[:] = (np.abs(self.now - nodes.joined_at) < JOINING_SECONDS) & (nodes.sampled_at == -inf)
        nodes.joining &= not nodes.stale.all()

    # The tensor

    def _forecast(self, rows: Ints) -> None:
        workloads = self.workloads
        fallback = workloads.requests.take(rows, axis=0) * self.use_of_requests
        ceiling, top = forecast_into(workloads.forecast, rows, workloads, rows, fallback, self.now)
        put_rows(workloads.ceiling, rows, ceiling)
        put_rows(workloads.top, rows, np.maximum(top, ceiling))
        workloads.has_forecast[rows] = True

    def _rebuild(self, rows: Ints) -> None:
        """Sum these nodes' rows from nothing, which also clears the rounding left by `_count`."""
        if not len(rows) or not self.forecasting:
            return
        nodes, oldest = self.nodes, self.now - self.stale_after_seconds
        amounts, ceiling = sum_nodes(
            nodes, self.pods, self.workloads, self.remainders, rows, oldest, self.now
        )
        per_unit = nodes.per_unit.take(rows, axis=0)
        amounts *= per_unit[..., None]
        nodes.shares[rows], nodes.ceiling[rows] = amounts, ceiling * per_unit
        nodes.peak[rows] = np.maximum(*highest_of(amounts).T)
        self._floor_if_doubted(rows)

    def _floor_if_doubted(self, rows: Ints) -> None:
        """A node without recent samples counts as using its requests, and no less than a typical node."""
        nodes, rows = self.nodes, rows[self.nodes.doubted(rows)]
        if len(rows):
            floor = np.maximum(
                nodes.requested[rows] * nodes.per_unit[rows], self.typical_share, dtype=np.float32
            )
            nodes.shares[rows] = shares = np.maximum(nodes.shares[rows], floor[..., None])
            nodes.ceiling[rows], nodes.peak[rows] = (
                np.maximum(nodes.ceiling[rows], floor),
                shares.max(axis=(1, 2)),
            )


def _pieces(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _add(totals: Doubles, node: int, amounts: tuple[float, float], sign: int) -> None:
    totals[node, CPU] = totals.item(node, CPU) + sign * amounts[CPU]
    totals[node, MEMORY] = totals.item(node, MEMORY) + sign * amounts[MEMORY]
