"""The latency benchmark's largest cluster with the other metric sources, a backfill and the filter."""

import argparse
import sys
import time

from benchmarks.extender_cluster import Fleet
from benchmarks.extender_latency import check_health, measure, serving
from extender.config.schema import Config
from extender.local import wait_until
from extender.local.processes import scratch_folder

CANDIDATES = 500
# The source, the verb, and the settings of the backfill where no week of history is saved.
CASES = {
    "prometheus": ("prometheus", "prioritize", None),
    "kubelet": ("kubelet", "prioritize", None),
    "filter": ("api", "filter", None),
    "backfill": ("prometheus", "prioritize", {"pauseSeconds": 0}),
}
QUICK_CASES = [case for case, (_, _, backfill) in CASES.items() if not backfill]


def run(case, nodes, seconds):
    (source, verb, backfill), fleet, config = CASES[case], Fleet(nodes), Config()
    with scratch_folder() as folder:
        if not backfill:
            fleet.save_week(folder)
        with serving(
            folder, fleet, config.policy, source, config.metrics.interval_seconds, backfill
        ) as served:

            def week_is_known():
                if backfill and "backfill will try again" in (log := served.process.log()):
                    sys.exit(log[-3000:])
                return not backfill or served.metric("dovetail_history_coverage_ratio", kind="nodes") == 1

            wait_until(lambda: served.metric("dovetail_nodes", state="fresh") == nodes, "samples", 120)
            print(f"| {case} | ", end="")
            started = time.monotonic()
            measure(served.port, fleet, min(CANDIDATES, nodes), seconds, verb, " ", week_is_known)
            lasted = time.monotonic() - started
            print(f"{lasted:.0f} | {served.ready_seconds:.0f} | {served.peak_mib():.0f} |", flush=True)
            check_health(served, fleet, verb)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; default: all but backfill"
    )
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=60, help="per case; the backfill runs to its end")
    arguments = parser.parse_args()
    print(
        "| case | p50 ms | p99 ms | max ms | requests | hosts in a reply | seconds | ready in s | peak MiB |"
    )
    print("|---|---:|---:|---:|---:|---:|---:|---:|---:|")
    for case in arguments.cases or QUICK_CASES:
        run(case, arguments.nodes, arguments.seconds)


if __name__ == "__main__":
    main()
