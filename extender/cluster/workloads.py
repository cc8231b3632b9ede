"""Which workload a pod belongs to. It is told from the pod alone, so no owner has to be watched."""

import math
import re
import sys
from collections.abc import Container

from extender.cluster.objects import PodObject
from extender.cluster.requests import effective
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


def workload_key(namespace: str, kind: str, name: str) -> str:
    return f"{namespace}/{kind}/{name}"


def workload_of(pod: PodObject) -> str:
    meta = pod.metadata
    owners = meta.owner_references or ()
    owner = next((owner for owner in owners if owner.controller), owners[0] if owners else None)
    if owner is None:
        return workload_key(meta.namespace, "Pod", meta.name)
    if owner.kind != "ReplicaSet":
        return workload_of_owner(meta.namespace, meta.name, owner.kind, owner.name)
    # Argo's Rollouts count as Deployments: their pods' names cannot be told apart in Prometheus.
    revision = meta.labels and (meta.labels.template_hash or meta.labels.rollout_hash)
    if revision and owner.name.endswith(f"-{revision}"):
        return workload_key(meta.namespace, "Deployment", owner.name.removesuffix(f"-{revision}"))
    return workload_key(meta.namespace, "ReplicaSet", owner.name)


def workload_of_owner(namespace: str, pod: str, kind: str, owner: str) -> str:
    """From a pod's direct owner, as kube-state-metrics records it."""
    if kind in ("", "<none>", "Node"):
        return workload_key(namespace, "Pod", pod)
    if kind == "StatefulSet":
        return workload_key(namespace, kind, pod)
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
    """The pod as a policy sees it. Raises `ValueError` for a bad quantity."""
    return Pod(pod.key, sys.intern(workload_of(pod)), effective(pod), effective(pod, "limits"), _watts(pod))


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
