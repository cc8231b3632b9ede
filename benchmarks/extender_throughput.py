"""Pods a second of the real kube-scheduler on 1,000 loaded nodes: stock, with an idle extender, with ours."""

import argparse
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPSConnection
from itertools import accumulate
from math import comb
from statistics import mean, median
from urllib.parse import urlsplit

from benchmarks.extender_cluster import CORES, MEMORY_GIB, Fleet
from benchmarks.extender_process import Caller, Served, idle_extender
from extender.config.schema import Config
from extender.local import (
    ControlPlane,
    ExtenderStanza,
    MetricsServer,
    SchedulerProcess,
    Usage,
    objects,
    wait_until,
)
from sim.kube.choice import nodes_to_find
from sim.layout import GIB

PODS = "/api/v1/namespaces/default/pods"
CPU = "process_cpu_seconds_total"
TARGETS = {"idle": 0.80, "stock": 0.60}


def pod(fleet, number, **details):
    owner = objects.replica_set(f"service-{fleet.workload_of(number)}")
    owner["metadata"]["uid"] = owner["metadata"]["name"]
    return objects.pod(fleet.pod_name(number), 0.5, GIB, owner=owner, **details)


def load(cluster, metrics, fleet):
    names = [fleet.node_name(node) for node in range(fleet.nodes)]
    cluster.client.create_all(
        objects.node(name, CORES, MEMORY_GIB * GIB, zone=f"zone-{index % 3}")
        for index, name in enumerate(names)
    )
    cluster.client.create_all(pod(fleet, n, node_name=names[n % fleet.nodes]) for n in range(fleet.pods))
    metrics.report(
        {name: Usage(cores, 32 * GIB) for name, cores in zip(names, fleet.node_cores(), strict=True)},
        {fleet.pod_name(n): Usage(fleet.cores[fleet.workload_of(n)], GIB) for n in range(fleet.pods)},
    )


def as_many_hosts_as_ours(served, fleet):
    names = [fleet.node_name(node) for node in range(fleet.nodes)] * 2
    caller, sizes = Caller(served.port), []
    for first in range(0, fleet.nodes, 10):
        body = {"Pod": pod(fleet, 10**8 + first), "NodeNames": names[first:][: nodes_to_find(fleet.nodes)]}
        sizes.append(len(json.loads(caller.ask("prioritize", json.dumps(body).encode())[0])))
    return names[: round(mean(sizes))]


def pods_a_second(cluster, count, url):
    """From the first to the last binding of pods that were queued before the scheduler started."""

    def binding_times(reply):
        return [time.perf_counter() for _ in range(count) if reply.readline()]

    version = cluster.client.get(f"{PODS}?limit=1")["metadata"]["resourceVersion"]
    watch = HTTPSConnection(urlsplit(cluster.url).netloc, context=cluster.tls, timeout=300)
    watch.request("GET", f"{PODS}?watch=1&fieldSelector=spec.nodeName!=&resourceVersion={version}")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(binding_times, watch.getresponse())
        with SchedulerProcess(cluster, "dovetail", ExtenderStanza(url) if url else None):
            times = reading.result()
    watch.close()
    assert len(times) == count, "the watch ended early"
    return (count - 1) / (times[-1] - times[0])


@contextmanager
def suspended(process):
    """So that our watch takes no CPU from the others' rounds."""
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


def compare(cluster, served, fleet, idle_url, rounds, count):
    urls = {"stock": None, "idle": idle_url, "ours": f"http://127.0.0.1:{served.port}"}
    rates, next_pod = {name: [] for name in urls}, fleet.pods
    for turn in range(rounds):
        for name in (list(urls) * 2)[turn % 3 :][:3]:
            numbers, next_pod = range(next_pod, next_pod + count), next_pod + count
            details = {"scheduler": "dovetail", "labels": {"round": "yes"}}
            cluster.client.create_all(pod(fleet, number, **details) for number in numbers)
            wait_until(lambda: served.metric("dovetail_pods", state="pending") == count, "our watch")
            if name == "ours":
                before, cpu_seconds = served.metric("dovetail_decisions_total"), served.metric(CPU)
                rates[name].append(pods_a_second(cluster, count, urls[name]))
                assert served.metric("dovetail_decisions_total") - before == count, served.process.log()
                cpu_ms = 1000 * (served.metric(CPU) - cpu_seconds) / count
            else:
                with suspended(served.process):
                    rates[name].append(pods_a_second(cluster, count, urls[name]))
            cluster.client.request("DELETE", f"{PODS}?labelSelector=round", {"gracePeriodSeconds": 0})
        cells = [str(turn + 1), *(f"{rate[-1]:.0f}" for rate in rates.values()), f"{cpu_ms:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return rates


def interval_of_median(values):
    """At least 95 % sure, by the sign test. Under six values there is none, and this is their range."""
    count, ordered = len(values), sorted(values)
    tails = accumulate(comb(count, below) / 2**count for below in range(count))
    left_out = max(sum(tail <= 0.025 for tail in tails) - 1, 0)
    return ordered[left_out], ordered[-1 - left_out]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default=Config().policy)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--pods", type=int, default=1000, help="per round and scheduler")
    arguments = parser.parse_args()
    fleet = Fleet(1000, pods_per_node=10)
    with ControlPlane() as cluster, MetricsServer(cluster) as metrics:
        load(cluster, metrics, fleet)
        fleet.save_week(cluster.folder, "default")
        with Served(cluster.folder, cluster.kubeconfig, {"policy": arguments.policy}) as served:
            hosts = as_many_hosts_as_ours(served, fleet)
            print(f"Replies hold {len(hosts)} hosts. Pods a second:\n")
            print("| round | stock | idle extender | ours | our CPU ms a pod |\n|---|---:|---:|---:|---:|")
            with idle_extender(cluster.folder, hosts) as port:
                rates = compare(
                    cluster, served, fleet, f"http://127.0.0.1:{port}", arguments.rounds, arguments.pods
                )
    print("| median | " + " | ".join(f"{median(rate):.0f}" for rate in rates.values()) + " | |\n")
    missed = False
    for name, least in TARGETS.items():
        ratios = [ours / other for ours, other in zip(rates["ours"], rates[name], strict=True)]
        missed |= median(ratios) < least
        low, high = interval_of_median(ratios)
        print(
            f"{'met   ' if median(ratios) >= least else 'MISSED'} ours / {name}: {median(ratios):.2f} "
            f"(95 % interval {low:.2f} to {high:.2f}), at least {least}"
        )
    sys.exit(missed)


if __name__ == "__main__":
    main()
