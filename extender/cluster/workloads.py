"""Which workload a pod belongs to. It is told from the pod alone, so no owner has to be watched."""

import math
import re
import sys
from collections.abc import Container

import msgspec
from msgspec.structs import replace

from extender.cluster.constraints import constraints_of
from extender.cluster.objects import PodObject
from extender.cluster.requests import effective, stand_ins
from sim.state.pods import Pod

__all__ = ["describe", "workload_from_name", "workload_key", "workload_of", "workload_of_owner"]

# Generated suffixes and template hashes are drawn from these characters, to avoid spelling words.
SUFFIX_CHARACTERS = "bcdfghjklmnpqrstvwxz2456789"
_RANDOM = f"[{SUFFIX_CHARACTERS}]"
_TEMPLATE_HASH = re.compile(rf"(.+)-{_RANDOM}{{6,10}}")
# A CronJob names its Jobs after the Unix minute of their schedule. These span 2008 to 2046.
_SCHEDULED = re.compile(r"(.+)-[23]\d{7}")
_GENERATED = re.compile(rf"(.+)-{_RANDOM}{{5}}")
_ORDINAL = re.compile(r".+-\d{1,4}")
# To stay within this length, the template hash is cut short and the suffix follows it without a dash.
LONGEST_GENERATED_NAME = 63
# These pods are each a workload of their own.
NAMED_BY_POD = ("", "<none>", "Node", "StatefulSet")
KEPT_DESCRIPTIONS = 2**14
# Ordinary pods come to under a kilobyte. Keeping huge ones after they are gone could fill the memory.
LARGEST_KEPT_BYTES = 2**13
_described: dict[int, Pod] = {}


def workload_key(namespace: str, kind: str, name: str) -> str:
    return f"{namespace}/{kind}/{name}"


def workload_of(pod: PodObject) -> str:
    meta = pod.metadata
    owner, labels = meta.controller, meta.labels or {}
    if owner is None:
        return workload_key(meta.namespace, "Pod", meta.name)
    if owner.kind != "ReplicaSet":
        return workload_of_owner(meta.namespace, meta.name, owner.kind, owner.name)
    # Argo's Rollouts count as Deployments: their pods' names cannot be told apart in Prometheus.
    revision = labels.get("pod-template-hash") or labels.get("rollouts-pod-template-hash")
    if revision and owner.name.endswith(f"-{revision}"):
        return workload_key(meta.namespace, "Deployment", owner.name.removesuffix(f"-{revision}"))
    return workload_key(meta.namespace, "ReplicaSet", owner.name)


def workload_of_owner(namespace: str, pod: str, kind: str, owner: str) -> str:
    """From a pod's direct owner, as kube-state-metrics records it."""
    if kind in NAMED_BY_POD:
        return workload_key(namespace, kind if kind == "StatefulSet" else "Pod", pod)
    if kind == "ReplicaSet" and (match := _TEMPLATE_HASH.fullmatch(owner)):
        return workload_key(namespace, "Deployment", match[1])
    if kind == "Job" and (match := _SCHEDULED.fullmatch(owner)):
        return workload_key(namespace, "CronJob", match[1])
    return workload_key(namespace, kind, owner)


def workload_from_name(namespace: str, pod: str, known: Container[str] = ()) -> str:
    """The best guess for a pod of which only the name is left. `known` workloads settle what is ambiguous."""
    guesses = []
    if match := _GENERATED.fullmatch(pod):
        owner = match[1]
        kind = "ReplicaSet" if _TEMPLATE_HASH.fullmatch(owner) and not _SCHEDULED.fullmatch(owner) else "Job"
        guesses.append(workload_of_owner(namespace, pod, kind, owner))
        guesses += [workload_key(namespace, kind, owner) for kind in ("DaemonSet", "ReplicaSet", "Job")]
    guesses.append(workload_key(namespace, "StatefulSet" if _ORDINAL.fullmatch(pod) else "Pod", pod))
    if len(pod) == LONGEST_GENERATED_NAME:
        guesses.append(workload_key(namespace, "Deployment", pod.rpartition("-")[0]))
    return next((guess for guess in guesses if guess in known), guesses[0])


def describe(pod: PodObject) -> Pod:
    """The pod as a policy sees it. Raises `ValueError` for a bad quantity or constraint.

    Replicas are described once, and share the parts of the result.
    """
    meta, status, owners = pod.metadata, pod.status, pod.metadata.owner_references
    replica = owners and len(owners) == 1 and owners[0].kind not in NAMED_BY_POD
    inputs = msgspec.json.encode(
        (
            (meta.namespace, replica or meta.name, meta.labels, meta.annotations, owners),
            (meta.deletion_timestamp is None, replace(pod.spec, node_name="")),
            (status.container_statuses, status.init_container_statuses, status.resize_is_infeasible),
        )
    )
    known = _described.get(hash(inputs))
    if known is None:
        amounts = effective(pod), effective(pod, "limits")
        known = Pod(
            "", sys.intern(workload_of(pod)), *amounts, _watts(pod), constraints_of(pod), stand_ins(pod)
        )
        if len(_described) >= KEPT_DESCRIPTIONS:
            _described.clear()
        if len(inputs) <= LARGEST_KEPT_BYTES:
            _described[hash(inputs)] = known
    return replace(known, uid=pod.key)


def opts_out(pod: PodObject) -> bool:
    annotations = pod.metadata.annotations
    return annotations is not None and annotations.opt_out.strip().lower() in ("true", "yes", "on", "1")


def _watts(pod: PodObject) -> float | None:
    """A pod is never refused for its annotation: an unreadable one counts as absent."""
    annotations = pod.metadata.annotations
    if annotations is None or not annotations.watts:
        return None
    try:
        watts = float(annotations.watts.strip().removesuffix("W"))
    except ValueError:
        return None
    return watts if 0 <= watts < math.inf else None
