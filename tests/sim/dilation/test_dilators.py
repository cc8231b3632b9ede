from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.dilation.dilators import DeepRMDilator, MetricBasedDilator
from sim.dilation.protocol import DilationProtocol
from tests.sim.clusters.examples import kernels, seeds

both = pytest.mark.parametrize("kind", [MetricBasedDilator, DeepRMDilator])
counts = st.integers(1, 120)
poolings = st.sampled_from(["min", "mean", "max"])


def machines_for(kind, count, rng):
    return (
        rng.random((count, 2, 6, 3)) < 0.5 if kind is DeepRMDilator else rng.random((count, 2, 3), np.float32)
    )


def every_window(dilator):
    """Visits each window, depth first, and comes back to where it began."""
    yield dilator.path
    for cell in range(dilator.kernel[0] * dilator.kernel[1]):
        if dilator.zoom_in(cell):
            yield from every_window(dilator)
            assert dilator.zoom_out()


@both
@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5])
@settings(max_examples=4)
@given(kernel=st.sampled_from([(2, 2), (2, 3), (3, 2)]), data=st.data(), seed=seeds)
def test_paths_and_machines_correspond_one_to_one(kind, depth, kernel, data, seed):
    size = kernel[0] * kernel[1]
    count = data.draw(st.integers(size ** (depth - 1) + (depth > 1), size**depth))
    machines = machines_for(kind, count, np.random.default_rng(seed))
    dilator = kind(machines, kernel)
    assert isinstance(dilator, DilationProtocol)
    assert dilator.depth == depth
    reached, shown = {}, []
    for path in every_window(dilator):
        if dilator.level == 0:
            view = dilator.view()
            assert view.shape == (*kernel, *machines.shape[1:])
            for cell, place in enumerate(product(*map(range, kernel))):
                for machine in dilator.machines_under(cell):
                    reached[(*path, cell)] = machine
                    shown.append(view[place])
    assert list(reached.values()) == list(range(count))
    assert {len(path) for path in reached} == {depth}
    assert np.array_equal(shown, machines)


@both
@settings(max_examples=25)
@given(counts, kernels, poolings, seeds)
def test_a_cell_shows_the_pool_of_its_real_machines_and_padding_is_full(kind, count, kernel, pooling, seed):
    machines = machines_for(kind, count, np.random.default_rng(seed))
    dilator = kind(machines, kernel, pooling)
    for _ in every_window(dilator):
        for cell, shown in enumerate(dilator.view().reshape(-1, *machines.shape[1:])):
            under = machines[list(dilator.machines_under(cell))]
            if not len(under):
                assert (shown == 1).all()
                assert not dilator.zoom_in(cell)
            elif kind is DeepRMDilator:
                assert np.abs(shown.sum(axis=1) - getattr(under.sum(axis=2), pooling)(axis=0)).max() <= 0.5
            else:
                assert np.abs(shown - getattr(under, pooling)(axis=0)).max() < 1e-5


@both
@settings(max_examples=25)
@given(counts, kernels, poolings, seeds)
def test_zooming_in_and_then_out_restores_the_state(kind, count, kernel, pooling, seed):
    rng = np.random.default_rng(seed)
    dilator = kind(machines_for(kind, count, rng), kernel, pooling)
    trail = []
    while dilator.level:
        before = dilator.level, dilator.path, dilator.view().tobytes()
        if dilator.zoom_in(int(rng.integers(-1, kernel[0] * kernel[1] + 1))):
            trail.append(before)
    assert not dilator.zoom_in(0)
    for before in reversed(trail):
        assert dilator.zoom_out()
        assert (dilator.level, dilator.path, dilator.view().tobytes()) == before
    assert not dilator.zoom_out()


@both
@settings(max_examples=25)
@given(counts, kernels, poolings, seeds)
def test_an_incremental_update_equals_a_rebuild(kind, count, kernel, pooling, seed):
    rng = np.random.default_rng(seed)
    machines = machines_for(kind, count, rng)
    dilator = kind(machines, kernel, pooling)
    for machine in rng.integers(count, size=10):
        machines[machine] = machines_for(kind, 1, rng)[0]
        dilator.update(machine)
    fresh = kind(machines, kernel, pooling)
    for _ in zip(every_window(dilator), every_window(fresh), strict=True):
        assert np.array_equal(dilator.view(), fresh.view())


def test_machines_that_use_different_cells_do_not_pool_to_empty():
    machines = np.array([[1, 1, 0, 0], [0, 0, 1, 1]] * 4, bool).reshape(8, 1, 4, 1)
    assert DeepRMDilator(machines, (2, 2)).view()[0, 0].ravel().tolist() == [1, 1, 0, 0]
