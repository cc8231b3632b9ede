"""Queues small enough to work out by hand. A node has 16 cores, and draws 100 W idle and 300 W at most."""

import numpy as np
import pytest

from sim.errors import UserError
from sim.policy import Advice, Policy
from sim.power import NodePower, PowerModel
from sim.replay.batch import BatchSource
from sim.replay.engine import replay
from sim.replay.episode import SIZE_LABEL
from sim.replay.scenario import Scenario
from sim.traces.tasks import BatchTask


class Stock(Policy):
    name = "stock"

    def advise(self, state, pod, candidates):
        return Advice.abstain(candidates)


def play(tasks, power=None, **cluster):
    episode = BatchSource(Scenario(**{"nodes": 1} | cluster), tuple(tasks), "t.json").episode(0)
    outcome = replay(episode, Stock(), power)
    return outcome.measures(episode) | {"started": (outcome.placed_step * episode.step_seconds).tolist()}


def test_tasks_wait_for_room_and_then_run_for_their_whole_duration():
    found = play([BatchTask("a", 8, 1024, watts=50, inst=3, duration=60)])
    assert (found["started"], found["makespan_seconds"], found["mean_wait_seconds"]) == ([0, 0, 60], 120, 20)
    assert found["peak_watts"] == 200
    assert found["energy_kwh"] == pytest.approx((200 * 60 + 150 * 60) / 3.6e6)


def test_a_task_that_fits_passes_one_that_does_not():
    sizes = {"first": 10, "second": 10, "small": 2}
    assert play(BatchTask(name, cpu, 1, duration=60) for name, cpu in sizes.items())["started"] == [0, 60, 0]


def test_memory_is_in_mb_and_has_to_fit_too():
    assert play([BatchTask("a", 1, 32 * 1024, inst=3, duration=60)])["started"] == [0, 0, 60]


def test_waiting_counts_from_arrival_and_an_idle_gap_costs_energy():
    found = play(
        [BatchTask("late", 1, 1, 0, duration=60, arrival=120), BatchTask("early", 1, 1, 0, duration=60)]
    )
    assert (found["started"], found["makespan_seconds"], found["mean_wait_seconds"]) == ([0, 120], 180, 0)
    assert found["energy_kwh"] == pytest.approx(100 * 180 / 3.6e6)


def test_without_declared_watts_a_task_draws_by_its_share_of_the_node():
    assert play([BatchTask("a", 4, 1), BatchTask("b", 8, 1, watts=7)])["peak_watts"] == 100 + 200 * 4 / 16 + 7


def test_the_first_entry_whose_labels_match_sets_a_nodes_power():
    power = PowerModel(
        (NodePower(10, 50, {SIZE_LABEL: "8-cores"}), NodePower(30, 90, {SIZE_LABEL: "8-cores"}))
    )
    assert play([BatchTask("a", 1, 1, watts=0)], power, nodes=2, mixed_sizes=True)["peak_watts"] == 10 + 100


def test_a_node_without_pods_can_draw_less():
    power = PowerModel((NodePower(100, 300, empty_watts=10),))
    assert play([BatchTask("a", 1, 1, watts=5)], power, nodes=3)["peak_watts"] == 105 + 10 + 10


@pytest.mark.parametrize(
    ("idle", "peak", "empty"), [(-1, 5, None), (9, 5, None), (5, np.inf, None), (5, 9, 6)]
)
def test_impossible_watts_are_refused(idle, peak, empty):
    with pytest.raises(ValueError, match="Watts"):
        NodePower(idle, peak, empty_watts=empty)


def test_a_task_that_fits_no_node_is_named():
    with pytest.raises(UserError, match=r"t\.json: task 'huge' \(17 cores, 1 MB\) fits no node"):
        play([BatchTask("small", 1, 1), BatchTask("huge", 17, 1)])
    assert play([BatchTask("small", 1, 1), BatchTask("huge", 17, 1, inst=0)])["started"] == [0]


def test_a_month_of_waiting_is_not_played_second_by_second():
    tasks = (BatchTask("now", 1, 1, duration=10), BatchTask("later", 1, 1, duration=10, arrival=30 * 86_400))
    assert BatchSource(Scenario(nodes=1), tasks).episode(0).steps < 50_000


def test_the_generated_queue_follows_the_load_and_its_notes_say_what_is_modelled():
    source = BatchSource(Scenario(nodes=8), load=0.5)
    assert source.episode(0).pods.requests[:, 0].sum() == pytest.approx(8 * 64, rel=0.06)
    assert "synthetic" in source.notes()[0] and "modelled, not measured" in source.notes()[1]
