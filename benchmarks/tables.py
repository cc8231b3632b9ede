"""What the tables of docs/results.md share: playing a comparison, and printing Markdown."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from benchmarks.tune_peers import refused_beyond_stock
from policies.comparison.compare import compare
from policies.comparison.results import Comparison
from policies.comparison.runs import Entrant
from policies.options import PolicyOptions
from sim.replay.scenario import Scenario
from sim.replay.source import DrawnSource
from sim.traces.reading import read_trace
from sim.traces.trace import Trace

JULY, AUGUST, SEPTEMBER = (f"bitbrains-rnd-2013-{month:02}" for month in (7, 8, 9))
GOOGLE = "google-2011"

load = cache(read_trace)


def play(
    trace: Path | Trace, scenario: Scenario, seeds: int, entrants: Iterable[str | Entrant]
) -> Comparison:
    named = [Entrant.named(one, PolicyOptions()) if isinstance(one, str) else one for one in entrants]
    return compare(
        DrawnSource(load(trace) if isinstance(trace, Path) else trace, scenario),
        named,
        range(seeds),
        jobs=None,
    )


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def percent(share: float, digits: int = 2) -> str:
    return f"{100 * share:.{digits}f}"


def best_of(found: Comparison, peers: Iterable[str], measure: str) -> str:
    """By the rule that tuned them: demand refused beyond the stock scheduler's counts against a peer."""
    stock = found.mean("kube-default", "pending_cpu")
    return min(
        peers,
        key=lambda name: (
            found.mean(name, measure) + refused_beyond_stock(found.mean(name, "pending_cpu"), stock)
        ),
    )
