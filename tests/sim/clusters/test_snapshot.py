from pathlib import Path

import gymnasium
import numpy as np
import pytest

from policies.heuristics import Packer, play
from sim.clusters import MetricCluster
from sim.clusters.snapshot import Snapshot, read_snapshot
from sim.envs import DilationWrapper
from sim.errors import UserError
from sim.layout import GIB
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod
from tests.tensor_files import copy_with_header

VERSION_1 = Path(__file__).with_name("snapshot-v1.safetensors")


def live_state():
    """Two nodes of different sizes, either side of a freed row, and a pod that wakes in the afternoons."""
    state = ClusterState(0.0)
    small, _, large = (
        state.set_node(n, (c, c * 4 * GIB)) for n, c in (("small", 4), ("gone", 2), ("large", 16))
    )
    state.remove_node("gone")
    pod = state.place(Pod("1", "shop/Deployment/web", (1.0, GIB)), small, 0.0)
    for hour in range(1, 49):
        now, usage = hour * 3600.0, [3.0 if hour % 24 > 12 else 0.5, GIB]
        state.record_pods(np.array([pod]), np.array([usage]), now)
        state.record_nodes(np.array([small, large]), np.array([usage, [1.0, GIB]]), now)
        state.refresh(now)
    return state


@pytest.fixture
def saved(tmp_path):
    state, path = live_state(), tmp_path / "snapshot.safetensors"
    path.write_bytes(Snapshot.of(state).to_bytes())
    return state, path


def test_a_snapshot_loads_as_a_metric_cluster(saved):
    state, path = saved
    cluster = MetricCluster.from_snapshot(path, seed=0)
    assert type(cluster) is MetricCluster
    assert np.array_equal(cluster.machines.usage, state.nodes.shares[state.nodes.rows()])
    assert np.ptp(cluster.machines.usage[0, 0]) > 0.5


def test_a_placement_adds_what_it_adds_in_the_live_state(saved):
    state, path = saved
    cluster = MetricCluster.from_snapshot(path, seed=0)
    assert cluster.schedule(0, 0)
    state.place(Pod("2", "shop/Deployment/web", (1.0, GIB)), 0, state.now)
    life = cluster.jobs.lengths[0]
    assert cluster.machines.usage[0, :, :life] == pytest.approx(state.nodes.shares[0, :, :life], abs=1e-3)


def test_the_live_week_repeats(saved):
    cluster = MetricCluster.from_snapshot(saved[1])
    week = cluster.machines.usage.copy()
    for _ in range(200):
        cluster.advance()
    assert np.array_equal(cluster.machines.usage, np.roll(week, -200, axis=-1))


def test_an_episode_plays_on_a_snapshot(saved):
    env = DilationWrapper(gymnasium.make("dovetail/Metric-v0", snapshot=saved[1], jobs=10))
    observation, _ = env.reset(seed=0)
    assert observation["scale"][0, :2].tolist() == [[4, 4], [1, 1]]
    assert play(env, Packer(), 0).total_reward == 10


def test_version_1_still_opens():
    snapshot = read_snapshot(VERSION_1)
    assert (snapshot.nodes, snapshot.workloads) == (("small", "large"), ("shop/Deployment/web",))
    assert snapshot.shares[:, 0, 0].tolist() == [0.125, 0.0625]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": "2"}, "version 2"),
        ({"format": "other"}, "not a dovetail-snapshot"),
        ({"nodes": '["one"]'}, "damaged"),
        ({"nodes": "{"}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, header, message):
    copy_with_header(VERSION_1, tmp_path / "other", header)
    with pytest.raises(UserError, match=message):
        read_snapshot(tmp_path / "other")


def test_missing_cut_and_empty_snapshots_are_explained(tmp_path):
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:-9])
    (tmp_path / "empty").write_bytes(Snapshot.of(ClusterState(0.0)).to_bytes())
    for name, message in (("missing", "cannot be read"), ("cut", "cannot be read"), ("empty", "no nodes")):
        with pytest.raises(UserError, match=message):
            MetricCluster.from_snapshot(tmp_path / name)
