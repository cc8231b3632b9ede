"""Whatever a replay leaves out or does at once gives what the plain way gives."""

from dataclasses import replace

import numpy as np
import pytest

from policies.comparison.compare import compare
from policies.comparison.runs import Entrant, Run, play
from policies.options import PolicyOptions
from sim.layout import GIB
from sim.replay.engine import Replay, replay
from sim.replay.feeder import Feeder, RunningPods
from sim.replay.recorded import RecordedSource
from sim.replay.scenario import SETTLED, draw_episode
from sim.state.cluster_state import ClusterState
from sim.state.constraints import HOSTNAME_LABEL, Constraints, Requirement, Taint
from sim.state.pods import Pod
from sim.traces.generator import generate_trace
from tests.policies.comparison.made_up import CROWDED, recording_of
from tests.sim.replay.episodes import episode_of

TRACE = generate_trace(workloads=40, days=10)


@pytest.mark.parametrize(
    ("name", "load"), [("kube-default", 0.5), ("dilation+moves", 0.15), ("dilation+moves", 0.5)]
)
def test_a_state_that_is_worked_out_only_when_read_gives_the_same_replay(name, load):
    episode, outcomes = draw_episode(TRACE, replace(SETTLED, nodes=6, days=1, load=load), 0), []
    for lazily in (False, True):
        entrant = Entrant.named(name, PolicyOptions())
        run = Replay(
            episode, entrant.policy, moving=entrant.moving, reads=entrant.reads if lazily else "always"
        )
        while not run.finished:
            run.advance()
        outcomes.append(run.outcome())
    assert entrant.reads != "always"
    np.testing.assert_array_equal(*(each.demand for each in outcomes))
    assert outcomes[1].moves or name == "kube-default" or load < 0.5


def test_a_stretch_of_samples_leaves_the_history_that_single_samples_leave():
    usage, nodes = TRACE.usage[:4, :, :24].transpose(2, 0, 1), np.array([0, 0, 1, 1])
    states, of_pod = [], [0, 0, 0, 1]
    for at_once in (False, True):
        states.append(state := ClusterState(0))
        rows = np.array([state.set_node(name, (0.15, 8 * GIB)) for name in "ab"])
        pods = np.array(
            [state.place(Pod(str(at), "wx"[each], (1, 1)), nodes[at], 0) for at, each in enumerate(of_pod)]
        )
        feeder = Feeder(
            state, "wxyz", usage, np.array([[0.15, 8 * GIB]] * 2, np.float32), follows_idle_workloads=True
        )
        for step in (11, 23) if at_once else range(24):
            if at_once:
                earlier = RunningPods(pods, nodes, usage[step - 11 : step])
                feeder.play_stretch(range(step - 11, step), earlier, rows, 300 * step - 300)
            feeder.play(step, RunningPods(pods, nodes, usage[step]), rows, 300 * step)
            (state.refresh if step % 12 == 11 else state.absorb)(300 * step)
    for table, columns in (
        ("workloads", "mean peak samples"),
        ("pods", "smoothed level"),
        ("nodes", "shares"),
    ):
        for column in columns.split():
            np.testing.assert_allclose(
                *(getattr(getattr(each, table), column) for each in states), 1e-4, 1e-5
            )


@pytest.mark.parametrize(("workloads", "replays"), [({"a": (2, 2, [0, 1])}, 6), (CROWDED, 10)])
def test_a_policy_is_not_replayed_where_it_cannot_differ_from_another(workloads, replays):
    source, done = RecordedSource(recording_of(workloads), 0.125), []
    entrants = [Entrant.named(name, PolicyOptions()) for name in ("recorded", "dilation", "dilation+moves")]
    found = compare(source, entrants, [0, 1], progress=lambda count, _: done.append(count))
    assert done[-1] == replays
    for entrant in entrants:
        assert play(source, Run(entrant, 1)).measures.items() <= found.runs[entrant.name][1].measures.items()


def test_a_large_pool_is_sized_to_the_node():
    source = RecordedSource(recording_of({"a": (4, 0.1, list(range(46)))}, steps=48))
    entrants = [Entrant.named(name, PolicyOptions()) for name in ("recorded", "kube-default")]
    assert compare(source, entrants, [0], sizing=True).nodes_needed.nodes["kube-default"] == 23


@pytest.mark.parametrize(
    ("request_size", "rules", "taints", "runs"),
    [
        (1, Constraints(node_selector=(Requirement("pool", "In", ("full",)),)), (), False),
        (1, Constraints(), (Taint("dedicated", "batch", "NoSchedule"),), False),
        (9.701, Constraints(), (), False),
        (9.7, Constraints(node_selector=(Requirement(HOSTNAME_LABEL, "In", ("n0",)),)), (), True),
    ],
)
def test_no_node_is_added_for_a_pod_that_it_would_not_take(monkeypatch, request_size, rules, taints, runs):
    pods, constraints = [(0.1, 0), (0.2, 0), (request_size, 1)], (Constraints(), Constraints(), rules)
    episode = episode_of(pods, constraints=constraints, autoscale=True, retry=True)
    nodes = (replace(episode.nodes[0], taints=taints),)
    episode = replace(episode, nodes=nodes, pods=replace(episode.pods, pinned=np.array([0, 0, -1])))
    added, set_node = [], ClusterState.set_node
    monkeypatch.setattr(
        ClusterState, "set_node", lambda *given, **more: added.append(given[1]) or set_node(*given, **more)
    )
    outcome = replay(episode, Entrant.named("kube-default", PolicyOptions()).policy)
    assert (added, outcome.node[2]) == ((["n0"], 0) if runs else ([], -1))
