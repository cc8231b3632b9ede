import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from extender.local import (
    ApiError,
    ControlPlane,
    ExtenderStanza,
    MetricsServer,
    SchedulerProcess,
    Usage,
    free_port,
    objects,
    program,
)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """Under proxies and a KUBECONFIG that lead nowhere."""
    for name in ("etcd", "kube-apiserver", "kubectl"):
        program(name)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "ALL_PROXY"):
            patch.setenv(name, f"http://127.0.0.1:{free_port()}")
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("user") / "absent"))
        with ControlPlane() as cluster:
            yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.client.clear()


@pytest.fixture
def favouring_full():
    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps([{"Host": "full", "Score": 10}]).encode())

    with HTTPServer(("127.0.0.1", 0), Extender) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield ExtenderStanza(f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_three_schedulers_at_once_each_follow_their_own_settings(cluster, favouring_full):
    client = cluster.client
    client.create_all(objects.node(name) for name in ("empty", "full"))
    client.create(objects.pod("resident", 8, 2**35, node_name="full"))
    with (
        SchedulerProcess(cluster, "stock", verbosity=10) as stock,
        SchedulerProcess(cluster, "packing", scoring="MostAllocated"),
        SchedulerProcess(cluster, "extended", favouring_full),
    ):
        names = ["stock", "packing", "extended"]
        client.create_all(objects.pod(name, scheduler=name) for name in names)
        assert client.wait_bound(names) == {"stock": "empty", "packing": "full", "extended": "full"}
        assert "Plugin scored node" in stock.log()
        assert "scheduler_schedule_attempts_total" in stock.metrics()

        client.create(objects.pod("huge", 100, scheduler="stock"))
        with pytest.raises(TimeoutError, match=r"1 of 1 pods have no node .* huge has"):
            client.wait_bound(["huge"], timeout_seconds=0.5)


def test_kubectl_top_shows_the_usage_that_was_set(cluster):
    cluster.client.create(objects.node("busy"))
    with MetricsServer(cluster) as server:
        server.report(
            {"busy": Usage(4, 2**34)}, {"shop/web": Usage(0.25, 2**20, timestamp=60)}, timestamp=120
        )
        assert cluster.kubectl("top", "node", "busy", "--no-headers").split()[:4] == [
            "busy",
            "4000m",
            "25%",
            "16384Mi",
        ]
        (node,) = cluster.client.get("/apis/metrics.k8s.io/v1beta1/nodes")["items"]
        (pod,) = cluster.client.get("/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods")["items"]
        assert (node["timestamp"], pod["timestamp"]) == ("1970-01-01T00:02:00Z", "1970-01-01T00:01:00Z")
        assert cluster.client.get("/apis/metrics.k8s.io/v1beta1/namespaces/other/pods")["items"] == []
        server.status = 503
        with pytest.raises(ApiError, match="503"):
            cluster.client.get("/apis/metrics.k8s.io/v1beta1/nodes")


def test_another_user_has_no_rights(cluster):
    with pytest.raises(RuntimeError, match="forbidden"):
        cluster.kubectl("get", "pods", f"--kubeconfig={cluster.kubeconfig_for('visitor')}")


def test_objects_outlive_the_api_server(cluster):
    created = cluster.client.create(objects.replica_set("web"))
    cluster.stop_apiserver()
    with pytest.raises(ConnectionRefusedError):
        cluster.client.read(created)
    cluster.start_apiserver()
    assert cluster.client.read(created)["metadata"]["uid"] == created["metadata"]["uid"]
