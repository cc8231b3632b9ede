import copy

import numpy as np
import pytest

from sim.compiled import DEFINITIONS
from sim.state.shares import add_replica, summary_of
from tests.twins import mixed_cluster, needs_compiler

pytestmark = needs_compiler


@pytest.fixture
def state():
    state, rng = mixed_cluster(20, 0), np.random.default_rng(0)
    workloads = state.workloads
    workloads.forecast[:] = rng.random(workloads.forecast.shape) * [[2], [2**32]]
    workloads.ceiling[:] = 1.1 * workloads.forecast.max(axis=2)
    workloads.mean[rng.random(workloads.mean.shape) < 0.5] = 1
    return state


def test_the_twins_equal_their_definitions_bit_for_bit(state):
    rng, nodes, workloads = np.random.default_rng(1), state.nodes, state.workloads
    expected = copy.deepcopy(nodes)
    for node, workload, sign in rng.integers([0, 0, 0], [20, 16, 2], (200, 3)).tolist():
        add_replica(nodes, node, workloads, workload, 2 * sign - 1)
        DEFINITIONS["add_replica"](expected, node, workloads, workload, 2 * sign - 1)
        assert summary_of(workloads, workload) == DEFINITIONS["summary_of"](workloads, workload)
    for column in ("shares", "ceiling", "peak"):
        np.testing.assert_array_equal(getattr(nodes, column), getattr(expected, column))


@pytest.mark.parametrize("row", [-1, 10**6])
def test_a_row_outside_the_arrays_is_an_error(state, row):
    nodes, workloads = state.nodes, state.workloads
    for function, *arguments in (
        (add_replica, nodes, row, workloads, 0, 1),
        (add_replica, nodes, 0, workloads, row, 1),
        (summary_of, workloads, row),
    ):
        with pytest.raises(IndexError):
            function(*arguments)
