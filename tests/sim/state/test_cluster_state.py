import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.layout import CPU, DAY_SECONDS, GIB
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod
from sim.state.samples import SETTLING_SECONDS

NOW = 1_800_000_000.0


def pod(uid, workload="web", cores=1.0):
    return Pod(uid, workload, (cores, GIB))


def cluster(*cores):
    state = ClusterState(NOW)
    for index, size in enumerate(cores):
        state.set_node(f"n{index}", (size, size * 4.0 * GIB))
    return state


def measure(state, now, nodes, pods=None):
    """Cores by node, and by pod."""
    state.record_nodes(np.arange(len(nodes)), np.array([[cores, GIB] for cores in nodes]), now)
    for uid, cores in (pods or {}).items():
        state.record_pods(np.array([state.pods.row_of[uid]]), np.array([[cores, GIB / 10]]), now)
    state.refresh(now)


def shares_now(state):
    return state.nodes.shares[: len(state.nodes), CPU, 0].tolist()


def test_a_pod_is_a_larger_share_of_a_smaller_node():
    state = cluster(4, 16)
    measure(state, NOW, [0, 0])
    for node in (0, 1):
        state.place(pod(f"p{node}", cores=2), node, NOW)
    assert shares_now(state) == [0.5, 0.125]


def test_a_node_is_its_pods_and_the_usage_that_no_pod_explains():
    state = cluster(10)
    state.place(pod("a"), 0, NOW)
    measure(state, NOW, [5], {"a": 3})
    assert shares_now(state) == pytest.approx([0.5])
    state.remove("a")
    assert shares_now(state) == pytest.approx([0.2])


def test_a_new_replica_is_forecast_from_its_workload_and_not_its_requests():
    state = cluster(10, 10)
    state.place(pod("a", cores=0.1), 0, NOW)
    measure(state, NOW, [3, 0], {"a": 3})
    state.place(pod("b", cores=0.1), 1, NOW)
    assert shares_now(state) == pytest.approx([0.3, 0.3])


def test_an_unknown_workload_uses_what_the_others_use_of_their_requests():
    state = cluster(10)
    state.place(pod("a", cores=4), 0, NOW)
    measure(state, NOW, [1], {"a": 1})
    np.testing.assert_allclose(state.profile(pod("b", "new", cores=2))[CPU], 0.5)


def test_with_node_metrics_alone_a_pod_is_not_counted_twice():
    state = cluster(10)
    state.place(pod("a", cores=2), 0, NOW)
    measure(state, NOW + SETTLING_SECONDS, [3])
    assert shares_now(state) == pytest.approx([0.3])


def test_a_pod_placed_again_counts_once_and_there():
    state = cluster(10, 10)
    measure(state, NOW, [0, 0])
    for node in (0, 0, 1):
        state.place(pod("a"), node, NOW)
    assert shares_now(state) == pytest.approx([0, 0.1])
    assert state.nodes.pod_count[:2].tolist() == [0, 1]


@pytest.mark.parametrize("bad", [np.nan, -1, np.inf, 1e30])
def test_a_node_with_bad_samples_goes_stale_and_reads_as_its_requests_not_as_idle(bad):
    state = cluster(10, 10)
    state.place(pod("a", cores=7), 0, NOW)
    measure(state, NOW, [0.5, 2], {"a": 0.5})
    measure(state, NOW + 600, [bad, 2])
    assert state.nodes.stale[:2].tolist() == [True, False]
    assert shares_now(state) == pytest.approx([0.7, 0.2])


def test_the_history_is_bounded_but_keeps_what_runs():
    state = cluster(10)
    state.max_workloads = 5
    state.place(pod("stays", "stays"), 0, NOW)
    for number in range(30):
        state.place(pod("job", f"job-{number}"), 0, NOW)
        measure(state, NOW + number, [1])
    assert sorted(state.workloads) == ["job-26", "job-27", "job-28", "job-29", "stays"]
    measure(state, NOW + 8 * DAY_SECONDS, [1])
    assert sorted(state.workloads) == ["job-29", "stays"]


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(-1, 2)), max_size=30))
def test_placing_and_removing_equals_summing_anew(moves):
    state = cluster(4, 8, 16)
    measure(state, NOW, [1, 1, 1])
    for number, node in moves:
        if node < 0:
            state.remove(str(number))
        else:
            state.place(pod(str(number), f"w{number % 3}", 1 + number % 3), node, NOW)
    stepwise = state.nodes.cells(np.arange(3))
    state.refresh(NOW)
    for before, after in zip(stepwise, state.nodes.cells(np.arange(3)), strict=True):
        np.testing.assert_allclose(before, after, atol=1e-5)
