import pytest

from extender.cluster.workloads import describe, workload_from_name, workload_of, workload_of_owner
from extender.local import objects
from tests.extender.offline import as_pod

HASH = {"pod-template-hash": "5d8f7c9b6"}
PODS = [
    ("web-5d8f7c9b6-x2k4p", "ReplicaSet", "web-5d8f7c9b6", HASH, "Deployment/web"),
    ("my-web-5d8f7c9b6-x2k4p", "ReplicaSet", "my-web-5d8f7c9b6", HASH, "Deployment/my-web"),
    ("bare-x2k4p", "ReplicaSet", "bare", {}, "ReplicaSet/bare"),
    ("report-29167320-x2k4p", "Job", "report-29167320", {}, "CronJob/report"),
    ("report-29167245-x2k4p", "Job", "report-29167245", {}, "CronJob/report"),
    ("migrate-x2k4p", "Job", "migrate", {}, "Job/migrate"),
    ("agent-x2k4p", "DaemonSet", "agent", {}, "DaemonSet/agent"),
    ("db-2", "StatefulSet", "db", {}, "StatefulSet/db-2"),
    ("etcd-master", "Node", "master", {}, "Pod/etcd-master"),
    ("debug", "", "", {}, "Pod/debug"),
    ("w" * 52 + "-5d8f7x2k4p", "ReplicaSet", "w" * 52 + "-5d8f7c9b6", HASH, "Deployment/" + "w" * 52),
]


@pytest.mark.parametrize(("name", "kind", "owner", "labels", "workload"), PODS, ids=[pod[0] for pod in PODS])
def test_a_pod_its_recorded_owner_and_its_name_give_the_same_workload(name, kind, owner, labels, workload):
    owners = [{"kind": kind, "name": owner, "controller": True}] if kind else []
    pod = as_pod({"metadata": {"name": name, "namespace": "ns", "labels": labels, "ownerReferences": owners}})
    assert workload_of(pod) == f"ns/{workload}"
    assert workload_of_owner("ns", name, kind, owner) == f"ns/{workload}"
    assert workload_from_name("ns", name, {f"ns/{workload}"}) == f"ns/{workload}"


@pytest.mark.parametrize(
    ("text", "watts"), [("75", 75), (" 7.5 W", 7.5), ("0", 0), ("lots", None), ("-1", None), ("nan", None)]
)
def test_watts_come_from_the_annotation(text, watts):
    assert describe(as_pod(objects.pod("p", annotations={"kube-dovetail/watts": text}))).watts == watts
