"""The compiled resource scores against their definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.compiled import DEFINITIONS
from sim.kube.resource_scores import resource_scores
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
