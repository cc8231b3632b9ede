import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.dilation.array_operation import (
    get_window_from_cell,
    grid_positions,
    hierarchical_pooling,
    pad_to_grid,
    pyramid_depth,
    update_path,
)
from sim.errors import UserError
from tests.sim.clusters.examples import kernels, seeds

counts = st.integers(1, 300)
reductions = st.sampled_from([(np.minimum, np.nanmin), (np.maximum, np.nanmax)])
shapes = st.sampled_from([(), (2, 3)])


@settings(max_examples=50)
@given(counts, kernels)
def test_the_grid_holds_each_machine_once_and_is_the_smallest_that_can(count, kernel):
    depth = pyramid_depth(count, kernel)
    grid = pad_to_grid(np.arange(count), kernel, fill=-1)
    assert grid.shape == (kernel[0] ** depth, kernel[1] ** depth)
    assert sorted(grid[grid >= 0]) == list(range(count))
    assert depth == 1 or count > (kernel[0] * kernel[1]) ** (depth - 1)
    assert depth == len(hierarchical_pooling(np.arange(count), kernel))


@settings(max_examples=50)
@given(counts, kernels, reductions, shapes, seeds)
def test_a_cell_pools_its_rectangle_of_the_grid_and_no_padding(count, kernel, reduction, shape, seed):
    machines = np.random.default_rng(seed).uniform(2, 3, (count, *shape))
    grid = pad_to_grid(machines, kernel, fill=np.nan)
    x, y = grid_positions(count, kernel)
    for level, cells in enumerate(hierarchical_pooling(machines, kernel, reduction[0])[1:], 1):
        high, wide = kernel[0] ** level, kernel[1] ** level
        for cell, first in zip(cells, range(0, count, high * wide), strict=True):
            block = grid[x[first] : x[first] + high, y[first] : y[first] + wide]
            assert np.array_equal(cell, reduction[1](block, axis=(0, 1)))


@settings(max_examples=50)
@given(counts, kernels, st.data())
def test_a_window_is_a_copy_of_its_part_of_the_grid(count, kernel, data):
    machines, size = np.arange(count) + 2.0, kernel[0] * kernel[1]
    cell = data.draw(st.integers(0, (count - 1) // size))
    x, y = (axis[cell * size] for axis in grid_positions(count, kernel))
    window = get_window_from_cell(machines, cell, kernel)
    assert np.array_equal(window, pad_to_grid(machines, kernel)[x : x + kernel[0], y : y + kernel[1]])
    assert not np.shares_memory(window, machines)
    with pytest.raises(IndexError):
        get_window_from_cell(machines, (count - 1) // size + 1, kernel)


@settings(max_examples=50)
@given(counts, kernels, reductions, shapes, seeds)
def test_updating_a_path_equals_pooling_anew(count, kernel, reduction, shape, seed):
    rng = np.random.default_rng(seed)
    machines = rng.random((count, *shape))
    levels = hierarchical_pooling(machines, kernel, reduction[0])
    for machine in rng.integers(count, size=8):
        machines[machine] = rng.uniform(-1, 2, shape)
        update_path(levels, machine, kernel, reduction[0])
        for kept, fresh in zip(levels, hierarchical_pooling(machines, kernel, reduction[0]), strict=True):
            assert np.array_equal(kept, fresh)


@pytest.mark.parametrize("kernel", [(1, 4), (4, 1), (1, 1), (0, 2), (2,), (2, 2, 2), 4, (2.5, 2)])
def test_a_kernel_that_cannot_zoom_is_refused(kernel):
    with pytest.raises(UserError, match="two sides of 2 or more"):
        hierarchical_pooling(np.zeros(8), kernel)
