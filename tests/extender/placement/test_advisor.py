from collections import Counter

import numpy as np
import pytest

from extender.config.schema import CanaryConfig
from extender.local import objects
from extender.placement.journal import KEPT_DECISIONS
from extender.placement.rollout import in_canary
from sim.policy import Advice
from tests.extender.offline import Offline

SHARES = {"quiet": 0.1, "warm": 0.6, "hot": 0.95}
FILTER = {"enabled": True}
OPTED_OUT = {"annotations": {"kube-dovetail/opt-out": "true"}}


def test_scores_are_whole_and_only_for_offered_nodes_that_get_any():
    points = Offline(SHARES).prioritize(objects.pod("web", 1), ["hot", "quiet", "never-heard-of"])
    assert points.keys() == {"quiet"}
    assert type(points["quiet"]) is int and 0 < points["quiet"] <= 10


def test_a_burst_is_spread_before_the_watch_shows_any_of_it():
    extender = Offline({"idle": 0.02, "a": 0.45, "b": 0.45, "c": 0.45})
    for index in range(20):
        extender.prioritize(objects.pod(f"burst-{index}", 0.75))
    counts = extender.pod_counts()
    assert sum(counts.values()) == 20
    assert 8 <= counts["idle"] <= 14


@pytest.mark.parametrize(
    ("details", "reason"),
    [(OPTED_OUT, "opted_out"), ({"extended": {"amd.com/gpu": 1}}, "extended_resources")],
)
def test_pods_that_are_left_alone_get_no_points_no_filter_and_still_count(details, reason):
    extender = Offline(SHARES, filter=FILTER)
    pod = objects.pod("web", 1, **details)
    assert extender.filter(pod) == extender.prioritize(pod) == {}
    assert extender.count("fallbacks_total", reason=reason) == 1
    assert sum(extender.pod_counts().values()) == 1


@pytest.mark.parametrize("resource", ["vpc.amazonaws.com/pod-eni", "devices.kubevirt.io/kvm"])
def test_a_pod_that_asks_for_a_device_that_is_no_accelerator_is_steered_like_any_other(resource):
    plain = Offline(SHARES).prioritize(objects.pod("web", 1))
    assert plain and Offline(SHARES).prioritize(objects.pod("web", 1, extended={resource: 1})) == plain
    listed = Offline(SHARES, acceleratorResources=[resource])
    assert listed.prioritize(objects.pod("web", 1, extended={resource: 1})) == {}


def test_an_extended_resource_that_is_no_accelerator_does_not_cost_a_node_its_points():
    extender = Offline({"hot": 0.95})
    extender.add_node(
        objects.node("eni", extended={"vpc.amazonaws.com/pod-eni": 9, "nvidia.com/gpu": 0}), 0.1
    )
    assert extender.prioritize(objects.pod("web", 1)).keys() == {"eni"}


def test_a_policys_points_are_rounded_and_kept_between_0_and_10(monkeypatch):
    extender = Offline(dict.fromkeys("abcde", 0.5))
    advice = Advice(np.array([-3, 0.4, 1.5, 2.6, 1e300]))
    monkeypatch.setattr(extender.settings.current.candidate.policy, "advise", lambda *_: advice)
    assert extender.prioritize(objects.pod("web")) == {"c": 2, "d": 3, "e": 10}


@pytest.mark.parametrize("points", [None, [np.nan, 1, 2], [np.inf, 1, 2], [1], [[1, 2, 3]]], ids=str)
def test_a_broken_policy_leaves_the_choice_to_the_scheduler(points, monkeypatch):
    extender = Offline(SHARES)
    policy = extender.settings.current.candidate.policy
    monkeypatch.setattr(policy, "advise", lambda *_: Advice(np.array(points)) if points else 1 / 0)
    assert extender.prioritize(objects.pod("web")) == {}
    assert extender.count("fallbacks_total", reason="error") == 1


def test_nothing_is_said_before_the_cluster_is_listed():
    extender = Offline(SHARES, filter=FILTER)
    extender.advisor.ready = False
    assert extender.filter(objects.pod("web")) == extender.prioritize(objects.pod("web")) == {}


def test_only_so_many_decisions_are_kept():
    extender = Offline(SHARES, policy="kube-default")
    for index in range(KEPT_DECISIONS + 1):
        extender.prioritize(objects.pod(f"p{index}"))
    assert extender.journal.find("default/p0") is None
    assert extender.journal.find("default/p1").outcome == "calm"


class TestFilter:
    def test_it_is_off_unless_enabled_and_steering(self):
        for settings in ({}, {"filter": FILTER, "mode": "shadow"}, {"filter": FILTER, "mode": "canary"}):
            assert Offline(SHARES, **settings).filter(objects.pod("web")) == {}

    def test_the_pods_own_forecast_counts(self):
        extender = Offline(SHARES, filter=FILTER)
        assert extender.filter(objects.pod("small", 1)) == {
            "hot": "dovetail forecasts cpu above 90% within 24 h"
        }
        assert extender.filter(objects.pod("large", 6)).keys() == {"hot", "warm"}
        # The scheduler will not ask for scores on one node, so the pod has to be counted here.
        assert extender.pod_counts() == {"quiet": 1}

    def test_memory_has_its_own_limit(self):
        extender = Offline({"large": 0.1}, filter=FILTER | {"maxMemory": 0.5})
        extender.add_node(objects.node("small", memory_bytes=10 * 2**30), 0.1)
        assert "memory above 50%" in extender.filter(objects.pod("web"))["small"]

    @pytest.mark.parametrize("offered", [["hot"], ["hot", "stale"], ["hot", "unknown"], ["hot", "gpu"]])
    def test_it_turns_nothing_away_unless_a_measured_node_is_left(self, offered):
        extender = Offline(SHARES | {"stale": None}, filter=FILTER)
        extender.add_node(objects.node("gpu", extended={"nvidia.com/gpu": 1}), 0.0001)
        assert extender.filter(objects.pod("web"), offered) == {}

    def test_a_nominated_node_passes(self):
        pod = objects.pod("web", 6) | {"status": {"nominatedNodeName": "hot"}}
        assert Offline(SHARES, filter=FILTER).filter(pod).keys() == {"warm"}

    def test_it_names_no_node_that_was_not_offered(self):
        assert Offline(SHARES, filter=FILTER).filter(objects.pod("web"), ["quiet", "warm"]) == {}


class TestCanary:
    def chosen(self, **canary):
        return {
            index for index in range(2000) if in_canary(f"ns/Deployment/w{index}", CanaryConfig(**canary))
        }

    def test_the_share_is_as_configured_and_raising_it_only_adds_workloads(self):
        none, tenth, half, whole = (self.chosen(percent=percent) for percent in (0, 10, 50, 100))
        assert none < tenth < half < whole
        assert [len(none), len(tenth), len(half), len(whole)] == pytest.approx([0, 200, 1000, 2000], rel=0.15)

    def test_the_hash_never_changes(self):
        # The SHA-256 of this key begins with 84b75d05.
        percent = 100 * 0x84B75D05 / 2**32
        sides = [
            in_canary("shop/Deployment/web", CanaryConfig(percent=percent + step)) for step in (-0.01, 0.01)
        ]
        assert sides == [False, True]

    def test_listed_namespaces_get_the_candidate_and_each_side_is_counted(self):
        extender = Offline(SHARES, mode="canary", canary={"namespaces": ["early"]})
        for namespace, steered in (("early", True), ("early-not", False)):
            assert bool(extender.prioritize(objects.pod("web", 1, namespace=namespace))) == steered
            extender.see(objects.pod("web", 1, namespace=namespace, node_name="quiet"))
        assert extender.count("bindings_total", mode="canary", side="candidate", result="first_choice") == 1
        assert extender.count("bindings_total", mode="canary", side="stable", result="no_preference") == 1

    def test_the_stable_side_can_have_a_policy_of_its_own(self):
        extender = Offline(SHARES, mode="canary", canary={"percent": 50, "stablePolicy": "greedy"})
        for index in range(20):
            assert extender.prioritize(objects.pod(f"web-{index}", 0.1))
        sides = Counter((each.side, each.policy) for each in extender.journal.recent(20))
        assert sides.keys() == {("stable", "greedy"), ("candidate", extender.settings.current.config.policy)}
