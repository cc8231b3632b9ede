import numpy as np
import pytest

from sim.compiled import DEFINITIONS
from sim.layout import GIB
from sim.state import cluster_state, table
from sim.state.counting import count, fill_in, note_wanted
from sim.state.pods import Pod
from tests.twins import mixed_cluster, needs_compiler

pytestmark = needs_compiler


def after_churn():
    """Pods come, move and go, so that rows are reused, tables grow and nodes run empty."""
    state, rng = mixed_cluster(12, 0), np.random.default_rng(0)
    for step in range(1500):
        uid = f"pod-{rng.integers(40)}"
        amounts = [tuple((rng.choice([0, 0.1, 0.3, 7], 2) * [1, GIB]).tolist()) for _ in range(2)]
        if rng.random() < 0.5:
            state.remove(uid)
        else:
            state.place(Pod(uid, f"workload-{rng.integers(30)}", *amounts), rng.integers(12), step)
        if step % 400 == 0:
            state.refresh(step)
    return state


def test_the_twins_leave_the_state_that_their_definitions_do(monkeypatch):
    compiled = after_churn()
    for twin in (note_wanted, fill_in, count, table.write_row):
        assert twin is not DEFINITIONS[twin.__name__]
        module = table if twin is table.write_row else cluster_state
        monkeypatch.setattr(module, twin.__name__, DEFINITIONS[twin.__name__])
    defined = after_churn()
    assert len(defined.pods) > 5
    for part in ("nodes", "pods", "workloads"):
        np.testing.assert_equal(vars(getattr(compiled, part)), vars(getattr(defined, part)))


@pytest.mark.parametrize("row", [-1, 10**6])
def test_a_row_outside_the_arrays_is_an_error(row):
    state, pod = mixed_cluster(3, 0), Pod("p", "w", (1, GIB))
    for function, *arguments in (
        (note_wanted, state.workloads, row, (1, 1), 0),
        (fill_in, state.pods, row, pod, 0, 0, 0),
        (count, state.nodes, state.workloads, state.pods, row, 1, 0),
        (table.write_row, state.pods, row, {"node": np.array(1)}),
        (state.place, pod, row, 0),
    ):
        with pytest.raises(IndexError):
            function(*arguments)


@pytest.mark.parametrize(
    "value", [np.ones(3), np.ones(2, np.float32), np.ones(4)[::2], (1, 2), None], ids=str
)
def test_a_value_that_does_not_fit_its_column_is_an_error(value):
    with pytest.raises((ValueError, TypeError)):
        table.write_row(mixed_cluster(1, 0).pods, 0, {"requests": value})
