"""Replays an export with its own nodes, pods and requests."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim.errors import UserError
from sim.kube.room import whole_requests
from sim.layout import Ints
from sim.replay.episode import Episode, EpisodeNode, EpisodePods
from sim.replay.source import Source
from sim.traces.recording import Recording
from sim.traces.trace import STEPS_PER_DAY, STEPS_PER_HOUR, hold_gaps

__all__ = ["RecordedSource"]


@dataclass(frozen=True)
class RecordedSource(Source):
    """The last days of a recording, after up to a week of history. Seeds differ only in how ties fall.

    The policy places every pod, also those that were already running, as after a rolling restart.
    """

    recording: Recording
    days: float | None = None
    """How many to replay; by default all but the first week, and at least the second half."""
    growth: float = 1.0
    """The factor on the pods' usage. Requests stay as recorded."""

    def __post_init__(self) -> None:
        if self.days is not None and not 1 / 24 <= self.days <= 366:
            raise UserError(f"days must lie between {1 / 24:.3g} and 366; got {self.days}")

    @property
    def steps(self) -> range:
        """The steps that are replayed."""
        end = self.recording.usage.shape[-1]
        first = (
            min(7 * STEPS_PER_DAY, end // 2) if self.days is None else end - round(self.days * STEPS_PER_DAY)
        )
        first -= first % STEPS_PER_HOUR
        if first < STEPS_PER_HOUR or end - first < STEPS_PER_HOUR:
            raise UserError(
                f"{self.recording.name}: {end / STEPS_PER_DAY:.2f} days are too few to replay "
                f"{'an hour' if self.days is None else f'{self.days:g} days'} after an hour of history"
            )
        return range(first, end)

    def episode(self, seed: int) -> Episode:
        recording, description, steps = self.recording, self.recording.description, self.steps
        first, after = recording.pod_steps.T
        everything = EpisodePods(
            recording.pod_workload, first, after - first, whole_requests(recording.pod_requests)
        )
        order = self._pod_order()
        pinned = np.where(recording.pod_pinned, recording.pod_node, -1)
        nodes = tuple(
            EpisodeNode(name, (cores, memory), labels, max_pods, range(*span))
            for name, labels, (cores, memory), max_pods, span in zip(
                description.nodes,
                description.node_labels,
                whole_requests(recording.allocatable).tolist(),
                recording.max_pods.tolist(),
                recording.node_steps.tolist(),
                strict=True,
            )
        )
        usage = hold_gaps(recording.usage) * np.float32(self.growth)
        return Episode(
            seed=seed,
            nodes=nodes,
            pods=everything.select(order, pinned[order]),
            workloads=description.workloads,
            usage=np.ascontiguousarray(usage.transpose(2, 0, 1)),
            start_seconds=description.start_seconds,
            first_step=steps.start,
            first_measured_step=steps.start,
            history_steps=min(steps.start, 7 * STEPS_PER_DAY),
            spread=recording.spread,
            background=np.nan_to_num(recording.background).transpose(2, 0, 1),
            retry=True,
        )

    def as_it_happened(self, seed: int) -> Episode:
        """The episode with every pod pinned to the node that it really ran on."""
        episode = self.episode(seed)
        return replace(episode, pods=replace(episode.pods, pinned=self.recording.pod_node[self._pod_order()]))

    def _pod_order(self) -> Ints:
        return np.argsort(self.recording.pod_steps[:, 0], kind="stable")

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "recorded",
            "trace": self.recording.name,
            "synthetic": False,
            "nodes": len(self.recording.description.nodes),
            "days": len(self.steps) / STEPS_PER_DAY,
            "history_days": min(self.steps.start / STEPS_PER_DAY, 7),
            "assumptions": list(self.recording.description.assumptions),
        }

    def notes(self) -> list[str]:
        facts = self.describe()
        pinned = self.recording.pod_pinned[self.recording.pod_steps[:, 1] > self.steps.start]
        return [
            f"The nodes, pods, requests and usage of {facts['trace']}: its last {facts['days']:.3g} days, after "
            f"{facts['history_days']:.3g} of history.",
            f"{pinned.sum():,} of {len(pinned):,} pods stay where they ran, as those of DaemonSets and of tainted "
            "nodes do. Each policy places all the others, without their affinities.",
            "`recorded` is the placement that really happened. There too, a pod uses its workload's mean per replica.",
            "Measured usage cannot exceed a node's capacity, so unserved CPU reads near zero for what happened. "
            "Go by hot nodes, nodes needed, and unserved CPU under more load.",
            *self.recording.description.assumptions,
        ]
