"""kube-scheduler's filters find the nodes on which a pod may run. Volumes and device claims are not modelled."""

import numpy as np

from sim.kube import selection
from sim.kube.room import has_room
from sim.layout import Bools
from sim.state.cluster_state import ClusterState
from sim.state.constraints import Constraints, selects
from sim.state.pods import Pod

__all__ = ["feasible_nodes"]


def feasible_nodes(state: ClusterState, pod: Pod) -> Bools:
    """Tell for each row of the node table whether a pod, which is counted on no node, may run there."""
    rules, topology = pod.constraints, state.topology
    feasible = has_room(state.nodes, pod) & _eligible(state, rules)
    for applies, passing in (
        (rules.other_requests, _with_other_resources),
        (rules.host_ports, _with_free_ports),
        (rules.pod_affinity, _near_its_friends),
        (rules.pod_anti_affinity or topology.binding_others, _apart_from_its_foes),
        (rules.spread, within_skew),
    ):
        if applies:
            feasible &= passing(state, rules)
    return feasible


def _eligible(state: ClusterState, pod: Constraints) -> Bools:
    """Return the nodes that the pod selects, and whose taints it tolerates."""
    eligible: Bools = state.topology.remembered(
        (_eligible, pod.node_selector, pod.node_affinity, pod.tolerations),
        lambda: selection.selected_nodes(state, pod) & (selection.untolerated_taints(state, pod, True) == 0),
    )
    return eligible


def _with_other_resources(state: ClusterState, pod: Constraints) -> Bools:
    topology, enough = state.topology, state.nodes.used.copy()
    for resource, amount in pod.other_requests:
        free = np.zeros(len(enough))
        for node, allocatable in topology.other_allocatable.items():
            free[node] = allocatable.get(resource, 0)
        for kind in topology.binding_others:
            if taken := dict(kind.other_requests).get(resource):
                free -= taken * topology.pods_of([kind])
        enough &= free >= amount
    return enough


def _with_free_ports(state: ClusterState, pod: Constraints) -> Bools:
    clashing = (
        kind
        for kind in state.topology.binding_others
        if any(port.clashes(other) for port in pod.host_ports for other in kind.host_ports)
    )
    return np.equal(state.topology.pods_of(clashing), 0)


def _near_its_friends(state: ClusterState, pod: Constraints) -> Bools:
    """Only pods that match every term count. The first of a set of pods that want one another goes anywhere."""
    terms = pod.pod_affinity
    friends = selection.kinds_matching(state, terms)
    near = np.array([selection.pods_near(state, term, friends) for term in terms])
    if not near.any() and all(term.matches(pod) for term in terms):
        near = np.array([state.topology.domains(term.topology_key) for term in terms])
    return np.asarray(near.all(axis=0))


def _apart_from_its_foes(state: ClusterState, pod: Constraints) -> Bools:
    """Return the nodes that pass the pod's own anti-affinity, and that of the pods that are there."""
    foes = [(term, selection.kinds_matching(state, [term])) for term in pod.pod_anti_affinity]
    for kind in state.topology.binding_others:
        foes += [(term, [kind]) for term in kind.pod_anti_affinity if term.matches(pod)]
    return np.equal(sum(selection.pods_near(state, term, kinds) for term, kinds in foes), 0)


def within_skew(state: ClusterState, pod: Constraints) -> Bools:
    """With the pod, no domain may have more than `max_skew` peers over the emptiest."""
    rules = [rule for rule in pod.spread if rule.hard]
    labelled = state.nodes.used & selection.labelled_nodes(state, rules)
    within = labelled.copy()
    for rule in rules:
        counted = labelled & selection.counted_nodes(state, pod, rule)
        peers = state.topology.in_domain(
            rule.topology_key, selection.spread_peers(state, pod, rule) * counted
        )
        domains = len(np.unique(state.topology.domains(rule.topology_key)[counted]))
        fewest = peers[counted].min() if domains >= max(rule.min_domains, 1) else 0
        within &= peers + selects(rule.selector, dict(pod.labels)) - fewest <= rule.max_skew
    return within
