"""The compiled loops of the scheduler's model equal their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.compiled import DEFINITIONS
from sim.kube.preference_scores import least_crowded
from sim.kube.resource_scores import resource_scores
from sim.kube.room import has_room
from sim.layout import DEFAULT_REQUESTS, GIB
from sim.policy import SchedulerProfile
from sim.state.pods import Pod
from tests.twins import mixed_cluster, needs_compiler

pytestmark = needs_compiler


@given(
    st.integers(0, 60),
    st.builds(SchedulerProfile, st.sampled_from(["least", "most", "off"]), st.booleans(), st.integers(1, 3)),
    st.sampled_from([(0.0, 0.0), (0.25, 0.0), (0.25, GIB), (3.0, 0.5 * GIB), (9e18, 9e18)]),
    st.sampled_from([(0.0, 0.0), DEFAULT_REQUESTS]),
    st.booleans(),
)
def test_they_are_equal_bit_for_bit(count, profile, requests, stand_ins, by_change):
    rng, nodes = np.random.default_rng(count), mixed_cluster(60, count).nodes
    nodes.stand_ins[:] = rng.integers(0, 3, nodes.stand_ins.shape) * DEFAULT_REQUESTS
    nodes.allocatable[0] = 1e-4
    arguments = (
        nodes,
        Pod("p", "w", requests, stand_ins=stand_ins),
        rng.permutation(60)[:count],
        rng.integers(0, 100, count) / 10,
        profile,
    )
    assert resource_scores is not DEFINITIONS["resource_scores"]
    expected = DEFINITIONS["resource_scores"](*arguments, by_change)
    np.testing.assert_array_equal(resource_scores(*arguments, by_change), expected)


@pytest.mark.parametrize("row", [-1, 99])
def test_a_row_outside_the_arrays_is_an_error(row):
    with pytest.raises(IndexError):
        resource_scores(
            mixed_cluster(3, 0).nodes,
            Pod("p", "w", (1, 1)),
            np.array([row]),
            np.ones(1),
            SchedulerProfile(),
            True,
        )


@pytest.mark.parametrize(
    "requests", [(0, 0), (0.25, 0), (0, GIB), (0.251, GIB), (0.25, GIB + 1), (9e18, 9e18)]
)
def test_the_same_nodes_have_room(requests):
    nodes, pod = mixed_cluster(60, 0).nodes, Pod("p", "w", requests)
    nodes.requested[::3] = nodes.allocatable[::3] - (0.25, GIB)
    nodes.pod_count[::7] = nodes.max_pods[::7]
    np.testing.assert_array_equal(has_room(nodes, pod), DEFINITIONS["has_room"](nodes, pod))


@given(st.lists(st.floats(0, 1000) | st.sampled_from([0.0, 0.5, 2.5])))
def test_crowding_gives_the_same_scores(crowding):
    crowding = np.array(crowding)
    np.testing.assert_array_equal(least_crowded(crowding), DEFINITIONS["least_crowded"](crowding))
