"""Worked examples of each policy's order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.planning.orders import ORDERS, plan

# Queue order, with cores and watts.
TASKS = {"a": (2, 55), "b": (4, 81), "c": (1, 20), "d": (3, 75), "e": (1, 10), "f": (2, 50)}


def planned(policy, tasks, free_cores):
    """As `task:node`, in the order picked."""
    needs = np.array([(cores, 1, 1) for cores, _ in tasks.values()], np.int64).reshape(-1, 3)
    watts = np.array([watts for _, watts in tasks.values()], np.float64)
    free = np.array([(cores, 99, 99) for cores in free_cores], np.int64).reshape(-1, 3)
    return " ".join(f"{list(tasks)[task]}:{node}" for task, node in plan(ORDERS[policy], needs, watts, free))


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("first-fit", "a:0 b:1 c:0 d:1 e:0 f:0"),
        ("bin-packing", "e:0 c:0 f:0 a:0 d:1 b:1"),
        ("max-min", "b:0 e:0 d:0 a:1 c:1 f:1"),
        ("max-greedymins", "b:0 e:0 c:0 f:0 d:1 a:1"),
    ],
)
def test_two_nodes_of_eight_cores(policy, expected):
    assert planned(policy, TASKS, [8, 8]) == expected


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("first-fit", "a:0 c:0"), ("bin-packing", "e:0 c:0"), ("max-min", "d:0"), ("max-greedymins", "d:0")],
)
def test_what_does_not_fit_is_passed_over_and_waits(policy, expected):
    assert planned(policy, TASKS, [3]) == expected


@pytest.mark.parametrize("policy", ORDERS)
def test_the_edges(policy):
    assert planned(policy, {}, [8, 8]) == ""
    assert planned(policy, TASKS, []) == planned(policy, TASKS, [0, 0]) == ""
    assert planned(policy, {"only": (4, 50)}, [3, 4, 8]) == "only:1"
    assert planned(policy, dict.fromkeys("abcd", (2, 50)), [6]) == "a:0 b:0 c:0"


AMOUNTS = st.lists(st.tuples(*[st.integers(0, 6)] * 3), max_size=8)


@pytest.mark.parametrize("policy", ORDERS)
@given(needs=AMOUNTS, free=AMOUNTS)
def test_no_node_is_overfilled_and_nothing_waits_that_would_fit(policy, needs, free):
    needs, free = (np.array(amounts, np.int64).reshape(-1, 3) for amounts in (needs, free))
    picked = plan(ORDERS[policy], needs, needs[:, 1] * 1.0, free)
    waiting = set(range(len(needs)))
    for task, node in picked:
        waiting.remove(task)
        free[node] -= needs[task]
    assert (free >= 0).all()
    assert not any((needs[task] <= free).all(axis=1).any() for task in waiting)
