"""A comparison as rows of text, for the terminal and the report alike."""

from collections.abc import Callable
from dataclasses import dataclass

from policies.comparison.results import Comparison
from policies.comparison.sizing import PENDING_MARGIN


@dataclass(frozen=True)
class Column:
    title: str
    meaning: str
    cell: Callable[[str], str]


def columns_of(comparison: Comparison) -> list[Column]:
    """The columns that matter for this kind of scenario, the headline first."""

    def percent(title: str, measure: str, meaning: str) -> Column:
        return Column(title, meaning, lambda name: _percent(comparison.mean(name, measure)))

    def amount(title: str, measure: str, meaning: str, digits: int = 0) -> Column:
        return Column(title, meaning, lambda name: f"{comparison.mean(name, measure):,.{digits}f}")

    def ratio(measure: str) -> Column:
        def cell(name: str) -> str:
            return "" if name == comparison.baseline else str(comparison.ratio(name, measure) or "-")

        meaning = "The column before it as a ratio to the first policy's, with a paired 95 % interval."
        return Column(f"ratio to {comparison.baseline}", meaning, cell)

    unserved = percent(
        "unserved CPU", "unserved_cpu", "Demand above a node's capacity, as a share of all demand."
    )
    hot = percent("hot nodes", "hot_node_share", "The share of node time above 90 % CPU.")
    memory = percent("memory overflow", "memory_overflow", "Memory wanted above a node's, as a share of all.")
    pending = [
        percent("pending pods", "pending_share", "Pods that found no node on arrival."),
        percent(
            "pending CPU",
            "pending_cpu",
            "What pods without a node would have used, as a share of all demand.",
        ),
    ]
    scenario, sizing = comparison.scenario, _sizing(comparison)
    if scenario["kind"] == "batch":
        return [
            amount("energy kWh", "energy_kwh", "Modelled, until the last task ends.", 3),
            ratio("energy_kwh"),
            amount("peak W", "peak_watts", "The cluster's highest modelled power."),
            amount("makespan s", "makespan_seconds", "Until the last task ends."),
            amount("mean wait s", "mean_wait_seconds", "From a task's arrival until it runs."),
            amount("switches", "switches", "Changes of policy.", 1),
        ]
    if scenario["kind"] == "recorded":
        title = f"unserved CPU at {scenario['growth'] - 1:+.0%} load"
        grown = percent(title, "unserved_cpu_grown", "Unserved CPU had every pod used that much more.")
        return [hot, ratio("hot_node_share"), *sizing, grown, unserved, memory, pending[1]]
    if scenario["autoscale"]:
        hours = amount("node-hours", "node_hours", "What the autoscaler kept running.")
        evictions = amount("evictions", "evictions", "Pods moved off drained nodes.")
        return [hours, ratio("node_hours"), unserved, evictions, hot, memory, pending[1]]
    return [unserved, ratio("unserved_cpu"), *sizing, hot, memory, *pending]


def remarks_on(comparison: Comparison) -> list[str]:
    """What to bear in mind when reading the table."""
    remarks = []
    if needed := comparison.nodes_needed:
        remarks.append(
            f"Nodes needed: the fewest that hold the same pods with at most {_percent(needed.unserved_cpu)} of "
            f"CPU unserved and {_percent(needed.pending_cpu)} pending."
        )
    limit = comparison.mean(comparison.baseline, "pending_cpu") + PENDING_MARGIN
    refusing = [name for name in comparison.runs if comparison.mean(name, "pending_cpu") > limit]
    if refusing and comparison.scenario["kind"] != "batch":
        remarks.append(
            f"{', '.join(refusing)} ran less of the work than {comparison.baseline} did (see pending CPU), "
            "which by itself lowers unserved CPU."
        )
    return remarks


def _sizing(comparison: Comparison) -> list[Column]:
    needed = comparison.nodes_needed
    if needed is None:
        return []
    return [Column("nodes needed", "For the same unserved CPU, and no more pending demand.", needed.text)]


def _percent(share: float) -> str:
    return f"{100 * share:.{3 if 0 < share < 0.001 else 2}f} %"
