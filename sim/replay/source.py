"""Where a comparison's episodes come from."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

import numpy as np

from sim.replay.episode import Episode
from sim.replay.scenario import Scenario, draw_episode
from sim.traces.trace import Trace

__all__ = ["DrawnSource", "Source", "resize"]


class Source(Protocol):
    def episode(self, seed: int) -> Episode: ...

    def describe(self) -> dict[str, Any]:
        """The settings, for JSON; `kind` is `standard`, `recorded` or `batch`."""

    def notes(self) -> list[str]:
        """What a reader of the results has to know: what is real, what is drawn, what is assumed."""


@dataclass(frozen=True)
class DrawnSource(Source):
    trace: Trace
    scenario: Scenario

    def episode(self, seed: int) -> Episode:
        return draw_episode(self.trace, self.scenario, seed)

    def describe(self) -> dict[str, Any]:
        trace = {"trace": self.trace.name, "synthetic": self.trace.synthetic}
        return {"kind": "standard", **trace, **asdict(self.scenario)}

    def notes(self) -> list[str]:
        scenario = self.scenario
        usage = (
            "The workloads are synthetic" if self.trace.synthetic else f"Usage is real ({self.trace.name})"
        )
        cluster = "An autoscaled cluster sized for " if scenario.autoscale else ""
        return [
            f"{usage}; arrivals and requests ({scenario.requests}) are drawn.",
            f"{cluster}{scenario.nodes} nodes of {scenario.node_cores:g} cores and {scenario.node_memory_gib:g} GiB"
            f"{' on average' if scenario.mixed_sizes else ''}, {scenario.load:.0%} CPU load, "
            f"{scenario.requested:.0%} requested, "
            f"{scenario.days * 24:g} hours after {scenario.history_days} days of history.",
        ]


def resize(episode: Episode, count: int) -> Episode:
    """The same pods on `count` nodes. Added nodes copy the others in turn, pinned pods and background too."""
    originals = np.arange(count) % len(episode.nodes)
    nodes = tuple(
        node if index < len(episode.nodes) else replace(node, name=f"{node.name}+{index}")
        for index, node in enumerate(episode.nodes[original] for original in originals)
    )
    pods = episode.pods
    if pods.pinned is not None:
        groups = [np.flatnonzero(pods.pinned == node) for node in (-1, *originals)]
        chosen = np.concatenate(groups)
        pinned = np.repeat(np.arange(-1, count), [len(group) for group in groups])
        order = np.lexsort((chosen, pods.arrival_step[chosen]))
        pods = pods.select(chosen[order], pinned[order])
    background = None if episode.background is None else episode.background[:, originals]
    return replace(episode, nodes=nodes, pods=pods, background=background)
