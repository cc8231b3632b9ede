"""What the top of the report claims, and what the remarks warn of."""

import pytest

from policies.comparison.results import NodesNeeded
from policies.comparison.summary import findings_of, subject_of
from policies.comparison.table import percent_text, remarks_on
from tests.policies.comparison.made_up import comparison_of

BASELINE = [0.01, 0.02, 0.04, 0.01]


@pytest.mark.parametrize(
    ("values", "verdict", "change"),
    [
        ([0.005, 0.01, 0.02, 0.005], "better", "50 % less (95 % interval: 50 to 50 % less)"),
        ([0.03, 0.06, 0.12, 0.03], "worse", "3.0 times as much"),
        ([0.02, 0.01, 0.03, 0.01], "unclear", "no clear difference"),
        ([0, 0, 0, 0.04], "unclear", "50 % less; more seeds are needed"),
    ],
)
def test_only_a_difference_beyond_the_interval_gets_a_verdict(values, verdict, change):
    headline = findings_of(comparison_of({"old": BASELINE, "new": values}), "new")[0]
    assert (headline.title, headline.before, headline.verdict) == ("unserved CPU", "2.00 %", verdict)
    assert headline.change.startswith(change)


def test_the_subject_is_the_last_policy_that_can_be_installed():
    assert subject_of(comparison_of({"a": [1], "b": [1], "c": [1], "oracle": [1]})) == "c"
    assert subject_of(comparison_of({"a": [1], "recorded": [1]})) is None


@pytest.mark.parametrize(("default_needs", "verdict"), [(7, "unclear"), (9, "better")])
def test_nodes_that_the_default_scheduler_would_also_save_are_no_merit(default_needs, verdict):
    halved = [value / 2 for value in BASELINE]
    comparison = comparison_of({"recorded": BASELINE, "kube-default": BASELINE, "new": halved}, "recorded")
    comparison.nodes_needed = NodesNeeded(
        0, 0, 0, {"recorded": 10, "kube-default": default_needs, "new": 7}, 20
    )
    hot, nodes, grown = findings_of(comparison, "new")
    assert (hot.title, grown.title) == ("hot nodes", "unserved CPU at +50% load")
    assert nodes.change == "3 fewer for the same unserved CPU"
    assert (hot.aside, nodes.aside) == ("kube-default: 2.00 %", f"kube-default: {default_needs}")
    assert nodes.verdict == verdict


def test_refusing_pods_is_never_left_to_look_like_a_gain():
    comparison = comparison_of({name: [0.01] for name in "abcd"}, a=0.02, b=0.05, c=0.021, d=0)
    less, more = remarks_on(comparison)
    assert less.startswith("b ran less of the work than a")
    assert more.startswith("d ran more of the work than a")


def test_a_little_is_not_shown_as_nothing():
    assert [percent_text(share) for share in (0, 1e-6, 0.01234)] == ["0.00 %", "<0.01 %", "1.23 %"]
