"""Prints the tables of docs/results.md: `python -m benchmarks.results TRACES [TABLE ...]`, or all."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import results_parts, results_settled, results_training
from benchmarks.tables import GOOGLE, SEPTEMBER, best_of, header, percent, play, row
from policies.comparison.results import Comparison
from policies.comparison.runs import Entrant
from policies.options import PolicyOptions
from sim.replay.scenario import Scenario

PEERS = ("koordinator", "crane", "trimaran-tlp", "trimaran-lvrb")
TUNED = tuple(f"{name}-tuned" for name in PEERS)
STANDARD = Scenario()
SITUATIONS = {
    "Google 2011 at 80 % load": (GOOGLE, Scenario(load=0.8), 20),
    "`p90` requests": (SEPTEMBER, Scenario(requests="p90"), 30),
    "`recorded` requests": (SEPTEMBER, Scenario(requests="recorded"), 30),
    "no history": (SEPTEMBER, Scenario(history_days=0), 30),
    "memory tight (memory overflow)": (SEPTEMBER, Scenario(load=0.25, memory_load=0.6), 30),
    "memory tight on Google 2011 (memory overflow)": (GOOGLE, Scenario(load=0.4, memory_load=0.85), 20),
    "mixed node sizes": (SEPTEMBER, Scenario(mixed_sizes=True), 30),
    "uneven replicas": (SEPTEMBER, Scenario(uneven_replicas=True), 30),
    "8 nodes": (SEPTEMBER, Scenario(nodes=8), 30),
}
LARGE = {"1,000 nodes": (SEPTEMBER, Scenario(nodes=1000, days=1.5), 4)}
REQUESTED = (0.45, 0.57, 0.7, 0.85, 1.0, 1.2, 1.5)
PACK_SEEDS = 10


def main_table(traces: Path) -> None:
    peers = [name for pair in zip(PEERS, TUNED, strict=True) for name in pair]
    names = ["kube-default", "kube-most-allocated", "random", "koordinator-scoring", *peers]
    found = play(
        traces / SEPTEMBER, STANDARD, 30, [*names, "greedy", "dilation", "dilation+filter", "oracle"]
    )
    columns = {
        "unserved_cpu": 2,
        "hot_node_share": 2,
        "memory_overflow": 4,
        "pending_share": 2,
        "pending_cpu": 1,
    }
    header("policy", *(f"{measure}, %" for measure in columns), "`dilation` / it")
    for name in found.runs:
        shares = (percent(found.mean(name, measure), digits) for measure, digits in columns.items())
        row(f"`{name}`", *shares, found.ratio("dilation", "unserved_cpu", name))


def situations_table(traces: Path, situations: dict[str, tuple[str, Scenario, int]]) -> None:
    header(
        "situation",
        "seeds",
        "`kube-default`",
        "`koordinator`",
        "best peer",
        "",
        "`dilation`",
        "`dilation` / best peer",
    )
    for title, (trace, scenario, seeds) in situations.items():
        found = play(traces / trace, scenario, seeds, ["kube-default", "koordinator", *TUNED, "dilation"])
        measure = "memory_overflow" if scenario.memory_load else "unserved_cpu"
        best = best_of(found, ("koordinator", *TUNED), measure)
        stock, filtering, peer, ours = (
            f"{percent(found.mean(name, measure), 3)} ({percent(found.mean(name, 'pending_cpu'), 1)})"
            for name in ("kube-default", "koordinator", best, "dilation")
        )
        row(title, seeds, stock, filtering, f"`{best}`", peer, ours, found.ratio("dilation", measure, best))


def filter_table(traces: Path) -> None:
    """Where memory is tight, which is what the filter is recommended for."""
    header("situation", "`dilation`", "`dilation+filter`", "with / without")
    for title, (trace, scenario, seeds) in SITUATIONS.items():
        if scenario.memory_load:
            found = play(traces / trace, scenario, seeds, ["dilation", "dilation+filter"])
            cells = (percent(found.mean(name, "memory_overflow"), 3) for name in found.runs)
            row(title, *cells, found.ratio("dilation+filter", "memory_overflow"))


def pack_table(traces: Path) -> None:
    pack = Entrant("pack", Entrant.named("dilation", PolicyOptions(objective="pack")).policy)
    entrants = ["kube-default", "kube-most-allocated", "trimaran-tlp", "dilation", pack]
    scaled = [
        play(traces / SEPTEMBER, replace(STANDARD, autoscale=True, requested=share), PACK_SEEDS, entrants)
        for share in REQUESTED
    ]
    header("requested", *(f"`{name}`" for name in scaled[0].runs))
    for share, found in zip(REQUESTED, scaled, strict=True):
        cells = (
            f"{found.mean(name, 'node_hours'):,.0f} / {percent(found.mean(name, 'unserved_cpu'))} / "
            f"{found.mean(name, 'evictions'):,.0f}"
            for name in found.runs
        )
        row(f"{share:.0%}", *cells)
    header("unserved CPU, %", *(f"`{name}`" for name in scaled[0].runs), "`pack` / best request-based")
    for limit in (0.0025, 0.005, 0.01, 0.02):
        hours = {name: node_hours_for(scaled, name, limit) for name in scaled[0].runs}
        reached = {name: needed for name, needed in hours.items() if needed is not None}
        stock = [reached[name] for name in ("kube-default", "kube-most-allocated") if name in reached]
        ratio = f"{reached['pack'] / min(stock):.2f}" if stock and "pack" in reached else ""
        cells = (f"{reached[name]:,.0f}" if name in reached else "out of range" for name in hours)
        row(percent(limit), *cells, ratio)


def node_hours_for(scaled: Sequence[Comparison], name: str, limit: float) -> float | None:
    """At the least scaling of requests that keeps mean unserved CPU to `limit`, interpolated."""
    unserved = np.log([found.mean(name, "unserved_cpu") for found in scaled])
    within = np.flatnonzero(unserved <= np.log(limit))
    if not len(within) or within[0] == 0:
        return None
    above, below = within[0] - 1, within[0]
    part = (np.log(limit) - unserved[above]) / (unserved[below] - unserved[above])
    return (1 - part) * scaled[above].mean(name, "node_hours") + part * scaled[below].mean(name, "node_hours")


TABLES = {
    **results_settled.TABLES,
    "main": main_table,
    "robustness": lambda traces: situations_table(traces, SITUATIONS),
    **results_training.TABLES,
    **results_parts.TABLES,
    "filter": filter_table,
    "large": lambda traces: situations_table(traces, LARGE),
    "pack": pack_table,
}

if __name__ == "__main__":
    for table in sys.argv[2:] or TABLES:
        TABLES[table](Path(sys.argv[1]))
