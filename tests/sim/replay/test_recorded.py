"""Replaying an export, and giving an episode another number of nodes."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from policies.registry import load_policy
from sim.errors import UserError
from sim.replay.engine import replay
from sim.replay.recorded import RecordedSource
from sim.replay.scenario import Scenario
from sim.replay.source import DrawnSource, resize
from sim.traces.generator import generate_trace
from sim.traces.recording import read_recording

RECORDING = read_recording(Path(__file__).parents[1] / "traces" / "export-v1.trace")


def measures(episode):
    return replay(episode, load_policy("kube-default")).measures(episode)


def test_what_happened_is_worked_out_as_by_hand():
    # From 04:00 to 06:00, worker-a has 2 x 8 + 0.125 + 0.5 of 15.5 cores: 2 of the 16 node-hours replayed.
    found = measures(RecordedSource(RECORDING).as_it_happened(0))
    core_hours = 2 * (2 * 8 + 2 * 0.25) + 4 * (2 + 0.25 + 4 * 0.125 + 4 * 0.5) + 3 * 1.5
    assert (found["hot_node_share"], found["node_hours"], found["pending_cpu"]) == (2 / 16, 16, 0)
    assert found["unserved_cpu"] == pytest.approx(2 * 1.125 / core_hours, rel=1e-3)


def test_growth_multiplies_the_pods_usage_alone():
    plain, grown = (RecordedSource(RECORDING, growth=growth).episode(0) for growth in (1, 2))
    assert np.array_equal(grown.usage, 2 * plain.usage)
    assert np.array_equal(grown.background, plain.background)
    assert np.array_equal(grown.pods.requests, plain.pods.requests)


def test_a_policy_moves_neither_daemons_nor_pods_onto_a_tainted_node():
    episode = RecordedSource(RECORDING).episode(0)
    nodes, pinned = replay(episode, load_policy("random")).node, episode.pods.pinned
    assert nodes[pinned >= 0].tolist() == pinned[pinned >= 0].tolist()
    assert (pinned >= 0).sum() == 5
    assert 0 not in nodes[pinned < 0]


def test_a_node_that_left_takes_no_more_pods_and_counts_no_more_hours():
    node_steps = RECORDING.node_steps.copy()
    node_steps[1] = 0, 60
    found = measures(RecordedSource(replace(RECORDING, node_steps=node_steps)).episode(0))
    assert found["node_hours"] == 13
    assert found["evictions"] >= 1


@pytest.mark.parametrize(("days", "steps"), [(None, range(48, 96)), (0.25, range(24, 96))])
def test_the_last_days_are_replayed(days, steps):
    assert RecordedSource(RECORDING, days).steps == steps


@pytest.mark.parametrize("days", [1, 0, -1, float("nan")])
def test_days_that_cannot_be_replayed(days):
    with pytest.raises(UserError, match="days"):
        RecordedSource(RECORDING, days).episode(0)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7])
def test_resizing_keeps_the_control_plane_the_free_pods_and_a_daemon_on_each_node(count):
    before = RecordedSource(RECORDING).episode(0)
    after = resize(before, count)
    names = [node.name for node in after.nodes]
    assert len(set(names)) == max(count, 2) == after.background.shape[1]
    assert [name for name in names if "control" in name] == ["control"]
    pinned = Counter(after.pods.pinned.tolist())
    assert pinned == {-1: (before.pods.pinned < 0).sum(), 0: 2} | dict.fromkeys(range(1, len(names)), 1)
    assert (np.diff(after.pods.arrival_step) >= 0).all()


@pytest.mark.parametrize("count", [4, 8, 16, 24])
def test_resizing_keeps_the_mix_of_sizes(count):
    episode = DrawnSource(generate_trace(0, 20, 11), Scenario(nodes=16, mixed_sizes=True)).episode(0)
    pools = replace(episode, nodes=tuple(sorted(episode.nodes, key=lambda node: node.allocatable)))
    cores = Counter(node.allocatable[0] for node in resize(pools, count).nodes)
    assert cores == {8: count / 4, 16: count / 2, 24: count / 4}
