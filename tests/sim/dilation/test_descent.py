import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.dilation.array_operation import hierarchical_pooling, pool_level, pool_rows
from sim.dilation.descent import descend
from sim.layout import TICKS
from sim.state.cells import Cells
from sim.state.nodes import Nodes

JOB = Cells(np.full((2, TICKS), 0.1, np.float32), np.ones(2, np.float32), np.ones(2, np.float32))
KERNELS = st.sampled_from([(2, 2), (2, 3), (4, 4)])


def random_nodes(count, seed=0):
    rng, nodes = np.random.default_rng(seed), Nodes()
    for index in range(count):
        nodes.add(str(index))
    nodes.shares[:] = rng.random((len(nodes.used), 1, 1)) + 0.1 * rng.random(nodes.shares.shape)
    nodes.peak[:] = nodes.shares.max(axis=(1, 2))
    for part in (nodes.requested, nodes.ceiling, nodes.per_unit):
        part[:] = rng.random(part.shape)
    return nodes


def highest(cells, job):
    return cells.usage.max(axis=(1, 2))


@given(st.integers(1, 700), KERNELS)
def test_pooling_rows_equals_pooling_their_copy(count, kernel):
    rng = np.random.default_rng(count)
    cells, rows = rng.random((700, 2, TICKS), np.float32), rng.permutation(700)[:count]
    np.testing.assert_array_equal(pool_rows(cells, rows, kernel), pool_level(cells[rows], kernel))


@given(st.integers(1, 300), KERNELS, st.integers(1, 4))
def test_the_descent_reaches_the_emptiest_and_the_fullest_candidate_and_no_other_node(count, kernel, beam):
    nodes = random_nodes(300, count)
    candidates = np.random.default_rng(count).permutation(300)[:count]
    descent = descend(nodes, candidates, JOB, highest, kernel, beam)
    peaks = nodes.peak[candidates]
    np.testing.assert_array_equal(descent.order, np.argsort(peaks, kind="stable"))
    np.testing.assert_array_equal(descent.costs, peaks[descent.reached])
    assert {peaks.argmin(), peaks.argmax()} <= set(descent.reached)
    assert len(set(descent.reached)) == len(descent.reached) <= beam * kernel[0] * kernel[1] + 1


def test_the_cost_chooses_at_every_level_and_sees_the_best_case_of_each_cell():
    nodes, seen = random_nodes(64), []

    def prefers_full(cells, job):
        seen.append(cells)
        return -highest(cells, job)

    descent = descend(nodes, np.arange(64), JOB, prefers_full, (2, 2), 1)
    assert [(zoom.level, zoom.kept.tolist()) for zoom in descent.zooms] == [(2, [3]), (1, [15])]
    for top, ground in zip(seen[0], nodes.cells(descent.order), strict=True):
        np.testing.assert_allclose(top, hierarchical_pooling(ground, (2, 2))[-1], rtol=1e-6)


@pytest.mark.parametrize("count", [1, 17, 200])
def test_a_wide_beam_costs_every_node(count):
    descent = descend(random_nodes(count), np.arange(count), JOB, highest, (4, 4), count)
    assert sorted(descent.reached) == list(range(count))
