"""A pod is forecast at its own level, within its limits, and at the size that its workload has now."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.layout import CPU, GIB
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod
from tests.sim.state.living import MONDAY, Living


def by_day(hour):
    return 2.0 if 8 <= hour < 20 else 1.0


def with_replicas(names, **details):
    state = Living()
    for name in names:
        state.start(name, **details)
    return state


def test_a_leader_keeps_its_workloads_rhythm_at_its_own_level_until_another_takes_over():
    state = with_replicas("abcd")
    state.live(48, lambda hour: dict.fromkeys("bcd", 0.02) | {"a": 4 * by_day(hour)})
    assert state.cores_on("a")[[0, 12, 24]] == pytest.approx([4, 7, 3.5], rel=0.12)
    assert state.cores_on("b").max() < 0.35
    assert sum(map(state.cores_on, "abcd"))[12] == pytest.approx(8 - 0.5, rel=0.03)
    state.live(2, lambda hour: dict.fromkeys("acd", 0.02) | {"b": 4 * by_day(hour)})
    assert state.cores_on("b")[10] > 6 and state.cores_on("a").max() < 0.5


def test_a_pod_that_is_still_starting_is_not_taken_for_a_standby():
    state = with_replicas("ab")
    state.live(24, 3)
    state.start("new")
    state.measure(state.now + 60, {"a": 3, "b": 3, "new": 0.01})
    assert state.cores_on("new")[5] > 2.4


def test_no_pod_is_forecast_above_its_limit_whether_new_or_running():
    state = with_replicas("a")
    state.live(30, by_day)
    small = state.start("small", limit=1.2, joined_at=state.now)
    assert state.profile(small)[CPU].max() == state.job(small).ceiling[CPU] == pytest.approx(1.2)
    assert state.cores_on("small").max() == pytest.approx(1.2)
    state.live(1, 1)
    assert state.cores_on("small").max() == 10 * state.nodes.ceiling[1, CPU] == pytest.approx(1.2)
    assert state.cores_on("small").min() < 1 and state.cores_on("a").max() > 1.8
    state.remove("small")
    assert np.abs(state.cores_on("small")).max() < 1e-5


CHANGES = {
    "resized down": ("ab", 0.25, 0.2, 0.2),
    "resized up": ("ab", 4, 3, 3),
    "scaled out": ("abcdef", 1, 1 / 3, 1 / 3),
    "scaled in": ("a", 1, 2, 2),
    "new requests, and the same usage": ("ab", 0.25, 1, 1),
    "scaled out with its load": ("abcdef", 1, 1, 1),
    "scaled out in a burst": ("abcdef", 1, 3, 1),
    "a holiday": ("ab", 1, 0.2, 1),
}


@pytest.mark.parametrize(("names", "requests", "factor", "past_factor"), CHANGES.values(), ids=CHANGES)
def test_the_past_takes_the_new_size_only_after_an_event_that_usage_bears_out(
    names, requests, factor, past_factor
):
    state = with_replicas("ab")
    state.live(168, by_day)
    state.remove("b")
    for name in names:
        state.start(name, cores=requests)
    state.live(6, lambda hour: factor * by_day(hour))
    # It is 06:00, and a quarter of the present level's lead over the week's mean of 1.5 is taken to last.
    expected = past_factor * np.array([2, 1]) + (factor - 1.5 * past_factor) / 4
    assert state.cores_on("a")[[6, 18]] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("moved", [-1, 0, 1])
def test_a_daily_peak_follows_summer_time_once_it_has_been_seen(moved):
    rng, state = np.random.default_rng(0), with_replicas("a")
    state.live(168, lambda hour: rng.uniform(0.9, 1.1) * (6 if hour == 9 else 1))
    state.live(14, lambda hour: rng.uniform(0.9, 1.1) * (6 if hour == 9 + moved else 1))
    peaks = np.flatnonzero(state.cores_on("a") > 4)
    assert ((14 + peaks) % 24).tolist() == [9 + moved] * 7


PODS = st.tuples(
    st.integers(0, 2),
    st.integers(0, 1),
    st.sampled_from([0, 0.5, 4]),
    st.none() | st.floats(0, 6),
    st.booleans(),
)


@given(st.lists(PODS, max_size=12), st.lists(st.floats(0.1, 20), min_size=3, max_size=3), st.floats(0, 9))
def test_a_fresh_nodes_present_tick_is_its_sample_plus_the_pods_too_young_to_show(pods, cores, earlier):
    """Pods are (node, workload, limit, own sample, whether young). Their samples need not add up."""
    state, now, young = ClusterState(MONDAY), MONDAY + 7200, np.zeros(3)
    nodes = np.array([state.set_node(name, (16, 64 * GIB)) for name in "abc"])
    state.workloads.record(np.array([state.workloads.add("w0")]), np.array([[earlier, GIB]]), MONDAY)
    for index, (node, workload, limit, used, is_young) in enumerate(pods):
        row = state.place(
            Pod(str(index), f"w{workload}", (0.5, GIB), (limit, 0)), node, now if is_young else MONDAY
        )
        if used is not None and not is_young:
            state.record_pods(np.array([row]), np.array([[used, GIB]]), now - 10)
    state.record_nodes(nodes, np.array([[each, GIB] for each in cores]), now - 10)
    state.refresh(now)
    for row, (node, *_, is_young) in enumerate(pods):
        young[node] += is_young * state.profile(state.pods.placed[row])[CPU, 0]
    assert 16 * state.nodes.shares[nodes, CPU, 0] == pytest.approx(cores + young, rel=1e-4)


def test_one_off_pods_never_push_real_history_out():
    state = Living()
    state.max_workloads = 5
    for workload in ("ns/CronJob/weekly", "ns/Job/by-hand", "ns/Job/other", "ns/Job/by-hand"):
        state.start("run", workload)
        state.live(1, 3)
        state.remove("run")
    for number in range(20):
        state.start("task", f"ns/Pod/task-{number}")
        state.live(number % 2, 1)
        state.remove("task")
    state.live(1, 0)
    assert sorted(state.workloads) == [
        "ns/CronJob/weekly",
        "ns/Job/by-hand",
        *(f"ns/Pod/task-{n}" for n in (15, 17, 19)),
    ]
