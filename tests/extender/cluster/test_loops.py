"""The compiled twins against their definitions."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.cluster.node_names import RowFinder, names_in, scores_reply
from sim.compiled import DEFINITIONS
from tests.twins import needs_compiler

pytestmark = needs_compiler
NAMES = st.text('ab-é\0", \\]', max_size=3) | st.integers(0, 40).map(
    lambda length: "node-1.example"[:length] * 2
)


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


@given(st.lists(st.tuples(NAMES, st.integers(0, 11))))
def test_the_reply_for_any_names_and_points(pairs):
    arguments = [name for name, _ in pairs], list(range(len(pairs))), bytes(score for _, score in pairs)
    assert scores_reply is not DEFINITIONS["scores_reply"]
    assert scores_reply(*arguments) == DEFINITIONS["scores_reply"](*arguments)
    assert json.loads(scores_reply(*arguments)) == [{"Host": name, "Score": score} for name, score in pairs]


@pytest.mark.parametrize(("rows", "points"), [([1], b"\1"), ([-1], b"\1"), ([0, 0], b"\1")])
def test_a_reply_reads_nothing_outside_its_lists(rows, points):
    with pytest.raises(IndexError):
        scores_reply(["only"], rows, points)


def test_many_similar_names():
    names = [f"ip-10-{index // 250}-{index % 250}-17.compute.internal" for index in range(9000)]
    finder = RowFinder({name: row for row, name in enumerate(names[:8191])})
    as_sent = names_in(msgspec.Raw(msgspec.json.encode(names[::-1])))
    assert not isinstance(as_sent, list)
    assert finder.find(as_sent).tolist() == finder.find(names[::-1]).tolist() == list(range(8191))[::-1]
