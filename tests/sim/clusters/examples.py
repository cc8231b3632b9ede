"""Small clusters of every kind, for the tests of everything that is built on them."""

from functools import cache

import numpy as np
from hypothesis import strategies as st

from sim.clusters import ClusterABC, DeepRMCluster, Jobs, Machines, MetricCluster, SingleSlotCluster
from sim.traces.generator import generate_trace

KINDS = (SingleSlotCluster, DeepRMCluster, MetricCluster)
seeds = st.integers(0, 2**32)
kernels = st.tuples(st.integers(2, 4), st.integers(2, 4))


def clusters(kind, machines=st.integers(1, 9)):  # noqa: B008
    loads = st.sampled_from([None, 0.8, 2.0])
    return st.builds(kind, machines=machines, jobs=st.integers(1, 14), load=loads, seed=seeds)


class GivenCluster(ClusterABC):
    """The same jobs on the same machines in every episode."""

    def __init__(self, machines, jobs, lengths=None, arrivals=None, **machine_options):
        self._given = machines, machine_options, jobs, lengths, arrivals
        super().__init__()

    def create_machines(self, rng):
        return Machines(self._given[0], **self._given[1])

    def create_jobs(self, rng):
        return Jobs(*self._given[2:])


@cache
def small_trace():
    return generate_trace(3, workloads=24, days=12)


def state_of(cluster):
    """Everything that can change, in a form that `==` compares."""
    jobs = cluster.jobs
    arrays = cluster.machines.usage, cluster.queue, jobs.usage, jobs.status, jobs.starts, jobs.hosts
    return cluster.tick, [np.asarray(array).tobytes() for array in arrays]
