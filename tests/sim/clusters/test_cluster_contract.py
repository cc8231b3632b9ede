"""What `ClusterABC` promises, on each of the three clusters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.clusters import Job, JobCollection, JobStatus, Machine, MachineCollection
from tests.sim.clusters.examples import KINDS, clusters, seeds, state_of

pytestmark = pytest.mark.parametrize("kind", KINDS)


def random_changes(cluster, seed):
    """Tries random placements, possible or not, and yields after every attempt and every tick."""
    rng = np.random.default_rng(seed)
    while not cluster.finished:
        for job in rng.permutation(cluster.queue):
            cluster.schedule(int(job), int(rng.integers(len(cluster.machines))))
            yield
        cluster.advance()
        yield


def usage_of_running_jobs(cluster):
    jobs, expected = cluster.jobs, np.zeros(cluster.machines.shares.shape)
    for job in np.flatnonzero(jobs.status == JobStatus.RUNNING):
        rest = jobs.shares[job][:, cluster.tick - jobs.starts[job] :]
        expected[jobs.hosts[job], :, : rest.shape[-1]] += rest
    return expected


def test_the_parts_follow_the_protocols(kind):
    cluster = kind(3, 5, seed=0)
    assert isinstance(cluster.jobs, JobCollection)
    assert isinstance(cluster.machines, MachineCollection)
    assert [isinstance(job, Job) for job in cluster.jobs] == [True] * 5
    assert [isinstance(machine, Machine) for machine in cluster.machines] == [True] * 3
    assert cluster.jobs[0].status is JobStatus.PENDING


@settings(max_examples=25)
@given(data=st.data(), seed=seeds)
def test_capacity_is_conserved(kind, data, seed):
    cluster = data.draw(clusters(kind))
    for _ in random_changes(cluster, seed):
        usage = cluster.machines.usage
        held = usage.mean(axis=2) if usage.ndim == 4 else usage.reshape(cluster.machines.shares.shape)
        assert np.abs(held - usage_of_running_jobs(cluster)).max() < 1e-5
        assert np.abs(held - cluster.machines.shares).max() < 1e-6
        assert usage.max() <= 1
    assert not cluster.machines.usage.any()


@settings(max_examples=25)
@given(data=st.data(), seed=seeds)
def test_a_job_passes_through_each_status_and_runs_for_exactly_its_length(kind, data, seed):
    cluster = data.draw(clusters(kind))
    jobs, ran, record = cluster.jobs, np.zeros(len(cluster.jobs), int), None
    before = jobs.status.copy()
    for _ in random_changes(cluster, seed):
        assert set(jobs.status - before) <= {0, 1}
        assert ((jobs.status == JobStatus.NOT_CREATED) == (jobs.arrivals > cluster.tick)).all()
        assert cluster.queue.tolist() == np.flatnonzero(jobs.status == JobStatus.PENDING).tolist()
        before = jobs.status.copy()
        if cluster.last_tick is not record:
            record = cluster.last_tick
            ran[record.running] += 1
    assert ran.tolist() == jobs.lengths.tolist()
    assert (jobs.status == JobStatus.COMPLETED).all()


@settings(max_examples=25)
@given(data=st.data(), seed=seeds)
def test_the_kept_fit_table_equals_the_sum_worked_out_anew(kind, data, seed):
    cluster = data.draw(clusters(kind))
    rng = np.random.default_rng(seed)
    for _ in random_changes(cluster, seed):
        asked = cluster.queue[rng.random(len(cluster.queue)) < 0.5]
        together = cluster.jobs.shares[asked][:, None].astype(float) + cluster.machines.shares
        assert (cluster.fits(asked) == (together <= 1 + 2e-6).all(axis=(2, 3))).all()


@settings(max_examples=25)
@given(data=st.data(), seed=seeds)
def test_a_refused_placement_changes_nothing(kind, data, seed):
    cluster = data.draw(clusters(kind))
    rng = np.random.default_rng(seed)
    for _ in random_changes(cluster, seed):
        job, machine = (int(rng.integers(-1, len(each) + 1)) for each in (cluster.jobs, cluster.machines))
        if not cluster.can_schedule(job, machine):
            before = state_of(cluster)
            assert not cluster.schedule(job, machine)
            assert state_of(cluster) == before


def test_a_reset_forgets_the_episode(kind):
    cluster = kind(4, 30, seed=7)
    first = state_of(cluster)
    for _ in random_changes(cluster, 0):
        pass
    cluster.reset(7)
    assert state_of(cluster) == first
    cluster.reset()
    assert state_of(cluster) != first


@pytest.mark.parametrize("load", [0.3, 1.5])
def test_arrivals_offer_the_chosen_load(kind, load):
    cluster = kind(4, 3000, load=load, seed=0)
    offered = cluster.jobs.shares.sum(axis=(0, 2)).max() / 4 / cluster.jobs.arrivals.max()
    assert offered == pytest.approx(load, rel=0.06)


def test_without_a_load_all_jobs_arrive_at_once(kind):
    assert len(kind(2, 40, load=None).queue) == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [({"machines": 0}, "machines must"), ({"jobs": 2.5}, "jobs must"), ({"load": float("nan")}, "load must")],
)
def test_bad_sizes_are_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options)
