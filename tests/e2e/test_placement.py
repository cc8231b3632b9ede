from tests.e2e.cluster import PATIENCE_SECONDS, eventually
from tests.e2e.workloads import deploy, place, sleeper


def test_new_pods_avoid_the_node_that_burns_cpu(cluster, release, namespace, hot_node):
    release.install()
    pods = release.pods()
    assert len({pod["spec"]["nodeName"] for pod in pods}) == 2
    assert "Succeeded" in release.helm("test", f"--timeout={PATIENCE_SECONDS}s")
    calm = {node["metadata"]["name"] for node in cluster.workers()} - {hot_node}
    release.wait_for_usage()
    with release.asking() as points:
        # The chart's own start is a burst of CPU on every node, and has to fade first.
        eventually(
            lambda: all(points(sleeper(namespace)).get(node, 0) >= 8 for node in calm),
            "the extender to tell the burner's node from the others",
        )

    # At weight 1, spreading the replicas of one workload outranks load. A constraint of their own, over
    # zones that this cluster does not have, replaces the default spreading.
    by_zone = {
        "topologySpreadConstraints": [
            {"topologyKey": "example.com/zone", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        ]
    }
    print(f"\nThe burner is on {hot_node}, which is the least requested node.")
    for name, replicas, spec in (("single", 1, {}), ("three", 3, by_zone)):
        stock = deploy(cluster, namespace, f"{name}-stock", replicas, "default-scheduler", **spec)
        ours = deploy(cluster, namespace, name, replicas, "dovetail", **spec)
        print(f"{replicas} replicas: default-scheduler chose {stock}, dovetail chose {ours}")
        assert stock == [hot_node] * replicas
        assert set(ours) <= calm

    assert place(cluster, sleeper(namespace, annotations={"kube-dovetail/opt-out": "true"})) == hot_node
    assert release.refusals() == []
