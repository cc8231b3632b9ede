"""The check values are worked out from the projects' own formulas."""

import numpy as np
import pytest

from policies.baselines.koordinator import Koordinator, KoordinatorSettings
from policies.baselines.trimaran import RiskSettings, target_load_score, variation_risk_score
from policies.registry import load_policy
from sim.layout import GIB, HOUR_SECONDS
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

POD = Pod("new", "web", (1.0, GIB))
NODE = np.array([0])


class OneNode:
    """Four cores and 8 GiB under a policy."""

    def __init__(self, policy):
        self.policy = load_policy(policy) if isinstance(policy, str) else policy
        self.state = ClusterState(0, forecasting=False)
        self.state.set_node("node", (4.0, 8.0 * GIB))

    def runs(self, *cores):
        """One sample every five minutes, with 2 GiB in use. None is a sample that is missing."""
        for sample in cores:
            now = self.state.now + 300
            self.state.record_nodes(NODE, np.array([[sample, 2 * GIB]], float), now)
            self.state.refresh(now)
            self.policy.observe(self.state)
        return self

    def binds(self, count):
        for number in range(count):
            self.state.place(Pod(str(number), "web", (0.4, 0.0)), 0, self.state.now)
        return self

    def score(self, pod=POD):
        return round(10 * self.policy.advise(self.state, pod, NODE).points[0])

    def admits(self, pod=POD):
        return self.policy.admits(self.state, pod, NODE)[0]


@pytest.mark.parametrize(("percent", "score"), [(0, 40), (20, 70), (40, 100), (41, 39), (70, 20), (101, 0)])
def test_target_load_packing_has_a_cliff_just_above_its_target(percent, score):
    assert target_load_score(np.array([percent]), 40) == [score]


def test_target_load_packing_adds_one_and_a_half_times_the_requests_or_the_limit():
    assert OneNode("trimaran-tlp").runs(0.02).score() == 97
    assert OneNode("trimaran-tlp").runs(0.1).score(Pod("new", "web", (0.1, 0), (0.7, 0))) == 70
    assert OneNode("trimaran-tlp").runs(0.1).binds(2).score() == 20


def test_load_variation_risk_balancing():
    assert variation_risk_score(np.array([[0.5, 0.1]]), np.array([[0.1, 0]]), RiskSettings()) == [70]
    assert OneNode("trimaran-lvrb").runs(0.6, 1.4).score() == 70
    assert OneNode("trimaran-lvrb").runs(4, 1, 1, 1).binds(5).score() == 75


def test_koordinator_expects_85_percent_of_the_request():
    node = OneNode(Koordinator(settings=KoordinatorSettings(weights=(1, 0)))).runs(1)
    assert node.admits()
    assert node.score() == 53
    assert node.binds(2).score() == 36


def test_a_pod_that_leaves_stops_counting_at_once():
    node = OneNode("koordinator").runs(1)
    alone = node.score()
    assert node.binds(1).score() < alone
    node.state.remove("0")
    assert node.score() == alone


def test_koordinator_takes_the_mean_of_cpu_and_memory():
    assert OneNode("koordinator").runs(1).score() == (53 + 66) // 2


@pytest.mark.parametrize(("cores", "admitted"), [([1.76], True), ([1.78], False), ([1, None, None], False)])
def test_koordinator_rejects_above_65_percent_and_expired_metrics(cores, admitted):
    assert OneNode("koordinator").runs(*cores).admits() == admitted


def test_koordinator_passes_a_node_that_never_reported_with_no_score():
    node = OneNode("koordinator").runs(None)
    assert (node.admits(), node.score()) == (True, 0)


def test_koordinator_remembers_a_peak_in_its_percentile_mode():
    settings = KoordinatorSettings(weights=(1, 0), percentile=95, aggregate_seconds=HOUR_SECONDS)
    node = OneNode(Koordinator(settings=settings)).runs(2, 2, *[1] * 10)
    assert node.score() == 28
    assert node.runs(1, 1).score() == 53


def test_crane_weighs_the_present_the_hour_and_the_day():
    """CPU 0.2 x 0.75 + 0.3 x 0.75 + 0.5 x 0.25, memory 0.75, over 2."""
    assert OneNode("crane").runs(3, *[1] * 20).score() == 62


def test_crane_takes_ten_for_every_two_bindings_in_a_minute_and_five_in_five():
    assert OneNode("crane").runs(1).binds(5).score() == 75 - 30


@pytest.mark.parametrize(("cores", "admitted"), [([2.5], True), ([2.7], False), ([3.1, 1], False)])
def test_crane_rejects_by_the_present_and_by_the_hour(cores, admitted):
    assert OneNode("crane").runs(*cores).admits() == admitted
