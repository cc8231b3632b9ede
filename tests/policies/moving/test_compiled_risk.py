import numpy as np
import pytest

from policies.dilation.zooming import BEAM, KERNEL
from policies.moving.risk import UNTRAINED, demand_on, risk_under
from policies.registry import load_policy
from sim.dilation.descent import descend
from sim.layout import GIB, TICKS
from sim.state.cells import Cells
from tests.twins import mixed_cluster, needs_compiler


@needs_compiler
@pytest.mark.parametrize("count", [1, 16, 70, 500])
@pytest.mark.parametrize("trained", [False, True])
def test_the_compiled_risk_equals_its_definition(trained, count):
    risk = risk_under(load_policy("dilation")) if trained else UNTRAINED
    nodes, rows = mixed_cluster(count, count).nodes, np.arange(count)
    nodes.shares += 0.7
    np.testing.assert_allclose(risk.on(nodes, rows), risk.of(demand_on(nodes, rows)), 1e-5)
    size = np.array([1, 2 * GIB], np.float32)
    job = Cells(size[:, None] * np.random.default_rng(0).random((2, TICKS), np.float32), size, size)
    found, wanted = risk.descent(nodes, rows, job), descend(nodes, rows, job, risk.added, KERNEL, BEAM)
    assert found.reached.tolist() == wanted.reached.tolist()
    assert wanted.costs.max() > 0
    np.testing.assert_allclose(found.costs, wanted.costs, 1e-3, 1e-6)
