import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.placement.ranking import ranked
from sim.compiled import DEFINITIONS
from tests.twins import needs_compiler

BOTH = pytest.mark.parametrize("function", [ranked, DEFINITIONS["ranked"]], ids=["twin", "definition"])
TWO = np.arange(2)


@BOTH
def test_most_points_come_first_and_then_least_cost(function):
    points, costs = np.array([0.4, 2.6, 3, 99, -1]), np.array([0, 2, 1, 5, 0], np.float32)
    favoured, whole, best = function(np.arange(10, 15), points, np.arange(5), costs, 4)
    assert (favoured, list(whole)) == ([11, 12, 13], [3, 3, 10])
    assert list(best.items()) == [(13, 10), (12, 3), (11, 3), (10, 0)]


@needs_compiler
@given(st.lists(st.floats(-5, 15) | st.sampled_from([0.5, 1.5, 2.5, 1e300]), max_size=30), st.integers(0, 6))
def test_the_twin_equals_its_definition(raw, best):
    assert ranked is not DEFINITIONS["ranked"]
    rng = np.random.default_rng(len(raw))
    rows, costed = rng.permutation(40)[: len(raw)], rng.permutation(len(raw))[: len(raw) // 2 + 1]
    for points in (np.array(raw), np.array(raw)[::-1], np.array(raw).clip(-9, 99).astype(np.int32)):
        for kind in (np.float32, np.float64):
            arguments = rows, points, costed, rng.integers(0, 3, len(costed)).astype(kind), best
            assert repr(ranked(*arguments)) == repr(DEFINITIONS["ranked"](*arguments))


@BOTH
@pytest.mark.parametrize("points", [[1, np.nan], [1, np.inf], [-np.inf, 1], [1], [[1, 2]]], ids=str)
def test_what_is_not_a_number_for_each_node_is_refused(function, points):
    with pytest.raises(ValueError, match="every node a number"):
        function(TWO, np.array(points), TWO, np.ones(2), 1)


@BOTH
def test_a_position_outside_the_arrays_is_an_error(function):
    with pytest.raises(IndexError):
        function(TWO, np.ones(2), 2 * TWO, np.ones(2), 1)
