"""In `observe`, a node that the pod could not have had must not be reported as a better choice."""

import pytest

from extender.cluster.feasibility import REQUIRED, feasible_nodes
from extender.cluster.workloads import describe
from extender.local import objects
from tests.extender.offline import Offline, as_pod


def node_affinity(*expressions):
    terms = [{"matchExpressions": [expression]} for expression in expressions]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


DAEMON = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["landed"]}]}
SITUATIONS = {
    "plain": ({}, {"plain", "ssd"}),
    "selector": ({"nodeSelector": {"disk": "ssd"}}, {"ssd"}),
    "toleration": ({"tolerations": [{"key": "team", "value": "a"}]}, {"plain", "ssd", "tainted"}),
    "wrong toleration": ({"tolerations": [{"key": "team", "value": "b"}]}, {"plain", "ssd"}),
    "tolerates all": ({"tolerations": [{"operator": "Exists"}]}, {"plain", "ssd", "tainted", "cordoned"}),
    "not in": (node_affinity({"key": "disk", "operator": "NotIn", "values": ["ssd"]}), {"plain"}),
    "greater": (node_affinity({"key": "generation", "operator": "Gt", "values": ["4"]}), {"ssd"}),
    "either term": (
        node_affinity({"key": "disk", "operator": "Exists"}, {"key": "disk", "operator": "DoesNotExist"}),
        {"plain", "ssd"},
    ),
    "a DaemonSet's pod": ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [DAEMON]}}}}, set()),
    "anti-affinity": ({"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"}]}}}, None),
    "a volume": ({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}, None),
    "hard spreading": ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, None),
    "soft spreading": (
        {"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]},
        {"plain", "ssd"},
    ),
}


@pytest.mark.parametrize(("spec", "others"), SITUATIONS.values(), ids=SITUATIONS)
def test_the_other_nodes_that_a_pod_could_have_had(spec, others):
    extender = Offline({"plain": 0.1, "landed": 0.9, "full": 0.1})
    extender.see(objects.pod("fills-it", 15.5, node_name="full"))
    taint = {"key": "team", "value": "a", "effect": "NoSchedule"}
    extender.add_node(objects.node("ssd", labels={"disk": "ssd", "generation": "5"}), 0.1)
    extender.add_node(objects.node("tainted") | {"spec": {"taints": [taint]}}, 0.1)
    extender.add_node(objects.node("cordoned") | {"spec": {"unschedulable": True}}, 0.1)
    extender.add_node(objects.node("gpu", extended={"nvidia.com/gpu": 1}), 0.1)
    pod = objects.pod("web", 1, node_name="landed")
    pod["spec"] |= spec
    rows = feasible_nodes(extender.mirror, as_pod(pod), describe(as_pod(pod)))
    if others is None:
        assert rows is None
    else:
        assert {extender.state.nodes.keys[row] for row in rows} == {"landed", *others}
