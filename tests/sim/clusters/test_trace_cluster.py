from dataclasses import replace

import numpy as np
import pytest

from sim.clusters import TraceCluster
from sim.errors import UserError
from sim.layout import GIB
from sim.traces.trace import Trace
from tests.sim.clusters.examples import small_trace


def steady(cores, days=12):
    usage = np.broadcast_to(np.array([[cores], [GIB]], np.float32), (1, 2, days * 288))
    return Trace("steady", ("only",), usage, 0.0)


def test_the_tensors_are_those_of_the_live_state():
    cluster = TraceCluster(small_trace(), 3, 60, seed=0)
    assert cluster.machines.usage.shape == (3, 2, 168)
    while not cluster.finished:
        for job in cluster.queue.tolist():
            amounts = cluster.state.profile(cluster.pod(job))
            assert np.allclose(cluster.jobs.usage[job], amounts / [[16], [64 * GIB]])
            assert cluster.schedule(job, job % 3)
            assert np.array_equal(cluster.machines.usage, cluster.state.nodes.shares[:3])
        cluster.advance()
        assert np.array_equal(cluster.machines.usage, cluster.state.nodes.shares[:3])
        assert not cluster.state.nodes.stale[:3].any()
    assert cluster.machines.usage.max() < 1e-4


def test_real_demand_above_capacity_is_recorded():
    cluster = TraceCluster(steady(8.0), 2, 3, load=None, seed=0)
    assert all(cluster.schedule(job, 1) for job in range(3))
    assert cluster.machines.usage[1, 0] == pytest.approx(1.5)
    assert cluster.advance().overload() == pytest.approx(0.5)


def test_the_future_does_not_show():
    trace = small_trace()
    cluster = TraceCluster(trace, 2, 20, load=None, seed=1)
    next_step = round((cluster.state.now - trace.start_seconds) / 300) + 1
    usage = trace.usage.copy()
    usage[:, :, next_step + 24 :] *= 0.5
    other = TraceCluster(replace(trace, usage=usage), 2, 20, load=None, seed=1)
    for each in (cluster, other):
        for job in range(10):
            each.schedule(job, 0)
        each.advance()
        each.advance()
    assert np.array_equal(cluster.machines.usage, other.machines.usage)
    assert np.array_equal(cluster.jobs.usage, other.jobs.usage)
    assert (cluster.jobs.usage[:, 1, -1] > 0).all(), "a pod's row must not end with its life"
    assert other.advance().demand == pytest.approx(cluster.advance().demand / 2)


def test_a_gap_is_not_taken_for_idleness():
    usage = steady(4.0).usage.copy()
    usage[:, :, ::20] = np.nan
    cluster = TraceCluster(replace(steady(4.0), usage=usage), 1, 1, seed=0)
    cluster.schedule(0, 0)
    assert cluster.machines.usage[0, 0] == pytest.approx(0.25)
    assert (cluster.advance().demand[0, 0] == 0.25).all()


def test_unsuitable_traces_are_explained():
    with pytest.raises(UserError, match="covers 48 hours"):
        TraceCluster(steady(1.0, days=2), 2, 5)
    with pytest.raises(UserError, match="larger nodes"):
        TraceCluster(steady(15.0), 2, 5)
