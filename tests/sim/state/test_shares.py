import copy

import numpy as np
import pytest

from sim.compiled import DEFINITIONS
from sim.layout import TICKS
from sim.state.shares import add_pod, peaks_with
from tests.twins import mixed_cluster, needs_compiler

pytestmark = needs_compiler
ONES = np.ones((2, TICKS), np.float32)


def test_the_twins_equal_their_definitions_bit_for_bit():
    rng, nodes = np.random.default_rng(1), mixed_cluster(20, 0).nodes
    expected = copy.deepcopy(nodes)
    for node, other, sign in rng.integers([0, 0, 0], [20, 20, 2], (200, 3)).tolist():
        forecast = (rng.random((2, TICKS)) * [[2], [2**32]]).astype(np.float32)
        add_pod(nodes, node, forecast, 1.1 * forecast.max(axis=1), 2 * sign - 1)
        DEFINITIONS["add_pod"](expected, node, forecast, 1.1 * forecast.max(axis=1), 2 * sign - 1)
        rows = [node, other][: 2 * sign]
        assert peaks_with(nodes, rows, forecast) == DEFINITIONS["peaks_with"](nodes, rows, forecast)
    for column in ("shares", "ceiling", "peak"):
        np.testing.assert_array_equal(getattr(nodes, column), getattr(expected, column))


@pytest.mark.parametrize("row", [-1, 10**6])
def test_a_row_outside_the_arrays_is_an_error(row):
    nodes = mixed_cluster(3, 0).nodes
    with pytest.raises(IndexError):
        add_pod(nodes, row, ONES, ONES.max(axis=1), 1)
    with pytest.raises(IndexError):
        peaks_with(nodes, [row], ONES)


@pytest.mark.parametrize("forecast", [ONES[:, 1:].copy(), ONES.astype(float), ONES.T.copy().T, None, [1]])
def test_an_array_of_another_size_type_or_order_is_an_error(forecast):
    with pytest.raises((ValueError, TypeError)):
        peaks_with(mixed_cluster(1, 0).nodes, [0], forecast)
