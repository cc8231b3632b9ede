from dataclasses import replace

import numpy as np
import pytest

from policies.baselines.oracle import Oracle
from policies.registry import POLICY_NAMES, load_policy
from sim.layout import CPU
from sim.replay.engine import Replay, replay
from sim.replay.scenario import Scenario, draw_episode
from sim.traces.generator import generate_trace
from tests.sim.replay.episodes import episode_of


def measures(episode, policy="kube-default"):
    return replay(episode, load_policy(policy)).measures(episode)


def test_demand_above_a_node_is_unserved():
    """12 cores on 10 for half of the time, then 8."""
    found = measures(episode_of([(1, 8), (1, 4)], lives=[12, 6]))
    assert found["unserved_cpu"] == pytest.approx(2 / 20)
    assert found["memory_overflow"] == pytest.approx(2 / 20)
    assert found["hot_node_share"] == 0.5


def test_a_pod_whose_requests_do_not_fit_is_pending_and_its_demand_is_reported():
    found = measures(episode_of([(6, 1), (4, 1), (0.001, 6)]))
    assert found["pending_share"] == pytest.approx(1 / 3)
    assert found["pending_cpu"] == pytest.approx(6 / 8)
    assert found["unserved_cpu"] == 0


def test_metrics_lag_a_step_and_show_no_more_than_the_node_served():
    run = Replay(episode_of([(1, 15), (1, 5)]), load_policy("greedy"))
    assert run.state.nodes.usage[0, CPU] == 0
    run.advance()
    assert run.state.nodes.usage[0, CPU] == 10
    assert run.state.pods.usage[:2, CPU].tolist() == [7.5, 2.5]


def test_the_history_holds_only_the_hours_in_which_a_workload_had_a_pod():
    episode = episode_of([(1, 1)] * 3, steps=72, arrivals=[0, 24, 60], lives=[100, 12, 12])
    state = Replay(replace(episode, first_step=48, history_steps=48), load_policy("greedy")).state
    assert list(state.workloads) == ["w0", "w1"]
    assert state.workloads.hours_known(np.arange(2)).tolist() == [5, 1]


def test_the_autoscaler_adds_a_node_for_a_pending_pod_and_drains_one_that_is_spare():
    episode = episode_of([(8, 1), (4, 1), (2, 1)], nodes=5, lives=[4, 100, 100], autoscale=True, retry=True)
    outcome = replay(episode, load_policy("kube-most-allocated"))
    assert outcome.node.tolist() == [0, 1, 0]
    assert outcome.present.sum(axis=1).tolist() == [2] * 4 + [1] * 8
    assert outcome.evictions == 1
    assert (outcome.demand[4:, :, CPU].sum(axis=1) == 2).all()


@pytest.fixture(scope="module")
def two_futures():
    """One past, and futures that part ways at a step: other usage, other lives, other later pods."""
    scenario = Scenario(nodes=6, load=0.5, days=0.25, unmeasured_hours=0, history_days=2)
    episode = draw_episode(generate_trace(workloads=60, days=4), scenario, 0)
    fork, pods = episode.first_step + 36, episode.pods
    usage = episode.usage.copy()
    usage[fork:] = usage[fork:, ::-1] * 3
    other_pods = replace(
        pods,
        life_steps=np.where(
            pods.end_step > fork, fork + 1 - np.minimum(pods.arrival_step, fork), pods.life_steps
        ),
        workload=np.where(pods.arrival_step > fork, 0, pods.workload),
    )
    return episode, replace(episode, usage=usage, pods=other_pods), pods.arrival_step <= fork


@pytest.mark.parametrize("name", POLICY_NAMES)
def test_changing_the_future_changes_no_decision_made_before_it(two_futures, name):
    *episodes, before = two_futures
    first, second = (replay(episode, load_policy(name)).node for episode in episodes)
    assert (first[before] >= 0).sum() > 50
    np.testing.assert_array_equal(first[before], second[before])
    assert (first[~before] != second[~before]).any()


def test_that_check_catches_the_oracle(two_futures):
    *episodes, before = two_futures
    first, second = (replay(episode, Oracle(episode)).node for episode in episodes)
    assert (first[before] != second[before]).any()
