"""CPU time a pod of this extender, as a ratio to that of another, with both asked by one real kube-scheduler.

The other is this one without each compiled module in turn, or with `--against` another installation.
Both get every request and every watch event at the same moment, so the machine's swings cancel.
"""

import argparse
import json
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.extender_cluster import Fleet
from benchmarks.extender_process import Caller, Served
from benchmarks.extender_throughput import PODS, load, pod
from extender.local import ControlPlane, ExtenderStanza, MetricsServer, SchedulerProcess, wait_until
from extender.local.processes import scratch_folder
from extender.placement.journal import KEPT_DECISIONS
from sim.kube.choice import nodes_to_find

COMPILED_MODULES = (
    "policies.dilation._loops",
    "extender.cluster._loops",
    "extender.placement._loops",
    "sim.kube._loops",
    "sim.state._loops",
)
UNBOUND = f"{PODS}?fieldSelector=spec.nodeName=&limit=1"
# The last bindings have reached both watches by then.
SETTLING_SECONDS = 0.5
OURS = (sys.executable, "-m", "dovetail")
# A poll of 10,000 pods would fall into one extender's round and not into the other's.
CONFIG = {
    "metrics": {"intervalSeconds": 3000, "staleAfterSeconds": 6000},
    "webhook": {"assumeSeconds": 2},
    "history": {"saveEverySeconds": 3000},
}


@dataclass
class AskingAll(SchedulerProcess):
    urls: tuple[str, ...] = ()

    def configuration(self):
        stanzas = [ExtenderStanza(url).as_configuration() for url in self.urls]
        return super().configuration() | {"extenders": stanzas}


def without(module):
    """The command line, in a process that cannot import the module."""
    return (
        sys.executable,
        "-c",
        f"import sys; sys.modules[{module!r}] = None; import dovetail.cli as c; c.main()",
    )


def cpu_ms(served):
    """From the scheduler's own statistics, which count in nanoseconds and not in ticks."""
    threads = Path(f"/proc/{served.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e6


def warm_up(served, fleet):
    """Fill its journal. Memory costs time when it is first touched, which an extender soon has behind it."""
    caller, names = Caller(served.port), [fleet.node_name(node) for node in range(nodes_to_find(fleet.nodes))]
    for number in range(KEPT_DECISIONS):
        caller.ask("prioritize", json.dumps({"Pod": pod(fleet, 10**8 + number), "NodeNames": names}).encode())


def play_round(cluster, fleet, extenders, numbers):
    """Each extender's CPU milliseconds a pod."""

    def all_have(state, count):
        wait_until(
            lambda: all(each.metric("dovetail_pods", state=state) == count for each in extenders), state
        )

    details = {"scheduler": "dovetail", "labels": {"round": "yes"}}
    cluster.client.create_all(pod(fleet, number, **details) for number in numbers)
    all_have("pending", len(numbers))
    all_have("assumed", 0)
    before = [cpu_ms(each) for each in extenders]
    urls = [f"http://127.0.0.1:{each.port}" for each in extenders]
    with AskingAll(cluster, "dovetail", urls=urls):
        # Asking the extenders how far they are would cost them more than a pod does.
        cluster.client.wait_bound(map(fleet.pod_name, numbers[-1:]), timeout_seconds=300)
        wait_until(lambda: not cluster.client.get(UNBOUND)["items"], "the bindings", 300)
        time.sleep(SETTLING_SECONDS)
        spent = [(cpu_ms(each) - start) / len(numbers) for each, start in zip(extenders, before, strict=True)]
    for each in extenders:
        assert each.metric("dovetail_pods", state="bound") == fleet.pods + len(numbers)
    cluster.client.request("DELETE", f"{PODS}?labelSelector=round", {"gracePeriodSeconds": 0})
    return spent


def cpu_of(cluster, fleet, commands, count):
    """CPU a pod of each command line, over two rounds from one start of both."""
    with ExitStack() as stack:
        extenders = []
        for dovetail in commands:
            folder = stack.enter_context(scratch_folder())
            fleet.save_week(folder, "default")
            extenders.append(stack.enter_context(Served(folder, cluster.kubeconfig, CONFIG, dovetail)))
        for each in extenders:
            warm_up(each, fleet)
        numbers = range(fleet.pods, fleet.pods + count)
        forward, backward = (play_round(cluster, fleet, extenders[::way], numbers) for way in (1, -1))
    return np.mean([forward, backward[::-1]], axis=0)


def compare(others, starts, count):
    """For each of `others`, command lines by title, yield the title, our ms a pod by start, and its."""
    fleet = Fleet(1000, pods_per_node=10)
    with ControlPlane() as cluster, MetricsServer(cluster) as metrics:
        load(cluster, metrics, fleet)
        for title, command in others.items():
            # Being first, to start or to be asked, costs a little; so they take turns at both.
            ways = [(-1) ** start for start in range(starts)]
            spent = [cpu_of(cluster, fleet, [OURS, command][::way], count)[::way] for way in ways]
            yield title, *np.transpose(spent)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--against", metavar="DOVETAIL", help="the `dovetail` command of another installation"
    )
    parser.add_argument("--starts", type=int, default=4, help="an even number")
    parser.add_argument("--pods", type=int, default=1000, help="per round")
    arguments = parser.parse_args()
    twins = {f"without `{module}`": without(module) for module in COMPILED_MODULES}
    others = {arguments.against: [arguments.against]} if arguments.against else twins
    print("| the other | our ms a pod | its ms a pod | its / ours | lowest and highest |")
    print("|---|---:|---:|---:|---:|")
    for title, own, its in compare(others, arguments.starts, arguments.pods):
        figures = f"{own.mean():.2f} | {its.mean():.2f} | {its.sum() / own.sum():.2f}"
        print(f"| {title} | {figures} | {min(its / own):.2f} to {max(its / own):.2f} |", flush=True)


if __name__ == "__main__":
    main()
