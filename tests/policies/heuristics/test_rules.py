import gymnasium
import numpy as np
import pytest

from policies.heuristics import (
    HEURISTICS,
    FirstComeFirstServed,
    Packer,
    RandomScheduler,
    ShortestJobFirst,
    Tetris,
    play,
)
from sim.envs import ENV_IDS, BasicClusterEnv, DilationWrapper
from tests.sim.clusters.examples import GivenCluster


def row(cpu, memory, length):
    return [[share] * length + [0] * (4 - length) for share in (cpu, memory)]


def three_machines_and_five_jobs():
    machines = [row(0.3, 0.3, 4), row(0.5, 0.4, 4), row(0.4, 0.05, 4)]
    jobs = [row(0.9, 0.9, 1), row(0.2, 0.2, 3), row(0.1, 0.6, 4), row(0.2, 0.1, 1), row(0.1, 0.1, 1)]
    env = BasicClusterEnv(GivenCluster(machines, jobs))
    env.reset()
    return env


@pytest.mark.parametrize(
    ("scheduler", "job", "machine"),
    [
        (FirstComeFirstServed("first"), 1, 0),
        (FirstComeFirstServed("best"), 1, 1),
        (FirstComeFirstServed("worst"), 1, 2),
        (ShortestJobFirst(), 4, 1),
        (Packer(), 2, 2),
        (Tetris(0.0), 2, 2),
        (Tetris(0.5), 3, 2),
    ],
)
def test_a_worked_choice(scheduler, job, machine):
    assert divmod(scheduler.act(three_machines_and_five_jobs()) - 1, 3) == (job, machine)


def test_random_choices_cover_every_placement_and_no_skip():
    env, scheduler = three_machines_and_five_jobs(), RandomScheduler(0)
    assert {scheduler.act(env) for _ in range(200)} == set(np.flatnonzero(env.action_masks())) - {0}


@pytest.mark.parametrize("cluster", ["single-slot", "deeprm", "metric"])
@pytest.mark.parametrize("name", HEURISTICS)
def test_each_heuristic_finishes_alike_flat_and_by_zooming(name, cluster):
    flat, other = (gymnasium.make(ENV_IDS[cluster], machines=7, jobs=40, load=1.5) for _ in range(2))
    for env in (flat, DilationWrapper(other, (2, 2), slots=40)):
        assert play(env, HEURISTICS[name](0), 3).finished
    if name != "random":
        assert np.array_equal(flat.cluster.jobs.hosts, other.cluster.jobs.hosts)
        assert np.array_equal(flat.cluster.jobs.starts, other.cluster.jobs.starts)


@pytest.mark.parametrize("cluster", ["deeprm", "metric"])
def test_favouring_short_jobs_cuts_slowdown(cluster):
    env = gymnasium.make(ENV_IDS[cluster], machines=4, jobs=100, load=2.0)
    slowdown = {name: play(env, make(0), 0).mean_slowdown for name, make in HEURISTICS.items()}
    assert max(slowdown["sjf"], slowdown["tetris"]) < 0.9 * min(slowdown["random"], slowdown["packer"])
