"""A replay and a live extender are given the same cluster, step by step, and must see and say the same."""

from dataclasses import replace

import numpy as np

from extender.history.file import save_history
from extender.local import Usage, objects
from policies.registry import load_policy
from sim.clock import ManualClock
from sim.layout import GIB
from sim.policy import Policy
from sim.replay.engine import Replay
from sim.replay.feeder import feeder_of
from sim.replay.scenario import Scenario, draw_episode
from sim.state.cluster_state import ClusterState
from sim.traces.generator import generate_trace
from tests.extender.calling import scores

# More than a beam of windows holds, so that the descent has to choose.
SCENARIO = Scenario(nodes=72, node_cores=8, node_memory_gib=32, mixed_sizes=True, load=0.45, days=1)
STEPS = 14
"""Of five minutes: into the next hour."""
COMPARED_EVERY = 5


class Twin(Policy):
    """Whenever the replay calls its policy, the API server is brought to the same point."""

    name = "twin"

    def __init__(self, plane, start, episode, state_dir):
        self.plane, self.episode, self.policy = plane, episode, load_policy("dilation")
        self.clock, self.extender = ManualClock(), None
        self.start = lambda: start(self.clock, state_dir=state_dir)
        self.live, self.asked, self.compared = {}, 0, []

    def observe(self, state):
        self.follow(state)
        self.clock.seconds = state.now
        self.plane.metrics.report(
            {name: Usage(*state.nodes.usage[row].tolist()) for name, row in state.nodes.row_of.items()},
            {f"pod-{uid}": Usage(*state.pods.usage[row].tolist()) for uid, row in state.pods.row_of.items()},
            state.now,
        )
        if self.extender:
            self.extender.poll()
        else:
            self.extender = self.start()
        self.assert_the_same_tensor(state)

    def advise(self, state, pod, candidates):
        advice = self.policy.advise(state, pod, candidates)
        self.asked += 1
        if self.asked % COMPARED_EVERY == 0:
            self.follow(state)
            self.assert_the_same_tensor(state)
            names = [state.nodes.keys[row] for row in candidates]
            expected = {name: points for name, points in zip(names, advice.points, strict=True) if points}
            question = self.pod_object(pod.uid)
            assert scores(self.extender, question, names) == expected
            self.extender.call(lambda: self.extender.service.mirror.drop_pod(f"default/pod-{pod.uid}"))
            self.compared.append(advice)
        return advice

    def follow(self, state):
        for uid in self.live.keys() - state.pods.row_of.keys():
            self.plane.client.delete(self.live.pop(uid))
        new = {
            uid: self.pod_object(uid, state.nodes.keys[state.pods.node[row]])
            for uid, row in state.pods.row_of.items()
            if uid not in self.live
        }
        self.live.update(zip(new, self.plane.client.create_all(new.values()), strict=True))
        if self.extender:
            self.extender.catch_up()

    def pod_object(self, uid, node=None):
        pod = self.episode.pod(int(uid))
        owner = objects.replica_set(pod.workload.rpartition("/")[2])
        owner["metadata"]["uid"] = owner["metadata"]["name"]
        return objects.pod(f"pod-{uid}", *pod.requests, node_name=node, owner=owner)

    def assert_the_same_tensor(self, state):
        def cells(state):
            return state.nodes.cells(np.array([state.nodes.row_of[node.name] for node in self.episode.nodes]))

        for live, replayed in zip(self.extender.inspect(cells), cells(state), strict=True):
            np.testing.assert_allclose(live, replayed, atol=1e-5)


def test_the_same_cluster_yields_the_same_tensor_and_the_same_scores(plane, start, tmp_path):
    episode = draw_episode(generate_trace(days=9), SCENARIO, seed=0)
    # Every node has some load of its own, and no two the same: ties could fall either way.
    system = np.linspace([1, GIB / 2], [3.5, GIB], SCENARIO.nodes, dtype=np.float32)
    episode = replace(
        episode,
        pods=episode.pods.select(np.arange(0, len(episode.pods), 8)),
        workloads=tuple(f"default/Deployment/w{index}" for index in range(len(episode.workloads))),
        background=np.broadcast_to(system, (episode.steps, *system.shape)),
    )
    plane.client.create_all(objects.node(n.name, *n.allocatable, max_pods=n.max_pods) for n in episode.nodes)
    past = ClusterState(episode.seconds_at(episode.first_step))
    feeder_of(past, episode)
    save_history(tmp_path, past)

    twin = Twin(plane, start, episode, tmp_path)
    run = Replay(episode, twin)
    for _ in range(STEPS):
        run.advance()

    steered = [advice for advice in twin.compared if advice.points.any()]
    assert len(steered) >= 15
    assert any(zoom.costs is not None for advice in steered for zoom in advice.descent.zooms)
