"""Whatever a source does wrong, the node never reads as idle, and in time is judged by its requests."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from extender.local import objects
from extender.remote import RemoteError
from sim.clock import ManualClock
from sim.layout import CPU, GIB
from tests.extender.calling import metric, question, request, scores
from tests.extender.offline import NOW
from tests.extender.scripted_server import ScriptedServer
from tests.extender.sources.kubelet_pages import kubelet_page

CORES = {"quiet": 2.0, "hot": 15.0, "faulty": 13.0}
FAULTS = ["500", "empty", "NaN", "cut off", "no CPU", "counter fell", "old timestamp", "zero", "far future"]


class Cluster:
    """The node `faulty` comes last in each reply, so that the others survive a fault in its part."""

    def __init__(self):
        self.clock, self.fault, self.since = ManualClock(NOW), None, None

    def reading(self, node):
        """Its CPU (None if absent) and its time."""
        fault = self.fault if node == "faulty" else None
        cores = {"NaN": float("nan"), "no CPU": None, "counter fell": -1.0, "zero": 0.0}
        times = {"old timestamp": self.since, "far future": self.clock() + 10**6}
        # A repeated or impossible time must not pass for a new sample, however idle it claims to be.
        return cores.get(fault, 0.5 if fault in times else CORES[node]), times.get(fault, self.clock())

    def listed(self):
        return [node for node in CORES if (node, self.fault) != ("faulty", "empty")]

    def whole(self, document):
        text = json.dumps(document)
        return {"500": (500, "boom"), "cut off": (200, text[:-25])}.get(self.fault, (200, text))

    def api(self, path, _):
        items = []
        for node in self.listed() if path.endswith("/nodes") else ():
            cores, at = self.reading(node)
            usage = {"memory": "8Gi"} | ({} if cores is None else {"cpu": str(cores).replace("nan", "NaN")})
            stamp = datetime.fromtimestamp(at, UTC).isoformat()
            items.append({"metadata": {"name": node}, "timestamp": stamp, "usage": usage})
        return self.whole({"items": items})

    def prometheus(self, _, query):
        result = []
        for node in self.listed() if "node_" in query["query"] else ():
            cores, at = self.reading(node)
            value = at if "timestamp(" in query["query"] else cores if "cpu" in query["query"] else 8 * GIB
            if value is not None:
                result.append({"metric": {"node": node}, "value": [self.clock(), str(value)]})
        return self.whole({"status": "success", "data": {"resultType": "vector", "result": result}})

    def kubelet(self, path, _):
        node = path.split("/")[4]
        fault, (cores, at) = self.fault if node == "faulty" else None, self.reading(node)
        page = kubelet_page(at, (cores or 0.0, 8 * GIB))
        if fault == "no CPU":
            page = "".join(line for line in page.splitlines(keepends=True) if "cpu" not in line)
        if fault == "cut off":
            page = page[: page.index("node_memory") - 3]
        return {"500": (500, "boom"), "empty": (200, "")}.get(fault, (200, page))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("source", ["api", "kubelet", "prometheus"])
def test_a_failing_source_never_makes_a_node_look_idle(source, fault, tmp_path):
    cluster = Cluster()
    running = objects.pod("running", 8, 8 * GIB, node_name="faulty")
    with ScriptedServer(map(objects.node, CORES), [running], getattr(cluster, source)) as server:
        prometheus = {"url": server.url, "backfill": {"enabled": False}}
        overrides = {"metrics": {"source": source, "prometheus": prometheus}, "filter": {"enabled": True}}
        with server.extender(tmp_path, cluster.clock, overrides=overrides) as extender:
            nodes = extender.service.state.nodes
            row = nodes.row_of["faulty"]
            cluster.clock.seconds += 200
            extender.poll()
            assert not nodes.stale[row]

            cluster.fault, cluster.since = fault, cluster.clock()
            for age in (100, 200, 300, 400):
                cluster.clock.seconds += 100
                with suppress(RemoteError):
                    extender.poll()
                assert nodes.usage[row, CPU] == pytest.approx(13)
                assert nodes.shares[row, CPU].min() >= 0.5
                assert metric(extender, "sample_age_seconds", stat="max") == age
                assert nodes.stale[row] == (age > 300)

            pod = objects.pod("new", 0.5)
            points = scores(extender, pod, CORES)
            if nodes.stale[nodes.row_of["quiet"]]:
                assert points == {}
            else:
                assert points.get("faulty", 0) < points["quiet"]
            passed = json.loads(request(extender.webhook_url, "POST", "/filter", question(pod, CORES))[1])
            assert "faulty" in passed["NodeNames"]

            cluster.fault = None
            for _ in range(2):
                cluster.clock.seconds += 30
                extender.poll()
            assert metric(extender, "nodes", state="stale") == 0


def test_a_source_that_hangs_is_given_up_on_and_the_extender_still_becomes_ready(tmp_path):
    def hang(*_):
        server.closing.wait()
        return 500, ""

    server = ScriptedServer([objects.node("n0")], answer=hang)
    with server, server.extender(tmp_path, overrides={"metrics": {"timeoutSeconds": 0.1}}) as extender:
        assert request(extender.admin_url, "GET", "/readyz")[0] == 200
        assert metric(extender, "source_polls_total", result="error") == 1
        assert metric(extender, "nodes", state="stale") == 1
