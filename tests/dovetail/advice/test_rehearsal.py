"""The rehearsal tests advice on days that did not make it."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from dovetail.advice.cluster_past import ClusterPast
from dovetail.advice.rehearsal import advise
from dovetail.advice.trials import ReplayedDays, Trial, run_trial
from dovetail.report.advice_sections import sections_of
from sim.layout import CPU, GIB, MEMORY
from sim.state.constraints import ZONE_LABEL
from tests.dovetail.advice.clusters import WEEK, cluster


def test_harm_on_the_tested_days_is_named_and_makes_the_advice_more_careful():
    recording = cluster({"bursty": (0.5, 8, [0, 1]), "calm": (0.5, 8, [2, 3]), "growing": (0.5, 0.55, [3])})
    by_pod = recording.pod_usage.reshape(-1, WEEK, 2)
    by_pod[:2, 1500:1524, CPU] = 7
    by_pod[4, :, MEMORY] = np.where(np.arange(WEEK) // 6 == 250, 0.6, 0.5) * GIB
    recording.node_usage[:] = 0
    findings = advise(recording)

    first, careful = findings.rehearsed["first try"], findings.rehearsed["stock"]
    assert (first.result.total("nodes"), first.result.total("hot_hours")) == (1, 2)
    assert first.result.starved_hours.tolist() == [2, 0, 0]
    assert first.above_memory_hours.tolist() == [0, 0, 0.5]
    assert findings.rehearsed["krr"].result.starved_hours.tolist() == [2, 0, 0]
    assert findings.careful == (0, 2)
    assert not careful.result.starved_hours.any() and not careful.above_memory_hours.any()
    assert [each.requests[0][CPU] for each in findings.advice.values()] == [8, 0.55, 0.55]
    # The printed advice has seen the later peak, and has the wider margin.
    assert findings.advice[2].requests[0][MEMORY] == 800 * 2**20


@pytest.mark.parametrize(("zones", "from_today", "nodes"), [(1, False, 3), (4, False, 4), (1, True, 4)])
def test_zones_and_the_autoscalers_threshold_keep_nodes(zones, from_today, nodes):
    recording = cluster({"a": (1, 3, [0, 0, 1, 1, 2, 2, 3, 3])}, steps=864)
    labels = tuple({ZONE_LABEL: str(at % zones)} for at in range(4))
    recording = replace(recording, description=structs.replace(recording.description, node_labels=labels))
    result = run_trial(
        ReplayedDays.of(ClusterPast(recording)), Trial(np.array([[3.0, GIB]]), from_today=from_today)
    )
    assert (result.total("nodes"), result.long_waits) == (nodes, 0)


@pytest.mark.parametrize(("pods", "warned"), [(2, False), (3, True)])
def test_a_count_of_nodes_says_when_the_replay_had_no_more(pods, warned):
    recording = cluster({"a": (5, 0.5, [0] * pods)})
    recording.node_usage[:] = 0
    (pools,) = (each for each in sections_of(advise(recording)) if each.title == "Nodes by pool")
    assert pools.rows[0][:3] == ["general", "1", "2"]
    assert pools.points[0].startswith("These counts are too low: 1 pod found no node.") == warned
