"""The latency benchmark's largest cluster with the other metric sources, a backfill and the filter."""

import argparse

from benchmarks.extender_cluster import Fleet
from benchmarks.extender_latency import check_health, measure, serving
from extender.config.schema import Config
from extender.local import wait_until
from extender.local.processes import scratch_folder

CANDIDATES = 500
# The source, whether a week of history is saved, and the verb.
CASES = {
    "prometheus": ("prometheus", True, "prioritize"),
    "backfill": ("prometheus", False, "prioritize"),
    "kubelet": ("kubelet", True, "prioritize"),
    "filter": ("api", True, "filter"),
}


def run(case, nodes, seconds):
    (source, saved, verb), fleet, config = CASES[case], Fleet(nodes), Config()
    with scratch_folder() as folder:
        if saved:
            fleet.save_week(folder)
        with serving(folder, fleet, config.policy, source, config.metrics.interval_seconds) as served:
            wait_until(lambda: served.metric("dovetail_nodes", state="fresh") == nodes, "samples", 120)
            print(f"| {case} | ", end="")
            measure(served.port, fleet, min(CANDIDATES, nodes), seconds, verb, end=" ")
            print(f"{served.ready_seconds:.0f} | {served.peak_mib():.0f} |", flush=True)
            check_health(served, fleet, coverage=0.98 if saved else 0, verb=verb)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; default: all")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=60, help="per case")
    arguments = parser.parse_args()
    print("| case | p50 ms | p99 ms | max ms | requests | hosts in a reply | ready in s | peak MiB |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    for case in arguments.cases or CASES:
        run(case, arguments.nodes, arguments.seconds)


if __name__ == "__main__":
    main()
