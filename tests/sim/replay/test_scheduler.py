"""The expected scores are those that a real kube-scheduler logs."""

import numpy as np
import pytest

from sim.layout import GIB
from sim.policy import SchedulerProfile
from sim.replay import scoring
from sim.replay.scheduler import Scheduler
from tests.sim.replay.episodes import episode_of


def test_the_resource_scorers_on_a_quarter_of_the_cpu_and_half_of_the_memory():
    requested, allocatable = np.array([[1000], [4 * GIB]]), np.array([[4000], [8 * GIB]])
    assert scoring.least_allocated(requested, allocatable) == [62]
    assert scoring.most_allocated(requested, allocatable) == [37]
    assert scoring.balanced_allocation(requested, allocatable) == [87]


def test_one_replica_costs_its_node_most_and_its_zone_less():
    zone = np.array([0, 0, 1, 1, 2, 2])
    scores = scoring.replica_spread(np.array([1, 0, 0, 0, 0, 0]), zone, (zone == 0).astype(int))
    assert (scoring.SPREAD_WEIGHT * scores).tolist() == [120, 160, 200, 200, 200, 200]


def test_without_zones_one_replica_halves_its_node():
    assert scoring.replica_spread(np.array([1, 0, 0, 0, 0, 0])).tolist() == [50, *[100] * 5]


@pytest.mark.parametrize(("nodes", "found"), [(99, 99), (100, 100), (500, 230), (1000, 420), (5000, 500)])
def test_how_many_nodes_are_scored(nodes, found):
    assert scoring.nodes_to_find(nodes) == found


def test_each_search_goes_on_where_the_last_one_stopped():
    scheduler = Scheduler(episode_of([], nodes=150), SchedulerProfile())
    scheduler.present[:] = True
    assert scheduler.sample(np.arange(150)).tolist() == list(range(100))
    assert scheduler.sample(np.arange(150)).tolist() == [*range(100, 150), *range(50)]


@pytest.mark.parametrize(("weight", "points", "winner"), [(1, 0, 1), (1, 3, 1), (1, 4, 0), (2, 2, 0)])
def test_a_point_adds_ten_times_the_weight_to_the_built_in_scores(weight, points, winner):
    """Node 0 is 35 behind, for it has 35 % of both resources requested."""
    episode = episode_of([(3.5, 0), (1, 0)], nodes=2)
    scheduler = Scheduler(episode, SchedulerProfile(weight=weight))
    scheduler.count(0, 0, 1)
    assert scheduler.choose(1, np.arange(2), np.array([points, 0.0])) == winner
