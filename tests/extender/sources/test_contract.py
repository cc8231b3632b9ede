"""Every source gives the same state for the same usage. The API server and Prometheus are real."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

from extender.local import Usage, objects
from extender.local.certificates import Authority
from extender.remote import RemoteError
from sim.clock import ManualClock
from sim.layout import GIB
from tests.extender.calling import admin, metric
from tests.extender.prometheus_server import PrometheusServer, cadvisor, node_exporter
from tests.extender.scripted_server import ScriptedServer
from tests.extender.sources.kubelet_pages import kubelet_page

NOW = float(int(time.time()))
AGE_SECONDS = 20
NODE = (6.0, 20 * GIB)
PODS = {"web": (1.5, 2 * GIB), "resting": (0.0, GIB), "long-gone": (1.0, GIB)}


@contextmanager
def metrics_api(plane, clock):
    plane.metrics.report(
        {"n0": Usage(*NODE)}, {name: Usage(*used) for name, used in PODS.items()}, NOW - AGE_SECONDS
    )
    yield {"source": "api"}, {}


@contextmanager
def kubelet(plane, clock):
    """Directly, because the API server does not proxy to loopback. test_faults.py takes the other route."""

    def answer(path, _):
        assert path == "/metrics/resource"
        return 200, kubelet_page(clock() - AGE_SECONDS, NODE, PODS)

    with ScriptedServer(answer=answer, key_pair=plane.authority.issue("kubelet")) as server:
        yield {"source": "kubelet", "kubelet": {"route": "direct"}}, kubelet_at(server.port)


def kubelet_at(port):
    return {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }


@contextmanager
def prometheus(plane, clock):
    times = [NOW - AGE_SECONDS - 15 * back for back in range(40, -1, -1)]
    with PrometheusServer() as server:
        server.load(node_exporter({"instance": "n0"}, times, *([used] * len(times) for used in NODE)))
        for name, usage in PODS.items():
            server.load(
                cadvisor({"node": "n0"}, "default", name, times, *([used] * len(times) for used in usage))
            )
        yield {"source": "prometheus", "prometheus": {"url": server.url, "backfill": {"enabled": False}}}, {}


@pytest.mark.parametrize("source", [metrics_api, kubelet, prometheus])
def test_a_source_reports_usage_with_its_own_time_and_nothing_for_what_it_lacks(plane, start, source):
    clock = ManualClock(NOW - 15)
    with source(plane, clock) as (metrics, status):
        node = objects.node("n0")
        node["status"] |= status
        plane.client.create(node)
        uids = {
            name: plane.client.create(objects.pod(name, node_name="n0"))["metadata"]["uid"]
            for name in ("web", "resting", "just-started")
        }
        extender = start(clock, {"metrics": metrics})
        clock.seconds = NOW
        extender.poll()

    state = extender.service.state
    row, rows = state.nodes.row_of["n0"], {name: state.pods.row_of[uid] for name, uid in uids.items()}
    assert tuple(state.nodes.usage[row]) == pytest.approx(NODE, rel=1e-3)
    assert state.nodes.sampled_at[row] == NOW - AGE_SECONDS
    for name in ("web", "resting"):
        assert tuple(state.pods.usage[rows[name]]) == pytest.approx(PODS[name], rel=1e-3)
    assert state.pods.sampled_at[rows["just-started"]] == float("-inf")
    assert metric(extender, "source_unmatched_series", kind="pod") == 1
    assert metric(extender, "sample_age_seconds", stat="max") == AGE_SECONDS


def test_a_kubelet_with_an_unknown_certificate_is_read_only_when_that_is_allowed(plane, start, tmp_path):
    stranger, clock = Authority(tmp_path), ManualClock(NOW)

    def answer(*_):
        return 200, kubelet_page(clock(), NODE)

    with ScriptedServer(answer=answer, key_pair=stranger.issue("kubelet")) as server:
        node = objects.node("n0")
        node["status"] |= kubelet_at(server.port)
        plane.client.create(node)

        def reading(**kubelet):
            extender = start(
                clock, {"metrics": {"source": "kubelet", "kubelet": {"route": "direct", **kubelet}}}
            )
            clock.seconds += 15
            extender.poll()
            return admin(extender, "/api/status")["staleNodes"] == 0

        with pytest.raises(RemoteError, match="certificate verify failed"):
            reading()
        assert reading(caFile=str(stranger.certificate))
        assert reading(insecureSkipVerify=True)


@pytest.mark.parametrize("source", [metrics_api, kubelet, prometheus])
@pytest.mark.parametrize(
    "reserved", [(0, 0), (1, 4 * GIB), (5.5, 19 * GIB)], ids=["none", "some", "more than is used"]
)
def test_the_present_tick_is_the_sample_without_what_is_set_aside_plus_young_pods(
    plane, start, source, reserved
):
    clock = ManualClock(NOW - 600)
    with source(plane, clock) as (metrics, status):
        node = objects.node("n0")
        capacity = {"cpu": str(16 + reserved[0]), "memory": str(64 * GIB + reserved[1])}
        node["status"] |= status | {"capacity": capacity}
        plane.client.create(node)
        for name in ("web", "resting", "unmeasured"):
            plane.client.create(objects.pod(name, node_name="n0"))
        extender = start(clock, {"metrics": metrics})
        clock.seconds = NOW - 10  # within a scrape interval of the last sample, beyond which rate() sags
        young = plane.client.create(objects.pod("young", 2, 8 * GIB, node_name="n0"))["metadata"]["uid"]
        extender.catch_up()
        extender.poll()

    state = extender.service.state
    in_use = np.maximum(np.subtract(NODE, reserved), np.add(PODS["web"], PODS["resting"]))
    added = state.profile(state.pods.placed[state.pods.row_of[young]])[:, 0]
    assert added.all()
    assert state.nodes.shares[0, :, 0] * [16, 64 * GIB] == pytest.approx(in_use + added, rel=1e-3)
