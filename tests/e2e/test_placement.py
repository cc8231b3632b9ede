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
            lambda: all(points(sleeper(namespace)).get(node, 0) == 10 for node in calm),
            "the extender to tell the burner's node from the others",
        )

    def compare(name, replicas, **spec):
        stock = deploy(cluster, namespace, f"{name}-stock", replicas, "default-scheduler", **spec)
        ours = deploy(cluster, namespace, name, replicas, "dovetail", **spec)
        print(f"Deployment {name}: default-scheduler chose {sorted(stock)}, dovetail chose {sorted(ours)}")
        return stock.count(hot_node), ours.count(hot_node)

    print(f"\nThe burner is on {hot_node}, which is the least requested node.")
    assert compare("single", 1) == (1, 0)
    assert compare("pair", 2) == (1, 0)
    # A constraint of its own, over zones that this cluster lacks, replaces the default spreading.
    by_zone = {"topologyKey": "example.com/zone", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    assert compare("unspread", 3, topologySpreadConstraints=[by_zone]) == (3, 0)
    # With that spreading, a busy node still beats a third replica on a calm one: weight 1 is meant to lose.
    stock, ours = compare("crowd", 2 * len(calm) + 2)
    assert 0 < ours <= stock

    assert place(cluster, sleeper(namespace, annotations={"kube-dovetail/opt-out": "true"})) == hot_node
    assert release.refusals() == []
