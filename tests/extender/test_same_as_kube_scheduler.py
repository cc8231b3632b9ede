"""On generated clusters and pods, `sim.kube` finds the nodes and the scores that the real scheduler logs."""

import os
import random
import re
from collections import Counter

import numpy as np
import pytest

from extender.cluster.workloads import describe
from extender.local import SchedulerProcess, objects, wait_until
from sim.kube.choice import SchedulerModel, minor_of
from sim.kube.feasibility import feasible_nodes
from sim.kube.preference_scores import preference_scores
from sim.policy import SchedulerProfile
from tests.extender import generated
from tests.extender.offline import Offline, as_pod

NODES, RUNNING, ASKED = 14, 25, 60
SCORED = re.compile(r'"Plugin scored node for pod" pod="[^/]+/(\S+)" plugin="(\w+)" node="(\S+)" score=(\d+)')


def populate(plane, rng):
    """An extender that has seen the same objects, as the API server completed them, and the ReplicaSets."""
    extender, create = Offline({}), plane.client.create
    for index in range(NODES):
        extender.add_node(create(generated.node(rng, f"n{index}")), None)
    owners = [create(objects.replica_set(name, namespace=ns)) for name in "ab" for ns in generated.NAMESPACES]
    for index in range(RUNNING):
        pod = create(generated.pod(rng, f"running-{index}", owners, f"n{rng.randrange(NODES)}"))
        if rng.random() < 0.15:
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            pod = plane.client.request("DELETE", path, {"gracePeriodSeconds": 600})
        extender.see(pod)
    return extender, owners


def modelled(state, pod, fit, minor):
    """By plugin, then by feasible node."""
    rows = np.flatnonzero(feasible_nodes(state, pod))
    names = [state.nodes.keys[row] for row in rows]
    if len(rows) < 2:
        return names, {}
    scores, no_points = preference_scores(state, pod.constraints, rows), np.zeros(len(rows))
    for plugin, profile in (
        ("Fit", SchedulerProfile(fit, False)),
        ("BalancedAllocation", SchedulerProfile("off")),
    ):
        scores[f"NodeResources{plugin}"] = SchedulerModel(profile, minor, preferences=False).totals(
            state, pod, rows, no_points
        )
    scores["total"] = SchedulerModel(SchedulerProfile(fit), minor).totals(state, pod, rows, no_points)
    return names, {plugin: dict(zip(names, each.tolist(), strict=True)) for plugin, each in scores.items()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("DOVETAIL_TEST_CLUSTERS", 4))))
def test_the_same_nodes_are_feasible_and_the_scores_agree(plane, seed):
    rng, fit = random.Random(seed), ("least", "most")[seed % 2]
    extender, owners = populate(plane, rng)
    minor, expected, landed = minor_of(plane.version), {}, {}

    def tried(pod):
        found = plane.client.read(pod)
        return found if found["spec"].get("nodeName") or found["status"].get("conditions") else None

    with SchedulerProcess(plane, scoring=f"{fit.title()}Allocated", verbosity=10) as scheduler:
        for name in (f"asked-{index}" for index in range(ASKED)):
            pod = plane.client.create(generated.pod(rng, name, owners))
            expected[name] = modelled(extender.state, describe(as_pod(pod)), fit, minor)
            pod = wait_until(lambda pod=pod: tried(pod), name)
            landed[name] = pod["spec"].get("nodeName")
            if landed[name]:
                extender.see(pod)
            else:
                plane.client.delete(pod)
        logged = {name: {} for name in expected}
        for name, plugin, node, score in SCORED.findall(scheduler.log()):
            logged[name].setdefault(plugin, {})[node] = int(score)

    decisive = Counter()
    for name, (feasible, scores) in expected.items():
        # With one feasible node or none, it scores nothing.
        assert set(feasible) == set(logged[name].get("NodeResourcesFit", filter(None, [landed[name]]))), name
        for plugin, by_node in logged[name].items():
            differs = len(set(by_node.values())) > 1
            decisive[plugin] += differs
            if differs or plugin in scores:
                assert scores.get(plugin) == by_node, (name, plugin)
        if scores:
            assert scores["total"][landed[name]] == max(scores["total"].values()), name
    assert decisive["NodeResourcesFit"] >= ASKED / 4 and len(+decisive) >= 5, decisive
