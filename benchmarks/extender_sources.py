"""Stand-ins for the three metric sources, which report a fleet's usage. `put` tells of a pod's successor."""

import re
import time
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import compress

from aiohttp import web

from benchmarks.extender_cluster import STAMP, compact
from extender.config.schema import PrometheusConfig
from extender.sources.prometheus.owners import naming_query
from extender.sources.prometheus.queries import usage_queries

NODE_KIB = 32_505_856
_WINDOW = {"timestamp": STAMP, "window": "15.012s"}
_NODE_USAGE = compact(
    {"metadata": {"name": "%s"}, **_WINDOW, "usage": {"cpu": "%dn", "memory": f"{NODE_KIB}Ki"}}
)
_POD_USAGE = compact(
    {
        "metadata": {
            "name": "%s",
            "namespace": "team-%d",
            "creationTimestamp": STAMP,
            "labels": {"app": "a"},
        },
        **_WINDOW,
        "containers": [
            {"name": "main", "usage": {"cpu": "%dn", "memory": "%dKi"}},
            {"name": "proxy", "usage": {"cpu": "1203345n", "memory": "20480Ki"}},
        ],
    }
)


async def _stream(request, head, items, tail, old, new):
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(head)
    for first in range(0, len(items), 200):
        await response.write(b"," * bool(first) + b",".join(items[first : first + 200]).replace(old, new))
    await response.write(tail)
    return response


class MetricsApi:
    def __init__(self, fleet):
        self.fleet, self.routes = fleet, [web.get("/apis/metrics.k8s.io/v1beta1/{resource}", self.usage)]
        nodes = [
            _NODE_USAGE % (fleet.node_name(n), cores * 1e9) for n, cores in enumerate(fleet.node_cores())
        ]
        self.items = {"nodes": [item.encode() for item in nodes], "pods": [b""] * fleet.pods}

    @staticmethod
    def configuration(url, ca_file):
        return {"source": "api"}

    def put(self, pod):
        fleet, workload = self.fleet, self.fleet.workload_of(pod)
        fields = fleet.pod_name(pod), workload % 100, fleet.cores[workload] * 1e9 + pod, 2**20 + pod
        self.items["pods"][pod % fleet.pods] = (_POD_USAGE % fields).encode()

    async def usage(self, request):
        items, now = self.items[request.match_info["resource"]], f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        return await _stream(request, b'{"metadata":{},"items":[', items, b"]}", STAMP.encode(), now.encode())


class Kubelets:
    """As the API server's proxy serves them."""

    def __init__(self, fleet):
        self.fleet, self.routes = fleet, [web.get("/api/v1/nodes/{node}/proxy/metrics/resource", self.page)]
        self.started, self.node_cores = time.time(), fleet.node_cores().tolist()
        self.number_of = {fleet.node_name(node): node for node in range(fleet.nodes)}
        self.pods = [None] * fleet.pods

    @staticmethod
    def configuration(url, ca_file):
        return {"source": "kubelet"}

    def put(self, pod):
        fleet, workload = self.fleet, self.fleet.workload_of(pod)
        where = f'namespace="team-{workload % 100}",pod="{fleet.pod_name(pod)}"'
        containers = [f'{{container="{name}",{where}}}' for name in ("main", "proxy")]
        lines = [f"container_start_time_seconds{labels} 1.7e+09\n" for labels in containers]
        for scope, labels in (*(("container", labels) for labels in containers), ("pod", f"{{{where}}}")):
            lines += [f"{scope}_cpu_usage_seconds_total{labels} USED NOW\n"]
            lines += [f"{scope}_memory_working_set_bytes{labels} 5.36870912e+08 NOW\n"]
        self.pods[pod % fleet.pods] = "".join(lines), float(fleet.cores[workload]) / 2

    async def page(self, request):
        node, now = self.number_of[request.match_info["node"]], time.time()
        age, pods = now - self.started, self.pods[node :: self.fleet.nodes]
        lines = [text.replace("USED", f"{cores * age:.6f}") for text, cores in pods]
        lines += [f"node_cpu_usage_seconds_total {self.node_cores[node] * age:.6f} NOW\n"]
        lines += [f"node_memory_working_set_bytes {NODE_KIB * 1024} NOW\nresource_scrape_error 0\n"]
        return web.Response(text="".join(lines).replace("NOW", f"{now * 1000:.0f}"))


class Prometheus:
    """It evaluates nothing: it knows the default queries by their text, and their answers lie ready."""

    GROUP = re.compile(r',?pod([=!])~"\.\*\[(\w+)]"')

    def __init__(self, fleet):
        self.fleet, self.routes = fleet, [web.get("/api/v1/{route:query|query_range}", self.answer)]
        self.named = {text: query for query, text in asdict(usage_queries(PrometheusConfig())).items()}
        self.series = {
            query: [b""] * getattr(fleet, "pods" if "pod" in query else "nodes")
            for query in self.named.values()
        }
        # No pod has a label that names its workload.
        self.named[naming_query(())], self.series["naming"] = "naming", []
        self.endings = [""] * fleet.pods
        for node, cores in enumerate(fleet.node_cores()):
            for query, value in (("node_cpu", cores), ("node_memory", NODE_KIB * 1024), ("node_time", "NOW")):
                self._keep(query, node, {"node": fleet.node_name(node)}, value)

    @staticmethod
    def configuration(url, ca_file):
        return {"source": "prometheus", "prometheus": {"url": url, "caFile": ca_file}}

    def put(self, pod):
        fleet, workload = self.fleet, self.fleet.workload_of(pod)
        name = {"namespace": f"team-{workload % 100}", "pod": fleet.pod_name(pod)}
        self.endings[pod % fleet.pods] = name["pod"][-1]
        placed = name | {"instance": "10.0.0.1:10250", "node": fleet.node_name(pod % fleet.nodes)}
        owned = name | {"owner_kind": "ReplicaSet", "owner_name": f"service-{workload}-5d8f7c9b6"}
        for query, labels, value in (
            ("pod_cpu", placed, fleet.cores[workload]),
            ("pod_memory", placed, 2**30),
            ("pod_time", name, "NOW"),
            ("pod_owner", owned, 1),
        ):
            self._keep(query, pod % fleet.pods, labels, value)

    def _keep(self, query, place, labels, value):
        self.series[query][place] = f'{{"metric":{compact(labels)},"value":[NOW,"{value}"]}}'.encode()

    async def answer(self, request):
        form, head = request.query, b'{"status":"success","data":{"result":['
        series = self.series[self.named[self.GROUP.sub("", form["query"])]]
        if group := self.GROUP.search(form["query"]):
            endings, within = group[2], group[1] == "="
            series = list(compress(series, [(ending in endings) == within for ending in self.endings]))
        if "time" in form:
            return await _stream(request, head, series, b"]}}", b"NOW", form["time"].encode())
        times = range(int(form["start"]), int(form["end"]) + 1, int(form["step"]))
        return await _stream(request, head, _Ranges(series, times), b"]}}", b"NOW", b"")


class _Ranges:
    """Instant series as steady ones over some times, made only as they are sent."""

    def __init__(self, series, times):
        self.series, self.times = series, times

    def __len__(self):
        return len(self.series)

    def __getitem__(self, part):
        split = (item[:-2].split(b'"value":[NOW,') for item in self.series[part])
        return [
            b'%b"values":[%b]}' % (labels, b",".join(b"[%d,%b]" % (at, value) for at in self.times))
            for labels, value in split
        ]


SOURCES = {"api": MetricsApi, "kubelet": Kubelets, "prometheus": Prometheus}
