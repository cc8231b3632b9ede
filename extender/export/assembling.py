"""From what Prometheus had to a recording, with a list of what had to be assumed."""

import hmac
import secrets
from collections import Counter
from dataclasses import replace

import numpy as np

from extender.export.facts import Facts
from extender.export.ledger import Ledger, Life
from sim.errors import UserError
from sim.kube.constraints import ZONE_LABEL
from sim.layout import DAY_SECONDS, MEMORY, RESOURCES, Doubles, Floats
from sim.traces.recording import Description, Recording
from sim.traces.trace import STEP_SECONDS, STEPS_PER_HOUR

DEFAULT_MAX_PODS = 110
SPREAD_KINDS = ("Deployment", "ReplicaSet", "ReplicationController")
# Without owners, long-lived pods of one name, one to a node and on this share of the nodes, are a DaemonSet.
DAEMON_SHARE = 0.8


def assemble(name: str, ledger: Ledger, facts: Facts, start_seconds: int) -> Recording:
    """Leaves out the hours before the first sample and after the last. Raises `UserError`."""
    if not ledger.lives:
        raise UserError(
            "Prometheus has no container_cpu_usage_seconds_total for these days. Check that it scrapes the "
            "kubelets' cAdvisor twice or more in metrics.prometheus.rateWindowSeconds, and check --selector and --end."
        )
    sizes = {
        node: _size(facts, node)
        for node in sorted({life.node for life in ledger.lives} | ledger.node_usage.keys())
    }
    nodes = {
        node: row
        for row, node in enumerate(
            node for node, size in sizes.items() if size and _is_node(node, ledger, facts)
        )
    }
    lives = sorted(
        (life for life in ledger.lives if life.node in nodes), key=lambda life: (life.first_step, life.pod)
    )
    if not lives:
        raise UserError(
            "Prometheus gives the size of none of the pods' nodes. It needs kube_node_status_allocatable, "
            "cAdvisor's machine_cpu_cores and machine_memory_bytes, or node-exporter."
        )
    first, end = lives[0].first_step // STEPS_PER_HOUR * STEPS_PER_HOUR, max(life.end_step for life in lives)
    usage = {key: ledger.usage(key)[:, first:end] for key in sorted({life.workload for life in lives})}
    workloads = {key: row for row, key in enumerate(usage)}
    pod_node = np.array([nodes[life.node] for life in lives])
    pod_steps = np.array([(life.first_step, life.end_step) for life in lives]) - first

    background = np.full((len(nodes), len(RESOURCES), end - first), np.nan, np.float32)
    node_steps = np.tile([end - first, 0], (len(nodes), 1))
    for node, row in nodes.items():
        if node in ledger.node_usage:
            background[row] = np.maximum(ledger.node_usage[node] - ledger.explained.get(node, 0), 0)[
                :, first:end
            ]
            if len(seen := np.flatnonzero(np.isfinite(background[row]).any(axis=0))):
                node_steps[row] = seen[0], seen[-1] + 1
    np.minimum.at(node_steps[:, 0], pod_node, pod_steps[:, 0])
    np.maximum.at(node_steps[:, 1], pod_node, pod_steps[:, 1])

    # A workload that was named by a label has the kind of its pods' owner.
    kinds = {life.workload: facts.owners.get(life.pod, life.workload).split("/")[1] for life in lives}
    daemons = {key for key, kind in kinds.items() if kind == "DaemonSet"}
    daemons |= _guessed_daemon_sets(lives, facts, len(nodes), end - first)
    means = {
        key: np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1).clip(1)
        for key, values in usage.items()
    }
    description = Description(
        start_seconds + first * STEP_SECONDS,
        tuple(workloads),
        tuple(nodes),
        tuple({ZONE_LABEL: facts.zones[node]} if node in facts.zones else {} for node in nodes),
        tuple(_assumptions(ledger, facts, lives, list(nodes), end - first)),
    )
    return Recording(
        name,
        description,
        usage=np.array(list(usage.values())),
        spread=np.array([kinds[key] in SPREAD_KINDS for key in workloads]),
        allocatable=np.array([sizes[node] for node in nodes], np.float64),
        max_pods=np.array([_max_pods(facts, node) for node in nodes]),
        node_steps=node_steps,
        background=background,
        pod_workload=np.array([workloads[life.workload] for life in lives]),
        pod_node=pod_node,
        pod_pinned=np.array(
            [
                life.workload in daemons or life.pod in facts.static_pods or life.node in facts.tainted
                for life in lives
            ]
        ),
        pod_steps=pod_steps,
        pod_requests=np.array([_requests(facts, life.pod, means[life.workload]) for life in lives]),
    )


def hash_names(recording: Recording) -> Recording:
    """Under a random key that is then forgotten, so that guessing names does not undo it."""
    key, description = secrets.token_bytes(32), recording.description

    def hashed(name: str) -> str:
        return hmac.digest(key, name.encode(), "sha256").hex()[:16]

    hidden = Description(
        description.start_seconds,
        tuple(map(hashed, description.workloads)),
        tuple(map(hashed, description.nodes)),
        tuple(
            {label: hashed(value) for label, value in labels.items()} for labels in description.node_labels
        ),
        description.assumptions,
    )
    return replace(recording, description=hidden)


def _is_node(name: str, ledger: Ledger, facts: Facts) -> bool:
    """node-exporter also runs on machines outside the cluster."""
    return name in ledger.explained or name in facts.allocatable


def _size(facts: Facts, node: str) -> list[float] | None:
    known = facts.capacity.get(node, {}) | facts.allocatable.get(node, {})
    size = [known.get(resource, 0) for resource in RESOURCES]
    return size if min(size) > 0 else None


def _max_pods(facts: Facts, node: str) -> int:
    """A tainted node takes no pods but those that it really had."""
    return 0 if node in facts.tainted else int(facts.allocatable.get(node, {}).get("pods", DEFAULT_MAX_PODS))


def _requests(facts: Facts, pod: str, mean_usage: Floats) -> Doubles:
    if pod in facts.requests or (facts.requests and pod in facts.owners):
        return np.array([facts.requests.get(pod, {}).get(resource, 0.0) for resource in RESOURCES])
    return mean_usage.astype(np.float64)


def _guessed_daemon_sets(lives: list[Life], facts: Facts, nodes: int, steps: int) -> set[str]:
    guessed: dict[str, Counter[str]] = {}
    for life in lives:
        if life.pod not in facts.owners and life.workload.split("/")[1] == "Job":
            guessed.setdefault(life.workload, Counter())[life.node] += life.end_step - life.first_step
    everywhere = (
        workload
        for workload, by_node in guessed.items()
        if len(by_node) >= max(2, DAEMON_SHARE * nodes) and steps / 2 < max(by_node.values()) <= 1.1 * steps
    )
    return set(everywhere)


def _assumptions(ledger: Ledger, facts: Facts, lives: list[Life], nodes: list[str], steps: int) -> list[str]:
    pods = {life.pod for life in lives}
    unowned = pods - facts.owners.keys()
    counts = [
        (
            len(unowned),
            f"of {len(pods):,} pods are unknown to kube-state-metrics: their workloads, and which are DaemonSets, "
            "are guessed from their names.",
        ),
        (
            len((unowned if facts.requests else pods) - facts.requests.keys()),
            f"of {len(pods):,} pods have no recorded requests: each is taken to request its workload's mean usage, "
            "which flatters the policies that go by requests.",
        ),
        (
            len(set(nodes) - facts.allocatable.keys()),
            f"of {len(nodes):,} nodes are unknown to kube-state-metrics: all of their capacity is taken to be "
            f"allocatable, for {DEFAULT_MAX_PODS} pods, without zones or taints.",
        ),
        (
            len(set(nodes) - ledger.node_usage.keys()),
            f"of {len(nodes):,} nodes have no usage series of their own: only their pods are taken to use them.",
        ),
        (
            sum(np.isnan(ledger.usage(key)[MEMORY]).all() for key in {life.workload for life in lives}),
            "workloads have no container_memory_working_set_bytes: they are taken to use no memory.",
        ),
        (
            len({life.pod for life in ledger.lives} - pods),
            "pods are left out, as their nodes' sizes are unknown.",
        ),
    ]
    notes = [f"{count:,} {text}" for count, text in counts if count]
    if steps < ledger.steps - STEPS_PER_HOUR:
        had, asked = (count * STEP_SECONDS / DAY_SECONDS for count in (steps, ledger.steps))
        notes.append(f"Prometheus had {had:.3g} of the {asked:.3g} days asked for.")
    return notes
