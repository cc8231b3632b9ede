"""The rehearsal against what it stands in for: the network, and the replay."""

from dataclasses import replace

import numpy as np
import pytest

from policies.comparison.runs import Entrant
from policies.dilation.weights import load_weights
from policies.options import PolicyOptions
from policies.training.contenders import SAMPLED, Contenders
from policies.training.rehearsal import rehearse
from sim.layout import CPU, TICKS
from sim.replay.engine import replay
from sim.replay.scenario import SETTLED, Scenario, draw_episode
from sim.state.cells import Cells
from sim.traces.generator import generate_trace
from tests.policies.dilation.states import VERSION_1

TRACE = generate_trace(workloads=60, days=8)
SHIPPED = load_weights().network
SIZE = {"nodes": 12, "load": 0.5, "days": 1.5, "history_days": 2}


@pytest.mark.parametrize("network", [SHIPPED, load_weights(VERSION_1).network], ids=["shipped", "version 1"])
def test_contenders_cost_as_their_networks_do_where_the_sample_of_ticks_misses_nothing(network):
    rng, nearest = np.random.default_rng(0), np.abs(np.arange(TICKS)[:, None] - SAMPLED).argmin(axis=1)

    def some(scale):
        usage = scale * rng.random((6, 2, len(SAMPLED)), np.float32)[..., nearest]
        return Cells(usage, scale * rng.random((6, 2), np.float32), 2 * usage.max(axis=-1))

    cells, job = some(1.1), some(0.3)
    networks = [network, replace(network, overload=3 * network.overload, pairs=-network.pairs)]
    contenders = Contenders(networks)
    nodes, added = (
        np.moveaxis(contenders.traits(c.usage, c.ceiling, c.requested), 0, -1) for c in (cells, job)
    )
    nodes = np.stack([nodes, nodes])
    costs = contenders.costs(nodes, added, contenders.potential(nodes + added) - contenders.potential(nodes))
    np.testing.assert_allclose(costs, [each(cells, job) for each in networks], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("scenario", "ours"), [(Scenario(**SIZE), "dilation"), (replace(SETTLED, **SIZE), "dilation+moves")]
)
def test_a_rehearsal_ends_about_as_the_replay_does(scenario, ours):
    def replayed(episode, name):
        entrant = Entrant.named(name, PolicyOptions())
        return replay(episode, entrant.policy, moving=entrant.moving).measures(episode)["unserved_cpu"]

    episodes = [draw_episode(TRACE, scenario, seed) for seed in range(4)]
    real = np.mean([[replayed(each, name) for name in ("kube-default", ours)] for each in episodes], axis=0)
    rough = [
        np.mean([rehearse(each, [None, SHIPPED], moves).unserved[at, CPU] for each in episodes])
        for at, moves in enumerate((False, scenario.settled))
    ]
    np.testing.assert_allclose(rough, real, rtol=0.3)


def test_a_contender_ends_the_same_in_any_company():
    episode, other = draw_episode(TRACE, replace(SETTLED, **SIZE), 0), replace(SHIPPED, pairs=-SHIPPED.pairs)
    alone, beside = (rehearse(episode, each, moves=True) for each in ([SHIPPED], [other, None, SHIPPED]))
    assert alone.unserved[0, CPU] == pytest.approx(beside.unserved[2, CPU], rel=1e-4)
    assert len(set(beside.unserved[:, CPU])) == 3


def test_no_choice_depends_on_later_usage():
    """The first step places every pod. Had it seen that step's usage, twice that would change the choices."""
    episode = draw_episode(TRACE, Scenario(**SIZE), 0)
    first = episode.first_step
    plain = replace(episode, usage=episode.usage[: first + 3], first_measured_step=first)
    doubled = replace(plain, usage=plain.usage.copy())
    doubled.usage[first:, :, CPU] *= 2
    one, other = (
        rehearse(each, [SHIPPED], limits=(limit, 1)).unserved[0, CPU]
        for each, limit in ((plain, 0.2), (doubled, 0.4))
    )
    assert 0 < one == pytest.approx(other, rel=1e-5)
