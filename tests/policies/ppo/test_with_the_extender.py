"""From the trace environment to a running extender, and from its state back to the simulator."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from dovetail.commands.ppo import ppo
from extender.embedded import EmbeddedExtender
from extender.local import ControlPlane, MetricsServer, Usage, objects
from extender.options import ServeOptions
from policies.dilation.risk import POINTS_PER_UNIT, RISK_UNIT
from policies.dilation.weights import load_weights
from policies.heuristics import PolicyScheduler, RandomScheduler, play
from policies.ppo.placing import LOGITS_PER_POINT, PlacingActor
from policies.ppo.task import EnvTask
from policies.registry import load_policy
from sim.clusters import MetricCluster
from sim.layout import GIB
from tests.extender.calling import request, scores
from tests.policies.ppo.test_agent_file import VERSION_1
from tests.sim.clusters.examples import small_trace


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("ppo") / "weights.safetensors"
    ppo(path, "trace", machines=2, jobs=60, load=8.0, updates=1, episodes=0)
    return path


@pytest.fixture(scope="module")
def extender(trained):
    with ControlPlane() as plane, MetricsServer(plane) as metrics:
        for node in ("busy", "quiet"):
            plane.client.create(objects.node(node))
            plane.client.create(objects.pod(f"on-{node}", 2, 8 * GIB, node_name=node))
        metrics.report(
            {"busy": Usage(14, 8 * GIB), "quiet": Usage(2, 8 * GIB)},
            {"on-busy": Usage(13, 7 * GIB), "on-quiet": Usage(1, 7 * GIB)},
        )
        ports = {"listen": "127.0.0.1:0", "admin_listen": "127.0.0.1:0"}
        options = ServeOptions(
            kubeconfig=plane.kubeconfig,
            overrides={"policy": str(trained)},
            poll_automatically=False,
            **ports,
        )
        with EmbeddedExtender(options, timeout_seconds=60) as running:
            yield running


def test_the_shipped_policy_acts_in_the_trace_environment_flat_and_by_zooming():
    task = EnvTask("trace", machines=5, jobs=200, load=0.6, kernel=(2, 2), trace=small_trace())
    flat, dilated = task.flat(), task.dilated()
    ours = [play(env, PolicyScheduler(load_policy("dilation")), 0) for env in (flat, dilated)]
    assert np.array_equal(flat.cluster.jobs.hosts, dilated.cluster.jobs.hosts)
    assert ours[0].finished
    assert ours[0].total_reward > 0.85 * play(flat, RandomScheduler(0), 0).total_reward


def test_the_actor_gives_each_node_the_cost_that_serving_gives_it():
    network = load_weights().network
    actor, env = PlacingActor(network), EnvTask("trace", 8, 200, None, (2, 3), small_trace()).dilated()
    scheduler = RandomScheduler(0)
    observation, info = env.reset(seed=0)
    while len(env.cluster.queue) > 150 or env.dilator.path != (0,):
        observation, *_, info = env.step(scheduler.act(env))
    state, pod = env.cluster.state, env.cluster.pod(env.job)
    rows = np.arange(6)
    costs = network(state.nodes.cells(rows), state.job(pod).as_shares(state.nodes.per_unit[rows]))
    logits = actor(torch.from_numpy(actor.describe([observation], info["action_mask"][None])))
    served = -LOGITS_PER_POINT * POINTS_PER_UNIT * np.arcsinh(costs / RISK_UNIT)
    assert logits.detach().numpy() == pytest.approx(served, abs=0.01)
    assert np.ptp(served) > 0.1


def test_training_moves_the_weights_and_says_where_they_came_from(trained):
    weights = load_weights(trained)
    assert np.abs(np.log(weights.network.overload / load_weights().network.overload)).max() > 0.01
    assert weights.provenance["training_data"] == "synthetic"


def test_the_extender_serves_them(extender):
    points = scores(extender, objects.pod("new", cpu_cores=1), ["busy", "quiet"])
    assert points["quiet"] > points.get("busy", 0)


def test_serve_refuses_weights_of_another_layout():
    command = [sys.executable, "-m", "dovetail", "serve", "--check", "--policy", VERSION_1]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "the layout metric" in result.stderr


def test_a_snapshot_of_the_live_extender_loads_as_a_metric_cluster(extender, tmp_path):
    extender.catch_up()
    status, body = request(extender.admin_url, "GET", "/snapshot")
    live = extender.inspect(lambda state: state.nodes.shares[state.nodes.rows()])
    assert status == 200
    (tmp_path / "snapshot.safetensors").write_bytes(body)
    cluster = MetricCluster.from_snapshot(tmp_path / "snapshot.safetensors")
    assert np.array_equal(cluster.machines.usage, live)
    assert cluster.machines.usage[:, 0, 0].max() == pytest.approx(14 / 16)
    assert cluster.schedule(0, 0)
