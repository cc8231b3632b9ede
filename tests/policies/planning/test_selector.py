import json
import re
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.options import PolicyOptions, SelectorOptions
from policies.planning.orders import ORDERS
from policies.planning.selector import low_to_high_ratio, nearest_policy, next_policy
from policies.planning.task_dists import read_task_dists
from policies.registry import load_policy
from sim.errors import UserError

DISTS = read_task_dists(str(Path(__file__).with_name("switching.json")), ORDERS)


def ratio(*watts):
    return low_to_high_ratio(np.array(watts, np.float64))


def test_the_sample_file_holds_the_defaults():
    expected = {"bin-packing": 10, "max-greedymins": 6.667, "max-min": 0.416, "first-fit": 0.05}
    assert DISTS == expected == read_task_dists(None, ORDERS)


def test_50_55_75_and_81_watts_give_a_ratio_of_1_and_so_max_min():
    assert ratio(50, 55, 75, 81) == ratio(81, 50, 75, 55) == 1
    assert nearest_policy(DISTS, Fraction(1)) == "max-min"


def test_instances_are_counted_and_of_equal_cuts_the_lowest_wins():
    assert ratio(*[10] * 20, 80, 80, 90) == Fraction(20, 3)
    assert ratio(10, 20, 30) == Fraction(1, 2)


@pytest.mark.parametrize("watts", [(), (50,), (50, 50, 50)], ids=["no task", "one task", "equal watts"])
def test_tasks_of_one_class_get_the_highest_task_dist(watts):
    assert ratio(*watts) is None
    assert nearest_policy(DISTS, None) == "bin-packing"


@given(st.lists(st.integers(0, 100), min_size=2, max_size=7).filter(lambda watts: len(set(watts)) > 1))
def test_no_split_in_two_is_tighter(watts):
    def spread(*groups):
        return sum((value - Fraction(sum(group), len(group))) ** 2 for group in groups for value in group)

    def split(sides):
        return [[value for value, side in zip(watts, sides, strict=True) if side == each] for each in (0, 1)]

    found = ratio(*watts)
    low = int(len(watts) * found / (1 + found))
    best = min(spread(*split(sides)) for sides in product((0, 1), repeat=len(watts)))
    assert spread(sorted(watts)[:low], sorted(watts)[low:]) == best


@pytest.mark.parametrize(
    ("boundary", "lower", "higher"),
    [
        ("0.233", "first-fit", "max-min"),
        ("3.5415", "max-min", "max-greedymins"),
        ("8.3335", "max-greedymins", "bin-packing"),
    ],
)
def test_a_boundary_belongs_to_the_lower_policy(boundary, lower, higher):
    hair = Fraction(1, 10**30)
    chosen = [nearest_policy(DISTS, Fraction(boundary) + step) for step in (-hair, 0, hair)]
    assert chosen == [lower, lower, higher]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"by": "roundRobin"}, "bin-packing max-greedymins max-min first-fit bin-packing"),
        ({"by": "roundRobin", "reverse": True}, "first-fit max-min max-greedymins bin-packing first-fit"),
        ({"by": "roundRobin", "first": "max-min"}, "max-min first-fit bin-packing max-greedymins max-min"),
        ({"first": "first-fit"}, "first-fit max-min max-min max-min max-min"),
    ],
)
def test_five_windows_with_a_ratio_of_1(options, expected):
    chosen = [None]
    for _ in range(5):
        chosen.append(next_policy(DISTS, SelectorOptions(**options), chosen[-1], Fraction(1)))
    assert " ".join(chosen[1:]) == expected


FAULTS = [
    ({"max-mim": {"taskDist": 1}}, "entry 'max-mim' is no policy to switch to. Did you mean max-min?"),
    ({"switching": {"taskDist": 1}}, "entry 'switching' is no policy"),
    ({"max-min": {}}, "entry 'max-min' has no taskDist"),
    ({"max-min": 0.4}, "entry 'max-min' has no taskDist"),
    *(
        ({"first-fit": {"taskDist": 1}, "max-min": {"taskDist": value}}, "entry 'max-min': taskDist must be")
        for value in (-0.1, "many", "1", None, True, [1], float("nan"), float("inf"))
    ),
    ({}, "expected policies by name"),
]


@pytest.mark.parametrize(("entries", "message"), FAULTS)
def test_a_bad_entry_is_named_in_a_file_and_in_the_configuration(tmp_path, entries, message):
    (tmp_path / "s.json").write_text(json.dumps(entries))
    for source in (entries, str(tmp_path / "s.json")):
        with pytest.raises(UserError, match=re.escape(message)):
            load_policy("switching", PolicyOptions(switching=source))


def test_a_first_policy_must_be_listed():
    with pytest.raises(UserError, match="the first policy, dilation, is not among those listed"):
        load_policy("switching", PolicyOptions(selector=SelectorOptions(first="dilation")))
