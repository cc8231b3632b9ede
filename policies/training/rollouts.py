"""Replays an episode, and keeps some of its decisions with their costs in hindsight."""

from dataclasses import dataclass, fields

import numpy as np

from policies.dilation.network import Network, ticks_of
from policies.dilation.risk import job_size
from policies.training.hindsight import HORIZON_HOURS, Costs, Hindsight
from sim.layout import HOUR_SECONDS, Floats, Ints
from sim.policy import Advice, Policy
from sim.replay.engine import replay
from sim.replay.episode import Episode
from sim.state.cells import Cells
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

NODES_PER_DECISION = 8
# Large pods decide the outcome and are few, so one of this size or more is always kept, and others in proportion.
ALWAYS_KEPT_SIZE = 0.1
LEAST_KEPT = 0.08


@dataclass(frozen=True)
class Examples:
    """Each array begins `[decisions, NODES_PER_DECISION]`. Costs are per job size."""

    moments: Floats
    """`[..., moments]`: what the job adds to each."""
    inputs: Floats
    """`[..., 2, levels + resources]`: those of the room term, without the job and with it."""
    size: Floats
    overload: Floats
    room: Floats

    def __len__(self) -> int:
        return len(self.size)

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        filled = [part for part in parts if len(part)] or parts[:1]
        return cls(*(np.concatenate([getattr(part, field.name) for part in filled]) for field in fields(cls)))


class _Watched(Policy):
    """Passes everything on to a policy, and notes what the network would see of some decisions."""

    def __init__(self, policy: Policy, network: Network, episode: Episode) -> None:
        self.name, self.profile = policy.name, policy.profile
        self._policy = policy
        self._network = network
        self._rng = np.random.default_rng([episode.seed, 2])
        self._node_index = {node.name: index for index, node in enumerate(episode.nodes)}
        # Not the burst that fills the cluster at the start, nor pods whose future the episode cuts short.
        self._from = episode.seconds_at(episode.first_step) + HOUR_SECONDS
        self._until = episode.seconds_at(episode.steps) - HORIZON_HOURS * HOUR_SECONDS / 2
        self.seen: list[tuple[int, Ints, Floats, Floats, Floats]] = []

    def advise(self, state: ClusterState, pod: Pod, candidates: Ints) -> Advice:
        if self._from <= state.now <= self._until:
            self._note(state, pod, candidates)
        return self._policy.advise(state, pod, candidates)

    def _note(self, state: ClusterState, pod: Pod, candidates: Ints) -> None:
        rows = np.resize(self._rng.permutation(candidates), NODES_PER_DECISION)
        job = state.job(pod).as_shares(state.nodes.per_unit[rows])
        size = job_size(job)
        if self._rng.random() > max(size.mean() / ALWAYS_KEPT_SIZE, LEAST_KEPT):
            return
        cells = state.nodes.cells(rows)
        both = Cells(*map(np.stack, zip(cells, cells.plus(job), strict=True)))
        moments, levels = self._network.features(ticks_of(both))
        self.seen.append(
            (
                int(pod.uid),
                np.array([self._node_index[str(state.nodes.keys[row])] for row in rows]),
                moments[1] - moments[0],
                np.concatenate([levels, both.requested], axis=-1).swapaxes(0, 1),
                size,
            )
        )


def roll_out(episode: Episode, policy: Policy, network: Network, costs: Costs) -> Examples:
    """Let `policy` decide. `network` only says which features to keep."""
    watched = _Watched(policy, network, episode)
    hindsight = Hindsight(episode, replay(episode, watched), costs)
    rows = [
        (moments, inputs, size, *(cost / size for cost in hindsight.costs(pod, nodes)))
        for pod, nodes, moments, inputs, size in watched.seen
    ]
    return Examples(
        *(np.array([row[part] for row in rows], np.float32) for part in range(len(fields(Examples))))
    )
