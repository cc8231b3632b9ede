"""A made-up cluster of any size, and a stand-in API server that lists it, churns it and reports its usage.

A real API server with 150,000 pods needs a larger machine than the extender under test does. The objects
have the fields and the size of real ones, and travel over TLS.
"""

import asyncio
import json
import ssl
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import uvloop
from aiohttp import web

from extender.history.file import save_history
from sim.layout import GIB, TICKS
from sim.state.cluster_state import ClusterState
from sim.state.history import hour_of

CORES, MEMORY_GIB = 32, 128
PODS_REPLACED_PER_SECOND = 100
STAMP = "2000-01-01T00:00:00Z"


@dataclass
class Fleet:
    """30 pods a node and 15 a workload. Workloads have daily cycles, and nodes are 20 to 90 % busy."""

    nodes: int
    pods_per_node: int = 30

    def __post_init__(self):
        self.pods = self.pods_per_node * self.nodes
        self.workloads = 2 * self.nodes
        random = np.random.default_rng(0)
        self.cores = random.lognormal(-1.2, 0.8, self.workloads) * 30 / self.pods_per_node
        self.phase = random.uniform(0, 2 * np.pi, self.workloads)
        self.remainder = random.uniform(0.5, 6, self.nodes)
        self.first_workloads = random.integers(0, self.workloads, self.pods)

    def node_name(self, node):
        return f"ip-10-{node // 250}-{node % 250}-17.eu-west-1.compute.internal"

    def workload_of(self, pod):
        return int(self.first_workloads[pod % self.pods])

    def pod_name(self, pod):
        return f"service-{self.workload_of(pod)}-5d8f7c9b6-{pod:07d}"

    def node_cores(self):
        homes = np.arange(self.pods) % self.nodes
        return self.remainder + np.bincount(homes, self.cores[self.first_workloads], self.nodes)

    def save_week(self, state_dir, namespace=None):
        now = time.time()
        state = ClusterState(now)
        first = hour_of(now) - TICKS + 1
        angle = 2 * np.pi * np.arange(first, first + TICKS) / 24
        names = [f"{namespace or f'team-{w % 100}'}/Deployment/service-{w}" for w in range(self.workloads)]
        cycles = self.cores[:, None] * (1 + 0.6 * np.sin(angle + self.phase[:, None]))
        flat = np.repeat(self.remainder[:, None], TICKS, axis=1)
        nodes = map(self.node_name, range(self.nodes))
        for history, keys, cpu in ((state.workloads, names, cycles), (state.remainders, nodes, flat)):
            mean = np.stack([cpu, np.full_like(cpu, GIB)], axis=1).astype(np.float32)
            history.backfill(np.array([history.add(key) for key in keys]), first, mean, 1.2 * mean)
        save_history(state_dir, state)

    def pod(self, pod, version=1, bound=True):
        workload = self.workload_of(pod)
        node = self.node_name(pod % self.nodes) if bound else ""
        fields = (self.pod_name(pod), workload % 100, pod, version, workload, 1 + workload % 9, node)
        return (_POD if bound else _PENDING_POD) % fields

    def node(self, node, version=1):
        return _NODE % (self.node_name(node), node, version, self.node_name(node), node % 3)

    def pod_usage(self, pod):
        workload = self.workload_of(pod)
        return _POD_USAGE % (
            self.pod_name(pod),
            workload % 100,
            self.cores[workload] * 1e9 + pod,
            2**20 + pod,
        )


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


def _container(name, cpu):
    return {
        "name": name,
        "image": f"registry.example.com/team/{name}:1.24.3",
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{index}", "value": "a value of middling length"} for index in range(6)],
        "resources": {"limits": {"memory": "2Gi"}, "requests": {"cpu": cpu, "memory": "1Gi"}},
        "volumeMounts": [{"name": "token", "readOnly": True, "mountPath": "/var/run/secrets/serviceaccount"}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
    }


def _container_status(name):
    return {
        "name": name,
        "state": {"running": {"startedAt": STAMP}},
        "ready": True,
        "imageID": f"registry.example.com/team/{name}@sha256:{'0' * 64}",
        "containerID": f"containerd://{'0' * 64}",
        "allocatedResources": {"cpu": "50m", "memory": "1Gi"},
        "resources": {"limits": {"memory": "2Gi"}, "requests": {"cpu": "50m", "memory": "1Gi"}},
    }


_MANAGED = [{"manager": "kubelet", "fieldsV1": {f"f:field{index}": {".": {}} for index in range(90)}}]
_CONDITIONS = [
    {"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": STAMP}
    for kind in ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
]
_POD = _compact(
    {
        "metadata": {
            "name": "%s",
            "namespace": "team-%d",
            "uid": "00000000-0000-4000-8000-%012d",
            "resourceVersion": "%d",
            "creationTimestamp": STAMP,
            "labels": {"app": "service", "pod-template-hash": "5d8f7c9b6"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": "service-%d-5d8f7c9b6", "controller": True}],
            "managedFields": _MANAGED,
        },
        "spec": {
            "containers": [_container("main", "%d00m"), _container("proxy", "50m")],
            "nodeName": "%s",
            "schedulerName": "dovetail",
        },
        "status": {
            "phase": "Running",
            "conditions": _CONDITIONS,
            "startTime": STAMP,
            "containerStatuses": [_container_status("main"), _container_status("proxy")],
        },
    }
)
_PENDING_POD = (
    _POD.partition(',"status":{"phase"')[0] + ',"status":{"phase":"Pending","qosClass":"Burstable"}}'
)
_NODE = _compact(
    {
        "metadata": {
            "name": "%s",
            "uid": "node-%d",
            "resourceVersion": "%d",
            "labels": {"kubernetes.io/hostname": "%s", "topology.kubernetes.io/zone": "zone-%d"}
            | {f"example.com/label-{index}": "value" for index in range(15)},
            "managedFields": _MANAGED,
        },
        "status": {
            "allocatable": {"cpu": str(CORES), "memory": f"{MEMORY_GIB}Gi", "pods": "110"},
            "conditions": _CONDITIONS,
            "images": [{"names": [f"registry.example.com/image@sha256:{'0' * 64}"], "sizeBytes": 1}] * 30,
        },
    }
)
_WINDOW = {"timestamp": STAMP, "window": "15.012s"}
_NODE_USAGE = _compact(
    {"metadata": {"name": "%s"}, **_WINDOW, "usage": {"cpu": "%dn", "memory": "32505856Ki"}}
)
_POD_USAGE = _compact(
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


class StandIn:
    def __init__(self, fleet):
        self.fleet, self.oldest, self.version = fleet, 0, 1
        cores = fleet.node_cores()
        self.usage = {
            "nodes": [
                (_NODE_USAGE % (fleet.node_name(n), cores[n] * 1e9)).encode() for n in range(fleet.nodes)
            ],
            "pods": [fleet.pod_usage(pod).encode() for pod in range(fleet.pods)],
        }

    async def objects(self, request):
        fleet, pods = self.fleet, request.match_info["resource"] == "pods"
        if "watch" in request.query:
            return await self.watch(request, self.replace_a_pod if pods else self.heartbeat)
        first, total = int(request.query.get("continue", 0)), fleet.pods if pods else fleet.nodes
        end = min(first + int(request.query["limit"]), total)
        items = ",".join(map(fleet.pod if pods else fleet.node, range(first, end)))
        meta = _compact({"resourceVersion": "1", "continue": str(end) if end < total else ""})
        return web.Response(text=f'{{"metadata":{meta},"items":[{items}]}}')

    async def watch(self, request, events):
        response = web.StreamResponse()
        await response.prepare(request)
        started = time.monotonic()
        for step in range(int(request.query["timeoutSeconds"]) * PODS_REPLACED_PER_SECOND):
            await asyncio.sleep(started + step / PODS_REPLACED_PER_SECOND - time.monotonic())
            self.version += 1
            for kind, item in events(step):
                await response.write(f'{{"type":"{kind}","object":{item}}}\n'.encode())
        return response

    def replace_a_pod(self, _):
        fleet, old, new = self.fleet, self.oldest, self.oldest + self.fleet.pods
        self.oldest += 1
        self.usage["pods"][old % fleet.pods] = fleet.pod_usage(new).encode()
        yield "DELETED", fleet.pod(old, self.version)
        yield "ADDED", fleet.pod(new, self.version, bound=False)
        yield from [("MODIFIED", fleet.pod(new, self.version))] * 3

    def heartbeat(self, step):
        """Each node reports its status every five minutes."""
        if step % (300 * PODS_REPLACED_PER_SECOND // self.fleet.nodes) == 0:
            yield "MODIFIED", self.fleet.node(self.version % self.fleet.nodes, self.version)

    async def metrics(self, request):
        items = self.usage[request.match_info["resource"]]
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ").encode()
        response = web.StreamResponse()
        await response.prepare(request)
        for first in range(0, len(items), 200):
            piece = b",".join(items[first : first + 200]).replace(STAMP.encode(), now)
            await response.write((b"," if first else b'{"metadata":{},"items":[') + piece)
        await response.write(b"]}")
        return response


def main(nodes, port, certificate, key):
    stand_in, application = StandIn(Fleet(int(nodes))), web.Application()
    application.router.add_get("/api/v1/{resource}", stand_in.objects)
    application.router.add_get("/apis/metrics.k8s.io/v1beta1/{resource}", stand_in.metrics)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(Path(certificate), Path(key))
    web.run_app(application, host="127.0.0.1", port=int(port), ssl_context=tls, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main(*sys.argv[1:])
