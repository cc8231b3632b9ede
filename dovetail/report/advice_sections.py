"""This module puts the findings of advice into sections of words and tables, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dovetail.advice.findings import FIRST_EDITS, Findings
from dovetail.advice.patches import set_elsewhere
from dovetail.report.words import counted, duration_text, figure_text, listed, moment_text, share_text
from policies.sizing.container_rule import RequestAdvice
from policies.sizing.doubts import Hold
from policies.sizing.quantities import about, quantity
from sim.layout import CPU, MEMORY, Doubles
from sim.traces.recorded_workloads import Pair
from sim.traces.trace import STEPS_PER_HOUR

LISTED = 10
STARVATION: tuple[Hold, ...] = ("oom", "limit", "pressure")
RULES = {
    "first try": "This rule, before it took more care",
    "stock": "This rule, stock scheduler",
    "dovetail": "This rule, Dovetail with moves",
    "printed": "The advice above, made from all days",
    "vpa": "VPA's rule, stock scheduler",
    "krr": "KRR's rule, stock scheduler",
}
TAKEN = ("CPU", "memory", "room for pods")


@dataclass(frozen=True)
class AdviceSection:
    key: str
    title: str
    lead: str = ""
    titles: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    texts: tuple[int, ...] = (0,)
    """These columns hold words, and the others figures."""
    points: list[str] = field(default_factory=list)


def sections_of(findings: Findings) -> list[AdviceSection]:
    """Return those that have something to say, in the order in which to read them."""
    edits = [_raises(findings), _starved(findings), _cuts(findings), _held(findings), _elsewhere(findings)]
    if findings.counts:
        edits = [_pools(findings), _levers(findings), *edits, _rehearsal(findings), _obstacles(findings)]
    return [each for each in edits if each.rows or each.points]


def _cost_title(findings: Findings, title: str) -> list[str]:
    return (
        [f"monthly cost {title}".strip() + f", {findings.currency}" * bool(findings.currency)]
        if findings.prices
        else []
    )


def _cost(findings: Findings, nodes: dict[str, float]) -> list[str]:
    cost = findings.cost(nodes)
    return ["no price" if cost is None else f"{cost:,.0f}"] if findings.prices else []


def _pools(findings: Findings) -> AdviceSection:
    result, pools = findings.counts["advised"], list(findings.today)
    columns = findings.today, findings.nodes(result, spare=False), findings.nodes(result)
    rows = []
    for title, names in [*((pool, [pool]) for pool in pools), *[("all pools", pools)] * (len(pools) > 1)]:
        today, after, spare = ({name: column[name] for name in names} for column in columns)
        counts = (figure_text(sum(each.values())) for each in (today, after, spare))
        rows.append([title, *counts, *_cost(findings, today), *_cost(findings, spare)])
    varying = [
        f"The pool {name} needs up to {pool.most_nodes} nodes at once, and a spare one. Give it that many "
        f"unless it autoscales."
        for name, pool in result.pools.items()
        if pool.most_nodes > round(pool.nodes, 1)
    ]
    titles = [
        "pool",
        "nodes today",
        "nodes after",
        "with a spare",
        *_cost_title(findings, "today"),
        *_cost_title(findings, "with a spare"),
    ]
    unpriced = ["For costs, give the price of a node for an hour: --price POOL=0.19."] * (not findings.prices)
    too_low = [
        f"These counts are too low: {counted(result.long_waits, 'pod')} found no node. "
        f"The replay gives a pool at most twice its nodes, and no larger ones."
    ] * bool(result.long_waits)
    points = too_low + varying + unpriced
    return AdviceSection("nodes-by-pool", "Nodes by pool", "", titles, rows, points=points)


def _levers(findings: Findings) -> AdviceSection:
    steps = {"packed": "Remove the nodes that today's requests leave empty"}
    if len(findings.cuts) > FIRST_EDITS:
        steps["first"] = f"Apply {'the raises and ' * bool(findings.raises)}the first {FIRST_EDITS} cuts"
    steps["advised"] = "Apply all of the advice"
    if not findings.change_qos:
        steps["qos"] = "Let QoS classes change too (--change-qos)"
    before = findings.today
    rows = [["Today", figure_text(sum(before.values())), "", *_cost(findings, before)]]
    for name, title in steps.items():
        nodes = findings.nodes(findings.counts[name])
        freed = sum(before.values()) - sum(nodes.values())
        rows.append(
            [
                title,
                figure_text(sum(nodes.values())),
                figure_text(round(freed, 1) + 0),
                *_cost(findings, nodes),
            ]
        )
        before = nodes
    lead = (
        "Each step is credited only with what it adds to the one above. The counts include the spare nodes."
    )
    return AdviceSection(
        "levers",
        "What each step frees",
        lead,
        ["step", "nodes", "freed", *_cost_title(findings, "")],
        rows,
    )


def _change(resource: int, advice: RequestAdvice, after: float) -> tuple[str, str]:
    """Return the cells for the request and for the usage."""
    before = quantity(resource, advice.request) if advice.request else "none"
    change = before if after == advice.request else f"{before} → {quantity(resource, after)}"
    return change, "" if advice.used is None else about(resource, advice.used)


def _edit_rows(findings: Findings, number: int, requests: list[Pair] | None = None) -> Iterator[list[str]]:
    """Yield a row for each container that changes. The first names the workload."""
    advice = findings.advice[number]
    first = [advice.workload.title, figure_text(max(findings.past.pods.item(number), 0.1))]
    freed = f"{findings.frees(number, requests):.2f}"
    for container, own, after in zip(
        advice.workload.containers, advice.containers, requests or advice.requests, strict=True
    ):
        if after != container.requests:
            cells = [text for at in (CPU, MEMORY) for text in _change(at, own[at], after[at])]
            yield [*first, container.name or "all", *cells, freed]
            first, freed = ["", ""], ""


EDIT_TITLES = [
    "workload",
    "pods",
    "container",
    "CPU request",
    "CPU used",
    "memory request",
    "memory peak",
    "nodes freed",
]


def _more(count: int) -> list[str]:
    return [f"{count - LISTED:,} more are in --json and --csv."] * (count > LISTED)


def _raises(findings: Findings) -> AdviceSection:
    rows = [row for at in findings.raises[:LISTED] for row in _edit_rows(findings, at)]
    lead = (
        "These are under-requested: they use more than they ask for, and would suffer first on fuller nodes."
    )
    return AdviceSection(
        "raises", "Raise these first", lead, EDIT_TITLES, rows, (0, 2), _more(len(findings.raises))
    )


def _cuts(findings: Findings) -> AdviceSection:
    rows = [row for at in findings.cuts[:FIRST_EDITS] for row in _edit_rows(findings, at)]
    points = _more(len(findings.cuts))
    if findings.counts and len(findings.cuts) > FIRST_EDITS:
        packed, first = (sum(findings.nodes(findings.counts[name]).values()) for name in ("packed", "first"))
        freed = f"free {counted(packed - first, 'node')}" if packed > first else "free no whole node yet"
        points.insert(0, f"The first {FIRST_EDITS} {freed}{', after the raises' * bool(findings.raises)}.")
    if scaled := sum(bool(each.average_values) for each in findings.advice.values()):
        points.append(
            f"{counted(scaled, 'HorizontalPodAutoscaler')} must get a new target before the requests change, so as to "
            "scale at the same load. The patches include that."
        )
    lead = "CPU used is the 95th percentile, or a higher one where the rehearsal asked for care."
    return AdviceSection("cuts", "The largest savings", lead, EDIT_TITLES, rows, (0, 2), points)


def _starved(findings: Findings) -> AdviceSection:
    found = sorted(
        (
            STARVATION.index(each.doubt.hold),
            -findings.past.pods.item(at) * (each.used or 0),
            advice.workload.title,
            container.name,
            each.doubt.text,
        )
        for at, advice in findings.advice.items()
        for container, requests in zip(advice.workload.containers, advice.containers, strict=True)
        for each in requests
        if each.doubt and each.doubt.hold in STARVATION
    )
    points = [f"{title}{f' ({name})' * bool(name)}: {text}" for *_, title, name, text in found[: 2 * LISTED]]
    lead = "Their usage understates their need, so these requests are not cut. No limit is changed."
    return AdviceSection(
        "starved", "Held by a limit, or starved", lead, points=points + _more(len(found) - LISTED)
    )


def _held(findings: Findings) -> AdviceSection:
    worths = {at: findings.worth(at, findings.withheld(at)) - findings.worth(at) for at in findings.advice}
    held = sorted((at for at, worth in worths.items() if worth > 0), key=lambda at: -worths[at])
    rows = []
    for at in held[:LISTED]:
        advice = findings.advice[at]
        reasons = (
            each.doubt.text for own in advice.containers for each in own if each.doubt and each.withheld
        )
        more = findings.frees(at, findings.withheld(at)) - findings.frees(at)
        rows.append([advice.workload.title, f"{more:.2f}", next(reasons)])
    titles = ["workload", "would free nodes", "why it is not cut"]
    return AdviceSection(
        "held", "The largest savings that are held back", "", titles, rows, (0, 2), _more(len(held))
    )


def _elsewhere(findings: Findings) -> AdviceSection:
    places: dict[str, list[str]] = {}
    for advice in findings.advice.values() if findings.past.by_container else ():
        for container, after in zip(advice.workload.containers, advice.requests, strict=True):
            if after != container.requests and (place := set_elsewhere(advice.workload, container)):
                places.setdefault(f"Set the requests of {container.name} in {place}", []).append(
                    advice.workload.title
                )
    points = [f"{text}. That is for {listed(names, 3)}." for text, names in places.items()]
    lead = "No patch reaches these requests, but the counts of nodes include their changes."
    return AdviceSection(
        "elsewhere", "Requests that are set elsewhere", lead, points=points[:LISTED] + _more(len(points))
    )


def _harmed(findings: Findings, hours: Doubles) -> str:
    worst = np.argsort(-hours, kind="stable")[: np.count_nonzero(hours)].tolist()
    return listed([f"{findings.past.workloads[at].title} for {duration_text(hours[at])}" for at in worst])


def _rehearsal(findings: Findings) -> AdviceSection:
    past, rows, points = findings.past, [], []
    start, split, end = (moment_text(past.seconds_at(at)) for at in (0, past.split, past.end))
    for name, title in RULES.items():
        rule = findings.rehearsed[name]
        if name == "first try" and not findings.careful:
            continue
        figures = (
            sum(findings.nodes(rule.result, spare=False).values()),
            rule.result.total("hot_hours"),
            rule.result.total("out_of_memory_hours"),
        )
        harmed = (
            int(np.count_nonzero(each)) for each in (rule.result.starved_hours, rule.above_memory_hours)
        )
        rows.append([title, *map(figure_text, (*figures, *harmed))])
        if name not in ("vpa", "krr") and rule.result.starved_hours.any():
            points.append(
                f"{title}: neighbours took CPU from {_harmed(findings, rule.result.starved_hours)}."
            )
        if name in ("first try", "stock") and rule.above_memory_hours.any():
            points.append(
                f"{title}: memory stood above the request in {_harmed(findings, rule.above_memory_hours)}."
            )
        if rule.result.long_waits:
            points.append(
                f"{title}: {counted(rule.result.long_waits, 'pod')} had no node for over 15 minutes."
            )
    if findings.careful:
        names = listed([past.workloads[at].title for at in findings.careful])
        points.append(
            f"The advice is therefore more careful for {names}. That care was learnt from the tested days."
        )
    lead = (
        f"The advice above is made from all days, {start} to {end} UTC. To test the method, each rule saw only the "
        f"days before {split}, and the {duration_text((past.end - past.split) / STEPS_PER_HOUR)} from then on were "
        "replayed under its requests, on the fewest nodes and with no spare. VPA's and KRR's rules are "
        "re-implemented. They skip workloads under a HorizontalPodAutoscaler, and keep no QoS class."
    )
    titles = [
        "requests",
        "nodes",
        "hot node-hours",
        "node-hours out of memory",
        "workloads starved",
        "workloads above memory request",
    ]
    return AdviceSection("rehearsal", "The rehearsal", lead, titles, rows, points=points)


def _obstacles(findings: Findings) -> AdviceSection:
    past, advised, points = findings.past, findings.counts["advised"], []
    for name, pool in advised.pools.items():
        fullest, zones = int(np.argmax(pool.requested)), past.zones_of(name)
        if zones > 1 and pool.most_nodes <= zones:
            points.append(
                f"The pool {name} keeps a node in each of its {zones} zones, so smaller requests free no more there."
            )
        elif pool.nodes:
            shares = (
                f"{share_text(pool.requested[CPU])} of its CPU and {share_text(pool.requested[MEMORY])} of "
                f"its memory"
            )
            points.append(
                f"In the pool {name}, {TAKEN[fullest]} would set the number of nodes: {shares} would be requested."
            )
    needed, reached = (
        advised.total("nodes"),
        sum(pool.last_nodes for pool in findings.counts["autoscaler"].pools.values()),
    )
    if reached >= needed + 1:
        points.append(
            "Cluster Autoscaler removes only nodes of which under 50 % is requested, so by itself it would stop at "
            f"{counted(reached, 'node')}, not {figure_text(needed)}. Raise its --scale-down-utilization-threshold, or "
            "shrink the pools yourself."
        )
    if blocked := past.blocked_nodes:
        reasons = Counter(
            each.blocks_drain
            for at, each in enumerate(past.workloads)
            if each.blocks_drain and past.is_current[at]
        )
        points.append(
            f"{counted(len(blocked), 'node')} {'has' if len(blocked) == 1 else 'have'} a pod that Cluster "
            f"Autoscaler will not evict."
        )
        for reason, _ in reasons.most_common(3):
            names = [
                each.title
                for at, each in enumerate(past.workloads)
                if each.blocks_drain == reason and past.is_current[at]
            ]
            points.append(f"A drain is blocked where {reason}: {listed(names, 3)}.")
    return AdviceSection("obstacles", "What would stop the saving", points=points)
