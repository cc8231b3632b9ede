"""kube-scheduler scores spreading, affinities and taints, each from 0 to 100 relative to the other nodes.

ImageLocality is not modelled, nor is the default spreading of pods that only a Service groups.
"""

import math

import numpy as np

from sim.compiled import twin_in
from sim.kube import selection
from sim.layout import Bools, Doubles, Ints
from sim.state.cluster_state import ClusterState
from sim.state.constraints import HOSTNAME_LABEL, ZONE_LABEL, Constraints, Spread

DEFAULT_SPREAD = (Spread(HOSTNAME_LABEL, None, 3, hard=False), Spread(ZONE_LABEL, None, 5, hard=False))
# What a placed pod's required affinity adds for a pod that it wants beside it.
REQUIRED_AFFINITY_WEIGHT = 1


def preference_scores(state: ClusterState, pod: Constraints, rows: Ints) -> dict[str, Doubles]:
    """Return each plugin's scores times its default weight. A plugin with nothing to say of this pod is left out."""
    topology = state.topology
    spreads = any(not rule.hard for rule in pod.spread) if pod.spread else pod.replica_of
    plugins = (
        ("PodTopologySpread", 2, spreads, _spreading),
        ("NodeAffinity", 2, pod.preferred_nodes, _node_affinity),
        ("InterPodAffinity", 2, pod.preferred_pods or topology.binding_others, _pod_affinity),
        ("TaintToleration", 3, topology.taints, _taints),
    )
    return {name: weight * score(state, pod, rows) for name, weight, applies, score in plugins if applies}


def _spreading(state: ClusterState, pod: Constraints, rows: Ints) -> Doubles:
    """Crowding is the sum over rules of peers x ln(domains + 2) + max_skew - 1; the least gets 100."""
    topology = state.topology
    if pod.spread:
        rules = {rule: selection.spread_peers(state, pod, rule) for rule in pod.spread if not rule.hard}
        scored = (labelled := selection.labelled_nodes(state, rules))[rows]
        scores = np.zeros(len(rows))
        scores[scored] = least_crowded(_crowding(state, pod, rules, labelled, rows[scored]))
        return scores
    replicas = topology.pods_of(k for k in topology.replicas_of.get(pod.replica_of, ()) if not k.terminating)
    rules = dict.fromkeys(DEFAULT_SPREAD, replicas)
    return least_crowded(_crowding(state, pod, rules, state.nodes.used, rows))


def _crowding(
    state: ClusterState, pod: Constraints, rules: dict[Spread, Doubles], labelled: Bools, rows: Ints
) -> Doubles:
    """`rules` gives the peers on each node. A node without a rule's label is not crowded by that rule."""
    topology, crowding = state.topology, np.zeros(len(rows))
    for rule, peers in rules.items():
        key, count = rule.topology_key, len(rows)
        if not (having := topology.nodes_with(key)):
            continue
        if key == HOSTNAME_LABEL:
            near = peers[rows]
        else:
            counted = labelled & selection.counted_nodes(state, pod, rule)
            near = topology.in_domain(key, peers * counted)[rows]
            count = len(set(topology.domains(key)[rows].tolist()))
        term = near * math.log(count + 2) + (rule.max_skew - 1)
        crowding += term if having == len(state.nodes) else term * (topology.domains(key)[rows] > 0)
    return crowding


@twin_in("sim.kube._loops")
def least_crowded(crowding: Doubles) -> Doubles:
    crowding = np.floor(crowding + 0.5)
    most = crowding.max(initial=0)
    return (
        np.floor(100 * (most + crowding.min() - crowding) / most) if most else np.full(len(crowding), 100.0)
    )


def _node_affinity(state: ClusterState, pod: Constraints, rows: Ints) -> Doubles:
    weights = [term.weight * selection.nodes_matching(state, term)[rows] for term in pod.preferred_nodes]
    return _of_the_highest(np.sum(weights, axis=0))


def _taints(state: ClusterState, pod: Constraints, rows: Ints) -> Doubles:
    counts = selection.untolerated_taints(state, pod, hard=False)[rows]
    return 100 - (_of_the_highest(counts) if np.count_nonzero(counts) else counts)


def _pod_affinity(state: ClusterState, pod: Constraints, rows: Ints) -> Doubles:
    """Score the pod's preferences about placed pods and theirs about it, scaled from the lowest sum to the highest."""
    pulls = [(term, term.weight, selection.kinds_matching(state, [term])) for term in pod.preferred_pods]
    for kind in state.topology.binding_others:
        pulls += [(term, term.weight, [kind]) for term in kind.preferred_pods if term.matches(pod)]
        pulls += [(term, REQUIRED_AFFINITY_WEIGHT, [kind]) for term in kind.pod_affinity if term.matches(pod)]
    total = np.zeros(len(rows))
    for term, weight, kinds in pulls:
        total += weight * selection.pods_near(state, term, kinds)[rows]
    scores: Doubles = np.floor(100 * ((total - total.min()) / max(np.ptp(total), 1)))
    return scores


def _of_the_highest(amounts: Doubles) -> Doubles:
    scores: Doubles = np.floor(100 * amounts / max(amounts.max(), 1))
    return scores
