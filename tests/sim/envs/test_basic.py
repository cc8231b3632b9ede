import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.heuristics import RandomScheduler
from sim.clusters import JobStatus
from sim.envs import BasicClusterEnv
from tests.sim.clusters.examples import KINDS, GivenCluster, clusters, seeds, small_trace, state_of

every_kind = pytest.mark.parametrize("kind", KINDS)


def test_an_action_is_one_plus_machine_plus_job_times_machines():
    env = BasicClusterEnv(GivenCluster([0.0] * 3, [0.25, 0.5]))
    env.reset()
    assert env.action_space.n == 7
    observation, reward, *_ = env.step(1 + 2 + 1 * 3)
    assert (observation["machines"].tolist(), observation["status"].tolist(), reward) == (
        [0, 0, 0.5],
        [1, 2],
        1,
    )
    observation, reward, *_, info = env.step(0)
    assert (observation["waited"].tolist(), reward, info["tick"]) == ([1, 0], 0, 1)


@every_kind
@settings(max_examples=20)
@given(data=st.data(), seed=seeds)
def test_the_random_scheduler_finishes_with_one_point_a_job(kind, data, seed):
    env, scheduler = BasicClusterEnv(data.draw(clusters(kind))), RandomScheduler(seed)
    observation, info = env.reset(seed=seed)
    total, terminated = 0, False
    while not terminated:
        hidden = env.cluster.jobs.arrivals > info["tick"]
        assert not observation["jobs"][hidden].any()
        assert not observation["waited"][hidden].any()
        assert np.array_equal(observation["jobs"][~hidden], env.cluster.jobs.usage[~hidden])
        action = scheduler.act(env)
        assert info["action_mask"][action]
        observation, reward, terminated, truncated, info = env.step(action)
        assert (reward, truncated) == (action != 0, False)
        assert terminated == (observation["status"] == JobStatus.COMPLETED).all()
        total += reward
    assert total == len(env.cluster.jobs)
    assert info["mean_slowdown"] >= 1


@every_kind
@settings(max_examples=20)
@given(data=st.data(), seed=seeds)
def test_an_action_changes_something_exactly_if_the_mask_allows_it(kind, data, seed):
    env = BasicClusterEnv(data.draw(clusters(kind, st.integers(1, 3))))
    env.reset(seed=seed)
    for action in np.random.default_rng(seed).integers(-2, env.action_space.n + 2, 60):
        allowed = 0 <= action < env.action_space.n and env.action_masks()[action]
        before = state_of(env.cluster)
        reward = env.step(action)[1]
        assert (state_of(env.cluster) != before) == allowed
        assert reward == (allowed and action != 0)


def test_waiting_for_ever_is_truncated():
    for env, ticks in (
        (BasicClusterEnv(GivenCluster([0.0], [0.5]), max_ticks=5), 5),
        (BasicClusterEnv(GivenCluster([0.0], [0.5, 0.5], arrivals=[0, 4])), 7),
    ):
        env.reset()
        assert [env.step(0)[2:4] for _ in range(ticks)] == [(False, False)] * (ticks - 1) + [(False, True)]


def test_finishing_on_the_last_tick_is_no_truncation():
    env = BasicClusterEnv(GivenCluster([0.0], [0.5]), max_ticks=1)
    env.reset()
    assert [env.step(action)[2:4] for action in (1, 0)] == [(False, False), (True, False)]


def test_repeating_an_impossible_action_is_truncated():
    env = BasicClusterEnv(GivenCluster([0.9], [0.5]), max_idle_steps=3)
    env.reset()
    assert [env.step(1)[3] for _ in range(3)] == [False, False, True]


def test_the_trace_environment_charges_for_overload_and_for_waiting():
    env = gymnasium.make("dovetail/Trace-v0", trace=small_trace(), machines=2, jobs=150, load=None)
    env.reset(seed=0)
    assert {env.step(env.action_for(job, 0))[1] for job in range(147)} == {0}
    observation, reward, *_ = env.step(0)
    demand = env.cluster.last_tick.demand
    assert demand[0].max() > 1
    assert reward == pytest.approx(-np.maximum(demand[0] - 1, 0).mean(axis=1).sum() - 3)
    assert observation in env.observation_space
