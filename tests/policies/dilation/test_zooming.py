import numpy as np
import pytest

from policies.dilation.risk import points_for
from policies.options import PolicyOptions
from policies.registry import load_policy
from sim.layout import GIB
from tests.policies.dilation.states import BY_DAY, cluster_using, pod_using


@pytest.fixture(params=["dilation", "greedy"])
def points(request):
    def ask(state, pod, **options):
        policy = load_policy(request.param, PolicyOptions(**options))
        return policy.advise(state, pod, state.nodes.rows()).points.tolist()

    return ask


def test_a_pod_goes_where_its_peaks_meet_the_troughs(points):
    state = cluster_using(np.where(BY_DAY, 0.7, 0.1), np.where(BY_DAY, 0.1, 0.7))
    by_day = points(state, pod_using(state, "by-day", np.where(BY_DAY, 0.4, 0.01)))
    by_night = points(state, pod_using(state, "by-night", np.where(BY_DAY, 0.01, 0.4)))
    assert by_day[0] == by_night[1] == 0
    assert min(by_day[1], by_night[0]) >= 5


def test_no_points_while_no_candidate_is_at_risk(points):
    state = cluster_using(0.05, 0.3, 0.5)
    assert points(state, pod_using(state, "small", 0.05)) == [0, 0, 0]


@pytest.mark.parametrize("share", [0.002, 0.2])
def test_a_pod_of_any_size_keeps_off_a_hot_node(points, share):
    state = cluster_using(0.95, 0.2)
    hot, calm = points(state, pod_using(state, "new", share, requested=share))
    assert calm - hot >= 8


def test_memory_counts_too(points):
    state = cluster_using(0.2, 0.2, memory=[0.9, 0.3])
    assert points(state, pod_using(state, "new", 0.01, memory=0.15)) == [0, 10]


def test_a_stale_node_is_neither_best_nor_barred(points):
    state = cluster_using(0.95, 0.01, 0.2, requested=0.1, stale=[1])
    assert points(state, pod_using(state, "new", 0.1)) == [0, 5, 10]


def test_the_beam_finds_the_one_safe_node_among_many(points):
    state = cluster_using(*[0.9] * 200, 0.2, *[0.9] * 99)
    assert np.flatnonzero(points(state, pod_using(state, "new", 0.1))).tolist() == [200]


@pytest.mark.parametrize("idle", [1, 200], ids=["flat", "beyond the beam"])
def test_packing_takes_the_fullest_node_that_is_safe(points, idle):
    requested = np.array([0.05] * idle + [0.6, 0.9])
    state = cluster_using(*[0.05] * idle, 0.45, 0.95, requested=requested)
    most_allocated = 100 * requested
    total = most_allocated + 10 * np.array(points(state, pod_using(state, "new", 0.1), objective="pack"))
    assert total.argmax() == idle


def test_packing_has_weights_of_its_own():
    """The weights that `balance` has leave more unserved under an autoscaler, on more nodes."""
    state = cluster_using(0.3, 0.6, 0.9, requested=0.5)
    policy = load_policy("dilation", PolicyOptions(objective="pack"))
    descent = policy.advise(state, pod_using(state, "new", 0.1), state.nodes.rows()).descent
    assert sorted(descent.costs) == pytest.approx([0.08164, 0.10568, 0.34023], rel=1e-3)


def test_dilation_keeps_a_70_percent_used_node_behind_whatever_the_requests_say():
    """LeastAllocated puts the first node 60 ahead."""
    state = cluster_using(0.7, 0.15, requested=[0.1, 0.7])
    for share in (0.001, 0.03, 0.2):
        pod = pod_using(state, f"uses-{share}", share, requested=share)
        busy, quiet = load_policy("dilation").advise(state, pod, state.nodes.rows()).points
        assert quiet - busy >= 7


@pytest.mark.parametrize(
    ("risks", "expected"),
    [([0, 0.0001], [0, 0]), ([0, 0.01], [5, 0]), ([0, 0.01, 9], [10, 5, 0]), ([9, 9], [0, 0])],
)
def test_points_follow_real_differences_in_risk(risks, expected):
    assert points_for(np.array(risks, np.float32), np.zeros(len(risks), bool)).tolist() == expected


def test_one_much_safer_node_leaves_half_of_the_scale_to_the_others(points):
    assert points_for(np.array([0, 0.1, 9], np.float32), np.zeros(3, bool)).tolist() == [10, 5, 0]
    assert points_for(np.array([0, 0, 0.1, 9], np.float32), np.zeros(4, bool)).tolist() == [10, 10, 5, 0]
    state = cluster_using(0.01, 0.75, 0.99)
    idle, warm, hot = points(state, pod_using(state, "new", 0.05))
    assert idle - warm >= 3 and warm - hot >= 5


@pytest.mark.parametrize("sampled", [True, False], ids=["measured", "stale"])
@pytest.mark.parametrize("cores", [256, 10_000])
def test_a_huge_candidate_changes_no_other_nodes_points(points, cores, sampled):
    state = cluster_using(0.5, 0.7, 0.95)
    pod = pod_using(state, "new", 0.02)
    without = points(state, pod)
    row = state.set_node("huge", (cores, cores * 4.0 * GIB))
    if sampled:
        state.record_nodes(np.array([row]), np.array([[2.0, GIB]]), state.now)
    state.refresh(state.now)
    assert points(state, pod)[:3] == without and without[0] > without[2]


def test_a_node_that_has_just_joined_is_empty_but_one_that_stays_unmeasured_is_not(points):
    state = cluster_using(0.95, 0.8, requested=0.6)
    pod = pod_using(state, "new", 0.05)
    state.set_node("joined", (16.0, 64.0 * GIB), joined_at=state.now - 60)
    assert state.nodes.peak[2] == 0
    hot, warm, joined = points(state, pod)
    assert joined == 10 > warm > hot
    state.set_node("joined", (16.0, 64.0 * GIB), joined_at=state.now - 3600)
    state.refresh(state.now)
    assert points(state, pod)[2] <= 5


@pytest.mark.parametrize("requested", [0.01, 0.4, 0.7])
@pytest.mark.parametrize("share", [0.005, 0.05])
def test_at_equal_requests_a_pod_that_uses_its_own_never_prefers_the_busier_node(points, share, requested):
    rising = [0.1, 0.3, 0.5, 0.6, 0.9]
    for state in (
        cluster_using(*rising, requested=requested),
        cluster_using(*[0.1] * 5, requested=requested, memory=rising),
    ):
        found = points(state, pod_using(state, "new", share, requested=share, memory=share))
        assert found == sorted(found, reverse=True)
