from dataclasses import astuple, replace

import numpy as np
import pytest
import torch

from policies.dilation.weights import load_weights
from policies.dilation.zooming import ZoomingPolicy
from policies.registry import load_policy
from policies.training.curriculum import split
from policies.training.fitting import fit, regret
from policies.training.hindsight import Costs, Hindsight
from policies.training.model import Model
from policies.training.rollouts import Examples, roll_out
from policies.training.trainer import TrainingSettings, train
from sim.errors import UserError
from sim.layout import GIB, TICKS
from sim.replay.engine import replay
from sim.replay.scenario import Scenario, draw_episode
from sim.state.pods import Pod
from sim.traces.generator import generate_trace
from tests.sim.replay.episodes import episode_of
from tests.twins import mixed_cluster

TRACE = generate_trace(workloads=60, days=8)
SMALL = Scenario(nodes=8, load=0.5, days=0.75, history_days=2)


@pytest.mark.parametrize("busiest", [0.6, 1.5])
@pytest.mark.parametrize(
    "network", [load_weights().network, Model.untrained(1).network()], ids=["shipped", "new"]
)
def test_every_form_of_the_network_and_of_the_job_size_gives_the_same_costs(network, busiest):
    """What the policy runs, which is the compiled form where there is one, then numpy, then torch."""
    state, rows = mixed_cluster(40, 0, busiest=busiest), np.arange(40)
    pod = Pod("p", "w", (1.5, 3 * GIB))
    state.job(pod).usage[:] *= np.random.default_rng(0).uniform(0.2, 2, (2, TICKS))
    descent = ZoomingPolicy("p", network).advise(state, pod, rows).descent
    served = descent.costs[np.argsort(descent.reached)]
    cells, job = state.nodes.cells(rows), state.job(pod).as_shares(state.nodes.per_unit[rows])
    trained = Model(network)(*([torch.from_numpy(part) for part in both] for both in (cells, job)))
    assert np.abs(served).min() > 0
    for other in (network(cells, job), trained.detach()):
        np.testing.assert_allclose(served, other, rtol=1e-3, atol=1e-6)


def test_hindsight_costs_the_rise_in_the_cubed_excess():
    episode = episode_of([(1, 6), (1, 1), (1, 4)], nodes=2, steps=200)
    outcome = replay(episode, load_policy("kube-default"))
    overload, _ = Hindsight(episode, outcome, Costs(knees=(0.7, 0.9))).costs(2, outcome.node[:2])
    np.testing.assert_allclose(overload, [0.3**3 + 0.1**3, 0], rtol=1e-4)


def test_fitting_finds_a_planted_cost():
    """Real decisions, relabelled: all that counts is the CPU in use just now, which is the first moment."""
    model = Model.untrained(0)

    def planted(seed):
        found = roll_out(draw_episode(TRACE, SMALL, seed), load_policy("greedy"), model.network(), Costs())
        return replace(found, overload=found.moments[..., 0] / found.size, room=0 * found.room)

    taught, unseen = Examples.join([planted(0), planted(1)]), planted(2)
    before = regret(model, unseen)
    list(fit(model, taught, 150, torch.Generator().manual_seed(0), rate=3))
    assert regret(model, unseen) < before / 3
    assert model.network().overload.argmax() == 0


def test_a_seed_gives_the_same_weights_on_any_number_of_cores():
    def weights(seed, jobs):
        settings = TrainingSettings(seed, rounds=2, episodes=1, epochs=2, held_out_episodes=1)
        network, curve = train([split(TRACE, SMALL)], settings, jobs=jobs)
        assert [point.round for point in curve] == [1, 1, 1, 2, 2]
        return np.concatenate([part.ravel() for part in astuple(network)])

    first = weights(0, 1)
    np.testing.assert_array_equal(first, weights(0, 2))
    assert (first != weights(1, 1)).any()


def test_the_held_out_episodes_replay_no_hour_that_training_saw():
    parts = split(TRACE, SMALL)
    trained_until = parts.training.trace.start_seconds + parts.training.trace.days * 86_400
    for seed in range(5):
        taught, held_out = parts.training.episode(seed), parts.held_out.episode(seed)
        assert taught.seconds_at(taught.steps) <= trained_until <= held_out.seconds_at(held_out.first_step)


def test_a_trace_too_short_to_train_on_is_named():
    with pytest.raises(UserError, match=r"covers 2\.00 days; training needs 3"):
        split(generate_trace(workloads=5, days=2), SMALL)
