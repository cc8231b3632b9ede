from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.heuristics import RandomScheduler, play
from policies.heuristics.playing import rewards_of
from sim.clusters import MetricCluster
from sim.envs import (
    BasicClusterEnv,
    CompletionTimeReward,
    DilationWrapper,
    EnergyReward,
    OverloadReward,
    SlowdownReward,
    UtilisationReward,
)
from sim.errors import UserError
from tests.sim.clusters.examples import KINDS, GivenCluster, clusters, seeds

REWARDS = [
    SlowdownReward,
    CompletionTimeReward,
    UtilisationReward,
    partial(OverloadReward, limit=0.3),
    EnergyReward,
]
any_cluster = st.one_of(*map(clusters, KINDS))


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        (SlowdownReward, -(1 / 2 + 1 + 1 / 2)),
        (partial(SlowdownReward, waiting_only=True), -1 / 2),
        (CompletionTimeReward, -3),
        (UtilisationReward, 1 / 2 - 1),
        (OverloadReward, -0.25),
        (partial(OverloadReward, limit=0.5, weight=2), -1.5),
        (partial(EnergyReward, idle_watts=50, peak_watts=250), -0.25),
    ],
)
def test_a_worked_tick(reward, expected):
    """One machine is off and one wanted at 125 %, while a job of two ticks waits."""
    jobs = [[[0.5, 0.5]], [[0.75, 0]], [[0.1, 0.1]]]
    env = reward(BasicClusterEnv(GivenCluster(np.zeros((2, 1, 2)), jobs, overload=True)))
    env.reset()
    assert [env.step(action)[1] for action in (1, 3, 0, 1)] == pytest.approx([0, 0, expected, 0])


@settings(max_examples=25)
@given(any_cluster, seeds)
def test_returns_add_up_to_what_they_are_named_after(cluster, seed):
    def total(reward):
        return play(reward(BasicClusterEnv(cluster)), RandomScheduler(seed), seed).total_reward

    slowdown, completion, utilisation = map(total, REWARDS[:3])
    jobs = cluster.jobs
    times = jobs.starts + jobs.lengths - jobs.arrivals
    assert slowdown == pytest.approx(-(times / jobs.lengths).sum())
    assert slowdown == pytest.approx(-cluster.slowdowns().sum())
    assert completion == -times.sum()
    work = jobs.shares.sum() / np.prod(cluster.machines.shares.shape[:2])
    assert utilisation == pytest.approx(work - cluster.tick, abs=1e-4)


@pytest.mark.parametrize("reward", REWARDS)
@settings(max_examples=8)
@given(any_cluster, seeds)
def test_rewards_combine_with_dilation_in_either_order(reward, cluster, seed):
    inside = DilationWrapper(reward(BasicClusterEnv(cluster)), (2, 2))
    outside = reward(DilationWrapper(BasicClusterEnv(cluster), (2, 2)))
    one, other = (list(rewards_of(env, RandomScheduler(seed), seed)) for env in (inside, outside))
    assert one == other
    assert np.count_nonzero(one) <= cluster.tick


def test_rewards_can_be_added_up():
    def total(wrap):
        return play(wrap(BasicClusterEnv(MetricCluster(2, 9))), RandomScheduler(0), 0).total_reward

    mixed = total(lambda env: EnergyReward(SlowdownReward(env, add=True), weight=0.5, add=True))
    assert mixed == pytest.approx(9 + total(SlowdownReward) + total(EnergyReward) / 2)


def test_an_overload_reward_that_would_always_be_0_is_refused():
    with pytest.raises(UserError, match="always be 0"):
        OverloadReward(BasicClusterEnv(MetricCluster()))
