"""The compiled twins against their definitions."""

import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.placement.likeliest import likeliest_node
from extender.placement.naming import RowFinder, names_in
from extender.placement.outlooks import outlooks_of
from extender.placement.points import best_of, scores_reply, whole_points, with_points
from sim.compiled import DEFINITIONS
from sim.layout import GIB, TICKS
from sim.policy import SchedulerProfile
from sim.state.pods import Pod
from tests.twins import mixed_cluster, needs_compiler

pytestmark = needs_compiler
NAMES = st.text('ab-é\0", \\]', max_size=3) | st.integers(0, 40).map(
    lambda length: "node-1.example"[:length] * 2
)


def assert_equals_definition(twin, *arguments):
    assert twin is not DEFINITIONS[twin.__name__]
    np.testing.assert_equal(twin(*arguments), DEFINITIONS[twin.__name__](*arguments))


@given(st.lists(NAMES, unique=True, max_size=40), st.lists(NAMES, max_size=60))
def test_names(known, offered):
    row_of = {name: 3 * index for index, name in enumerate(known)}
    plain = [name for name in offered + known if name.startswith("n")]
    for names in (offered, tuple(offered + known), names_in(msgspec.json.encode(plain))):
        assert RowFinder(row_of).find(names).tolist() == DEFINITIONS["RowFinder"](row_of).find(names).tolist()


def outcome(function, array):
    try:
        names = function(array)
    except ValueError as error:
        return type(error), str(error)
    return names if names is None else (list(names), [names[at] for at in range(-len(names), len(names))])


PIECES = st.sampled_from(
    [b'"', b",", b"[", b"]", b'"a"', b'"a",', b" ", b"\\", b"1", b"\xff", b"\n", b"null"]
)


@settings(max_examples=1000)
@given(
    st.lists(NAMES).map(msgspec.json.encode)
    | st.lists(NAMES).map(lambda names: json.dumps(names).encode())
    | st.lists(PIECES, max_size=6).map(b"".join)
    | st.lists(PIECES, max_size=6).map(lambda pieces: b'["%b"]' % b"".join(pieces))
    | st.lists(PIECES, max_size=6).map(lambda pieces: b"[%b]" % b"".join(pieces))
)
def test_any_text_gives_the_same_names_or_the_same_error(array):
    assert outcome(names_in, msgspec.Raw(array)) == outcome(DEFINITIONS["names_in"], msgspec.Raw(array))


@given(st.lists(st.tuples(NAMES, st.integers(-1, 11) | st.integers(0, 10))))
def test_the_reply_for_any_names_and_points(pairs):
    names, points = [name for name, _ in pairs], np.array([score for _, score in pairs], np.int64)
    assert_equals_definition(scores_reply, names, np.arange(len(pairs)), points)
    assert json.loads(scores_reply(names, np.arange(len(pairs)), points)) == [
        {"Host": name, "Score": score} for name, score in pairs if score
    ]


def test_many_similar_names():
    names = [f"ip-10-{index // 250}-{index % 250}-17.compute.internal" for index in range(9000)]
    finder = RowFinder({name: row for row, name in enumerate(names[:8191])})
    as_sent = names_in(msgspec.Raw(msgspec.json.encode(names[::-1])))
    assert not isinstance(as_sent, list)
    assert finder.find(as_sent).tolist() == finder.find(names[::-1]).tolist() == list(range(8191))[::-1]


@given(st.lists(st.floats(-5, 15) | st.sampled_from([0.5, 1.5, 2.5, 1e300]), max_size=30), st.integers(0, 6))
def test_points(raw, count):
    rng = np.random.default_rng(len(raw))
    for given_as in (np.array(raw), np.array(raw)[::-1], np.array(raw).clip(-9, 99).astype(np.int32)):
        assert_equals_definition(whole_points, given_as, len(raw))
    points, rows = whole_points(np.array(raw), len(raw)), rng.permutation(40)[: len(raw)]
    among = rng.permutation(len(raw))[: len(raw) // 2 + 1]
    assert_equals_definition(with_points, rows, points)
    assert_equals_definition(scores_reply, [f"n{row}" for row in range(40)], rows, points)
    for kind in (np.float32, np.float64):
        assert_equals_definition(best_of, points, among, rng.integers(0, 3, len(among)).astype(kind), count)


@pytest.mark.parametrize("points", [[1, np.nan], [1, np.inf], [-np.inf, 1], [1], [[1, 2]]], ids=str)
@pytest.mark.parametrize("function", [whole_points, DEFINITIONS["whole_points"]], ids=["twin", "definition"])
def test_what_is_not_a_number_for_each_node_is_refused(function, points):
    with pytest.raises(ValueError, match="every node a number"):
        function(np.array(points), 2)


@given(
    st.integers(1, 60),
    st.builds(SchedulerProfile, st.sampled_from(["least", "most", "off"]), st.booleans(), st.integers(1, 3)),
    st.sampled_from([(0.0, 0.0), (0.25, GIB), (3.0, 0.5 * GIB), (9e18, 9e18)]),
)
def test_the_likeliest_node(count, profile, requests):
    rng, nodes = np.random.default_rng(count), mixed_cluster(60, count).nodes
    rows, points = rng.permutation(60)[:count], rng.integers(0, 3, count)
    assert_equals_definition(likeliest_node, nodes, Pod("p", "w", requests), rows, points, profile)


@given(st.lists(st.integers(0, 19), max_size=6), st.integers(0, 100))
def test_outlooks(rows, seed):
    profile = (np.random.default_rng(seed).random((2, TICKS)) * [[2], [GIB]]).astype(np.float32)
    assert_equals_definition(outlooks_of, mixed_cluster(20, seed).nodes, profile, rows, rows[::-1])


@pytest.mark.parametrize(
    "profile", [np.ones((2, 167), np.float32), np.ones((2, 168)), np.ones((168, 2), np.float32).T, None, [1]]
)
def test_an_array_of_another_size_type_or_order_is_an_error(profile):
    with pytest.raises((ValueError, TypeError)):
        outlooks_of(mixed_cluster(1, 0).nodes, profile, [0], [0])


@pytest.mark.parametrize("row", [-1, 99, 10**6])
def test_there_is_no_outlook_for_a_row_outside_the_arrays(row):
    with pytest.raises(IndexError):
        outlooks_of(mixed_cluster(3, 0).nodes, np.ones((2, TICKS), np.float32), [row], [1])


def test_rows_outside_the_arrays_are_errors():
    nodes, pod, two = mixed_cluster(3, 0).nodes, Pod("p", "w", (1, GIB)), np.ones(2, np.int64)
    for function, *arguments in (
        (likeliest_node, nodes, pod, 99 * two, two, SchedulerProfile()),
        (likeliest_node, nodes, pod, two[:0], two[:0], SchedulerProfile()),
        (likeliest_node, nodes, pod, two, two[:1], SchedulerProfile()),
        (scores_reply, ["only"], two, two),
        (with_points, two, two[:1]),
        (outlooks_of, nodes, np.ones((2, TICKS), np.float32), [1], []),
        (best_of, two, 2 * two, np.ones(2, np.float32), 1),
    ):
        with pytest.raises((IndexError, ValueError)):
            function(*arguments)
