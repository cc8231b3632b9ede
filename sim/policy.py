"""What a placement policy is, to the replay and to the extender alike."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from msgspec import Struct

from sim.dilation.descent import Descent
from sim.layout import Bools, Doubles, Ints
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

__all__ = ["MAX_POINTS", "Advice", "Policy", "SchedulerProfile", "Switch"]

MAX_POINTS = 10


@dataclass(frozen=True, slots=True)
class SchedulerProfile:
    """How kube-scheduler is configured beside a policy. The default spreading of replicas is always on."""

    fit: Literal["least", "most", "off"] = "least"
    """NodeResourcesFit's scoring strategy."""
    balanced: bool = True
    """Whether NodeResourcesBalancedAllocation scores."""
    weight: int = 1
    """The policy's weight: a point adds ten times this to a node's total."""


@dataclass(frozen=True, slots=True)
class Switch:
    """The choice of a policy for a window of the pending queue."""

    at_seconds: float
    previous: str | None
    policy: str
    window: int
    """How many pods it held."""
    ratio: float | None
    """Low-power pods over high-power ones; None if all were of one class."""

    def __str__(self) -> str:
        change = "kept" if self.previous == self.policy else f"switched from {self.previous or 'none'} to"
        mix = "all of one class" if self.ratio is None else f"low to high power {self.ratio:.3g}"
        return f"{change} {self.policy} for a window of {self.window}, {mix}"


class Advice(Struct, frozen=True, gc=False):
    """A policy's answer for one pod."""

    points: Doubles
    """0 to 10 for each candidate: whole numbers, except that re-implemented plugins score in tenths."""
    descent: Descent | None = None
    """The zoom path, from policies that zoom."""
    note: str = ""
    """Anything else that `dovetail explain` should say."""
    switch: Switch | None = None
    """Set on the one answer with which `switching` changed policy."""

    @classmethod
    def abstain(cls, candidates: Ints, note: str = "") -> "Advice":
        return cls(np.zeros(len(candidates)), note=note)


class Policy(Protocol):
    """Scores nodes for a pod from the state alone: no I/O, no clock. Inherit from it to get the defaults.

    `candidates` are distinct rows of `state.nodes`, at least one, on which the pod's requests fit.
    """

    name: str
    profile: SchedulerProfile = SchedulerProfile()
    reads_forecast: bool = True
    """False lets the replay skip the history and the tensor, which is most of its work."""

    def advise(self, state: ClusterState, pod: Pod, candidates: Ints) -> Advice: ...

    def admits(self, state: ClusterState, pod: Pod, candidates: Ints) -> Bools | None:
        """The candidates that pass the policy's own filter, or None for all. Only the replay asks."""
        return None

    def observe(self, state: ClusterState) -> None:
        """Called after each refresh of the state, for policies that keep statistics of their own."""
        return
