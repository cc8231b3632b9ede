"""This module finds which workloads a recording's node pools may take, and in which order nodes can be spared."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from sim.layout import CPU, Doubles
from sim.replay.episode import POOL_LABEL, Episode, EpisodeNode
from sim.state.constraints import (
    HEALTH_TAINTS,
    ZONE_LABEL,
    Constraints,
    Requirement,
    Toleration,
)
from sim.traces.recording import Recording


def constraints_of(recording: Recording) -> tuple[Constraints, ...]:
    """Return each workload's rules. Without known ones, it keeps to its pools and tolerates the taints it met."""
    description, pools = recording.description, recording.pools
    seen: defaultdict[int, set[int]] = defaultdict(set)
    for workload, node in zip(recording.pod_workload.tolist(), recording.pod_node.tolist(), strict=True):
        seen[workload].add(node)

    def confined(nodes: set[int]) -> Constraints:
        keys = {taint.key for node in nodes for taint in (description.node_taints or {node: ()})[node]}
        return Constraints(
            node_selector=(Requirement(POOL_LABEL, "In", tuple(sorted({pools[node] for node in nodes}))),),
            tolerations=tuple(
                Toleration(key, "Exists") for key in sorted(keys) if not key.startswith(HEALTH_TAINTS)
            ),
        )

    known = description.constraints or (None,) * len(description.workloads)
    return tuple(rules or confined(seen[workload]) for workload, rules in enumerate(known))


@dataclass(frozen=True)
class PoolGroup:
    """These pools may take each other's pods, and so can only be sized together."""

    pools: tuple[str, ...]
    places: tuple[tuple[int, ...], ...]
    """Each holds nodes of one pool that follow one another in time. The last places are given up first."""
    fewest: int
    """With fewer places than this, the requests or the usage would not fit."""


def pool_groups(episode: Episode) -> list[PoolGroup]:
    """Group the pools of the nodes that take pods during the replay."""
    spans = {
        index: span
        for index, node in enumerate(episode.nodes)
        for life in [node.steps or range(episode.steps)]
        if node.max_pods and (span := range(max(life.start, episode.first_step), life.stop))
    }
    requested, used = _requested(episode), _used_cores(episode)
    capacity = np.array([node.allocatable for node in episode.nodes])
    fullness = (requested[0] / capacity).max(axis=1)
    # Nodes that stay come first, the fullest of each zone in turn, so that no zone is given up whole.
    turns: Counter[tuple[str, str | None]] = Counter()
    turn = {}
    for index in sorted(spans, key=lambda index: (spans[index].start, -spans[index].stop, -fullness[index])):
        node = episode.nodes[index]
        turn[index] = turns[zone := (node.pool, node.labels.get(ZONE_LABEL))]
        turns[zone] += 1
    places: defaultdict[str, list[list[int]]] = defaultdict(list)
    for index in sorted(turn, key=lambda index: (spans[index].start, -spans[index].stop, turn[index])):
        own = places[episode.nodes[index].pool]
        if free := next((place for place in own if spans[place[-1]].stop <= spans[index].start), None):
            free.append(index)
        else:
            own.append([index])

    groups = []
    for pools in _connected(episode, [episode.nodes[index] for index in spans]):
        ranked = sorted(
            (at / len(places[pool]), place) for pool in pools for at, place in enumerate(places[pool])
        )
        members = [index for _, place in ranked for index in place]
        room = np.cumsum([capacity[place].max(axis=0) for _, place in ranked], axis=0)
        peak = requested[:, members].sum(axis=1).max(axis=0)
        # Usage above all the nodes' cores for a tenth of the time would be far beyond any limit on hot time.
        needed = np.maximum(peak, [np.percentile(used[:, members].sum(axis=1), 90), 0])
        fewest = max(1 + int((room < needed).any(axis=1).sum()), len(pools))
        groups.append(PoolGroup(pools, tuple(tuple(place) for _, place in ranked), min(fewest, len(ranked))))
    return groups


def _requested(episode: Episode) -> Doubles:
    """Sum the unpinned pods' requests on the nodes where they really ran, as `[replayed steps, nodes, resources]`."""
    pods = episode.pods
    assert pods.ran_on is not None and pods.pinned is not None
    free = np.flatnonzero(pods.pinned < 0)
    change = np.zeros((episode.steps - episode.first_step + 1, len(episode.nodes), pods.requests.shape[1]))
    # A pod's last step is often its successor's first, and that one may wait for a step.
    for steps, sign in ((pods.arrival_step, 1), (pods.end_step - 1, -1)):
        at = np.maximum(steps[free] - episode.first_step, 0)
        np.add.at(change, (at, pods.ran_on[free]), sign * pods.requests[free])
    return change.cumsum(axis=0)


def _used_cores(episode: Episode) -> Doubles:
    """Return what the pods that the scheduler places used, as `[replayed steps, nodes]`, where they really ran."""
    pods, first = episode.pods, episode.first_step
    assert pods.ran_on is not None and pods.pinned is not None
    used, ends = np.zeros((episode.steps - first, len(episode.nodes))), pods.end_step
    for pod in np.flatnonzero((pods.pinned < 0) & (ends > first)).tolist():
        steps = np.arange(max(pods.arrival_step.item(pod), first), ends.item(pod))
        used[steps - first, pods.ran_on[pod]] += episode.usage_of(steps, pod)[:, CPU]
    return used


def _connected(episode: Episode, nodes: list[EpisodeNode]) -> list[tuple[str, ...]]:
    pods = episode.pods
    assert episode.constraints and pods.pinned is not None

    @cache
    def pools_for(rules: Constraints) -> set[str]:
        return {node.pool for node in nodes if rules.admits(node.name, node.all_labels, node.taints)}

    groups = [{pool} for pool in {node.pool for node in nodes}]
    for workload in np.unique(
        pods.workload[(pods.pinned < 0) & (pods.end_step > episode.first_step)]
    ).tolist():
        rules = episode.constraints[workload]
        own = pools_for(
            Constraints(
                node_selector=rules.node_selector,
                node_affinity=rules.node_affinity,
                tolerations=rules.tolerations,
            )
        )
        if len(own) > 1:
            groups = [each for each in groups if not each & own] + [
                set().union(*(each for each in groups if each & own))
            ]
    return sorted(tuple(sorted(group)) for group in groups)
