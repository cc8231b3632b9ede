"""What is particular to each cluster."""

from dataclasses import replace

import numpy as np
import pytest

from sim.clusters import DeepRMCluster, MetricCluster, SingleSlotCluster, TraceWorkload
from sim.errors import UserError
from sim.layout import GIB
from sim.traces.trace import Trace
from tests.sim.clusters.examples import GivenCluster


@pytest.mark.parametrize("pieces", [2, 3, 7, 10, 50])
def test_an_exact_fit_fits_and_nothing_more(pieces):
    cluster = GivenCluster([0.0], [1 / pieces] * pieces + [0.001])
    assert [cluster.schedule(job, 0) for job in range(pieces + 1)] == [True] * pieces + [False]
    assert 0.9999 < cluster.machines.usage[0] <= 1


def test_a_single_slot_has_no_memory_of_time():
    cluster = SingleSlotCluster(3, 5, load=None, seed=0)
    cluster.schedule(2, 1)
    assert cluster.machines.usage.tolist() == [0, cluster.jobs.usage[2], 0]
    cluster.advance()
    assert cluster.machines.usage.tolist() == [0, 0, 0]


def test_a_deeprm_job_takes_any_free_cells():
    def cells(*used):
        return np.array(used, bool).reshape(1, -1, 1)

    cluster = GivenCluster(
        [cells(1, 0, 1, 0, 0)], [cells(1, 1, 0, 0, 0), cells(1, 1, 0, 0, 0), cells(1, 0, 0, 0, 0)]
    )
    assert cluster.schedule(0, 0)
    assert cluster.machines.usage.ravel().tolist() == [1, 1, 1, 1, 0]
    assert not cluster.schedule(1, 0)
    assert cluster.schedule(2, 0)
    assert cluster.machines.usage.all()


@pytest.mark.parametrize("cells", [5, 10, 13])
def test_deeprms_workload(cells):
    cluster = DeepRMCluster(2, 3000, resources=3, cells=cells, seed=0)
    jobs = cluster.jobs
    assert (jobs.usage.shape, jobs.usage.dtype) == ((3000, 3, cells, 20), bool)
    assert (cluster.machines.usage.shape, cluster.machines.usage.dtype) == ((2, 3, cells, 20), bool)
    assert set(jobs.lengths) == {1, 2, 3, 10, 11, 12, 13, 14, 15}
    assert (jobs.lengths <= 3).mean() == pytest.approx(0.8, abs=0.02)
    demand = jobs.usage[..., 0].mean(axis=2)
    assert np.bincount(demand.argmax(axis=1)) == pytest.approx(1000, rel=0.1)
    demand.sort(axis=1)
    assert 0.5 <= demand[:, 2].min() < demand[:, 2].max() == 1
    assert 0.1 <= demand[:, :2].min() <= demand[:, :2].max() <= 0.2


def test_metric_demand_differs_by_resource_and_tick():
    jobs = MetricCluster(2, 200, seed=0).jobs
    long = jobs.usage[jobs.lengths >= 10, :, :10]
    assert (long.std(axis=2) > 0).all()
    assert (long[:, 0] != long[:, 1]).all()


def test_jobs_fit_where_their_peaks_interleave():
    cluster = GivenCluster(np.zeros((1, 1, 2)), [[[0.9, 0.1]], [[0.9, 0.1]], [[0.1, 0.9]]])
    assert [cluster.schedule(job, 0) for job in range(3)] == [True, False, True]


def test_an_overload_after_a_jobs_end_does_not_bar_it():
    cluster = GivenCluster([[[0.2, 1.5]]], [[[0.5, 0.1]], [[0.5, 0]]])
    assert [cluster.schedule(job, 0) for job in range(2)] == [False, True]
    assert cluster.machines.usage.ravel() == pytest.approx([0.7, 1.5])


def test_a_job_takes_more_of_a_smaller_machine():
    cluster = GivenCluster(np.zeros((2, 1, 1)), [[[0.6]], [[0.3]]], scale=[[1], [2]])
    assert cluster.fits(cluster.queue).tolist() == [[True, False], [True, True]]
    cluster.schedule(1, 1)
    assert cluster.machines.usage.ravel() == pytest.approx([0, 0.6])


def test_jobs_from_a_trace_are_stretches_of_it_without_gaps():
    usage = np.stack([np.arange(1, 61) / 10, np.full(60, 16 * GIB)])[None].astype(np.float32)
    usage[0, 0, 20] = np.nan
    trace = Trace("ramp", ("only",), usage, 0.0)
    jobs = MetricCluster(2, 300, workload=TraceWorkload(trace), seed=0).jobs
    for job in jobs:
        cpu, memory = job.usage[:, : job.length]
        assert np.diff(cpu * 16) == pytest.approx(0.1, abs=1e-5)
        assert (memory == 0.25).all()
    assert len(np.unique(jobs.usage[:, 0, 0])) == 6 + 25
    with pytest.raises(UserError, match="15 samples in a row"):
        TraceWorkload(replace(trace, usage=usage[..., 10:30]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: GivenCluster([0.0], [1.2]), r"jobs must lie in 0\.\.1"),
        (lambda: GivenCluster([0.0], [np.nan]), "jobs must lie in"),
        (lambda: GivenCluster([[0.0]], [0.5]), "machines need the shape"),
        (lambda: GivenCluster([0.0], [[[0.5]]]), "a job has the shape"),
        (lambda: GivenCluster([0.0], [0.5], lengths=[2]), "lasts 2 ticks"),
        (lambda: GivenCluster([[[0.0, 0.0]]], [[[0.5, 0.5]]], lengths=[1]), "usage after its length"),
        (lambda: GivenCluster([0.0], [0.5], arrivals=[-1]), "arrivals must"),
        (lambda: DeepRMCluster(ticks=10), "need 15 ticks"),
        (lambda: MetricCluster(workload=lambda *_: np.zeros((1, 1, 1))), "the workload returned"),
    ],
)
def test_bad_tensors_are_explained(build, message):
    with pytest.raises(UserError, match=message):
        build()
