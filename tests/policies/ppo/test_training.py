from dataclasses import replace

import numpy as np
import pytest
import torch

from policies.heuristics import RandomScheduler, play
from policies.ppo.candidates import Candidates
from policies.ppo.networks import QueueActor
from policies.ppo.rollout import roll_out
from policies.ppo.task import EnvTask
from policies.ppo.training import Hyperparameters, generalised_advantages, train
from sim.envs import BasicClusterEnv, DilationWrapper, SlowdownReward
from sim.errors import UserError
from tests.sim.clusters.examples import GivenCluster

SMALL = EnvTask("metric", machines=5, jobs=40, load=3.0)
BRIEF = Hyperparameters(updates=2, workloads=1, repeats=2, minibatches=2)


@pytest.fixture
def actor():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return QueueActor()


def mean_slowdown(env, agent):
    outcomes = [play(env, agent, seed) for seed in range(8)]
    assert all(outcome.finished for outcome in outcomes)
    return np.mean([outcome.mean_slowdown for outcome in outcomes])


def test_training_beats_random_and_the_untrained_actor(actor):
    before = min(mean_slowdown(SMALL.dilated(), agent) for agent in (actor, RandomScheduler(0)))
    list(train(actor, SMALL.dilated, Hyperparameters(updates=12, workloads=3, minibatches=3)))
    assert mean_slowdown(SMALL.dilated(), actor) < 0.85 * before


def test_it_learns_to_hold_a_long_job_back_for_short_ones_to_come(actor):
    def make_env():
        jobs = [[[0.5] * 6]] + [[[0.5] + [0] * 5]] * 2
        cluster = GivenCluster([[[0.5] * 3 + [0] * 3]], jobs, arrivals=[0, 1, 2])
        return DilationWrapper(SlowdownReward(BasicClusterEnv(cluster), waiting_only=True), (2, 2), slots=3)

    assert play(make_env(), RandomScheduler(0)).total_reward == -4
    list(train(actor, make_env, Hyperparameters(updates=15, workloads=1, repeats=16, minibatches=1)))
    assert play(make_env(), actor).total_reward == pytest.approx(-3 / 6)


@pytest.mark.parametrize("name", ["single-slot", "deeprm"])
def test_one_seed_gives_one_set_of_weights(name, actor):
    def trained(seed):
        twin = QueueActor()
        twin.load_state_dict(actor.state_dict())
        list(train(twin, replace(SMALL, name=name, jobs=12).dilated, BRIEF, seed))
        return torch.cat([parameter.flatten() for parameter in twin.parameters()])

    first = trained(1)
    assert torch.equal(first, trained(1))
    assert not torch.equal(first, trained(2))


def test_training_stops_when_its_time_is_up(actor):
    assert len(list(train(actor, SMALL.dilated, replace(BRIEF, updates=50, cpu_minutes=0)))) == 1


def test_an_environment_without_choices_is_explained(actor):
    def make_env():
        return DilationWrapper(BasicClusterEnv(GivenCluster([0.9], [0.5], repeating=True)))

    with pytest.raises(UserError, match="nothing to learn"):
        next(train(actor, make_env, BRIEF))


def test_a_rollout_books_every_reward_and_only_real_choices(actor):
    env = SMALL.dilated()
    rollout = roll_out([env], [0], actor, np.random.default_rng(0))
    (episode,) = rollout.episodes
    assert (len(episode.rewards), episode.terminated) == (env.cluster.tick, True)
    assert sum(episode.rewards) == pytest.approx(-(env.cluster.slowdowns() - 1).sum())
    assert rollout.candidates.counts.min() > 1
    assert ((rollout.chosen >= 0) & (rollout.chosen < rollout.candidates.counts)).all()


def test_probabilities_are_a_softmax_over_each_decisions_own_candidates(actor):
    inputs = np.random.default_rng(0).normal(0, 30, (9, 27)).astype(np.float32)
    chosen = Candidates(inputs, np.array([2, 4, 3])).select(np.array([2, 0]))
    logits = actor(torch.from_numpy(inputs))
    expected = torch.cat([logits[6:].log_softmax(0), logits[:2].log_softmax(0)])
    assert torch.allclose(actor.log_probabilities(chosen), expected, atol=1e-4)


def test_advantages_of_a_worked_example():
    advantages = generalised_advantages(np.array([1.0, 2.0]), np.array([4.0, 2.0, 8.0]), 0.5, 0.5)
    assert advantages.tolist() == [-2 + 0.25 * 4, 4]
