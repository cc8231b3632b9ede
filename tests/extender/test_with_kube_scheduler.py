"""The default policy steering the real kube-scheduler."""

import ssl
from collections import Counter
from http.client import HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

from extender.cluster.workloads import describe
from extender.embedded import EmbeddedExtender
from extender.local import ExtenderStanza, SchedulerProcess, Usage, objects, wait_until
from extender.local.certificates import Authority
from extender.options import ServeOptions
from sim.kube.choice import SchedulerModel, minor_of
from sim.layout import GIB
from tests.extender.calling import admin, metric
from tests.extender.offline import Offline, as_pod

GPU = {"nvidia.com/gpu": 1}


def make_nodes(plane, cpu_shares, **details):
    """Nodes of 16 cores that use these shares of them."""
    for name in cpu_shares:
        plane.client.create(objects.node(name, **details.get(name, {})))
    plane.metrics.report({name: Usage(16 * share, 8 * GIB) for name, share in cpu_shares.items()})


def place(plane, names, scheduler="dovetail", **details):
    for name in names:
        plane.client.create(objects.pod(name, scheduler=scheduler, **details))
    return plane.client.wait_bound(names)


def steered_by(plane, extender, **stanza):
    return SchedulerProcess(plane, "dovetail", ExtenderStanza(extender.webhook_url, **stanza))


def requests_mislead(plane):
    make_nodes(plane, {"busy": 0.70, "quiet": 0.15})
    for node, requested in (("busy", 0.1), ("quiet", 0.7)):
        plane.client.create(objects.pod(f"on-{node}", 16 * requested, 64 * GIB * requested, node_name=node))
    plane.metrics.report(
        {"busy": Usage(11.2, 8 * GIB), "quiet": Usage(2.4, 8 * GIB)},
        {"on-busy": Usage(11, 7 * GIB), "on-quiet": Usage(2.2, 7 * GIB)},
    )


@pytest.mark.parametrize("names_only", [True, False], ids=["names", "whole nodes"])
def test_a_node_10_percent_requested_and_70_used_loses_to_one_70_requested_and_15_used(
    plane, start, names_only
):
    requests_mislead(plane)
    extender = start()
    with SchedulerProcess(plane), steered_by(plane, extender, names_only=names_only):
        assert place(plane, ["ours"], cpu_cores=0.5) == {"ours": "quiet"}
        assert place(plane, ["stock"], "default-scheduler", cpu_cores=0.5) == {"stock": "busy"}
    extender.catch_up()
    assert admin(extender, "/api/decisions/default/ours")["landed"]["node"] == "quiet"
    assert metric(extender, "bindings_total", result="first_choice") == 1
    assert metric(extender, "bindings_with_safer_choice_total") == 0


def foreseen(cores, shares, pods, minor):
    """Each pod's node by `sim.kube`, for a burst in which the scheduler meets no tie."""
    extender, nodes = Offline({}), {}
    extender.advisor.kubernetes_minor = minor
    for name, size in cores.items():
        extender.add_node(objects.node(name, size), shares[name] * size / 16)
    for pod in pods:
        points, described = extender.prioritize(pod), describe(as_pod(pod))
        extender.mirror.forget_assumption(described.uid)
        sent = np.array([points.get(name, 0.0) for name in cores])
        totals = SchedulerModel(minor=minor).totals(extender.state, described, np.arange(len(cores)), sent)
        assert np.count_nonzero(totals == totals.max()) == 1, "a tie, which the scheduler breaks by chance"
        extender.mirror.assume(described, int(totals.argmax()))
        nodes[pod["metadata"]["name"]] = list(cores)[totals.argmax()]
    return nodes


def test_twenty_pods_back_to_back_do_not_pile_onto_the_one_idle_node(plane, start):
    """The nodes differ in size. Among equal ones our guess and the scheduler's draw part ways, and the count
    then depends on how late the watch is."""
    cores, shares = {"idle": 16, "a": 12, "b": 14, "c": 16}, {"idle": 0.02, "a": 0.55, "b": 0.55, "c": 0.55}
    plane.client.create_all(objects.node(name, size) for name, size in cores.items())
    plane.metrics.report({name: Usage(size * shares[name], 8 * GIB) for name, size in cores.items()})
    pods = [objects.pod(f"burst-{index}", cpu_cores=0.75, scheduler="dovetail") for index in range(20)]
    expected = Counter(foreseen(cores, shares, pods, minor_of(plane.version)).values())
    plane.client.create_all(pods)
    extender = start()
    wait_until(lambda: extender.service.advisor.kubernetes_minor == minor_of(plane.version), "the version")
    reads = plane.metrics.reads
    # All twenty would fit there, and all are queued before the scheduler starts.
    with steered_by(plane, extender):
        counts = Counter(plane.client.wait_bound(pod["metadata"]["name"] for pod in pods).values())
    assert plane.metrics.reads == reads
    assert counts == expected
    assert 8 <= counts["idle"] <= 14, counts
    assert len(counts) == 4


def test_twelve_replicas_on_a_calm_three_zone_cluster_spread_as_they_do_without_us(plane, start):
    shares = {f"n{index}": 0.05 + 0.03 * index for index in range(6)}
    make_nodes(plane, shares, **{name: {"zone": f"z{index % 3}"} for index, name in enumerate(shares)})
    extender = start()
    spread = {}
    owners = {name: plane.client.create(objects.replica_set(name)) for name in ("dovetail", "stock")}
    with SchedulerProcess(plane, "stock"), steered_by(plane, extender):
        for name, owner in owners.items():
            nodes = place(plane, [f"{name}-{index}" for index in range(12)], name, owner=owner)
            spread[name] = Counter(nodes.values())
    assert spread["dovetail"] == spread["stock"] == dict.fromkeys(shares, 2)
    assert metric(extender, "decisions_total") == 12


def test_gpu_pods_and_nodes_are_left_alone(plane, start):
    with_gpu = {"extended": {"nvidia.com/gpu": 4}}
    make_nodes(
        plane,
        {"gpu-idle": 0.01, "gpu-hot": 0.95, "warm": 0.5, "hot": 0.9},
        **{"gpu-idle": with_gpu, "gpu-hot": with_gpu},
    )
    plane.client.create(objects.pod("tips-the-stock-scores", 2, 8 * GIB, node_name="gpu-idle"))
    extender = start()
    with steered_by(plane, extender):
        assert place(plane, ["trainer"], extended=GPU) == {"trainer": "gpu-hot"}
        assert place(plane, ["web"], cpu_cores=1) == {"web": "warm"}
    assert admin(extender, "/api/decisions/default/trainer")["outcome"] == "extended_resources"
    assert {each["node"] for each in admin(extender, "/api/decisions/default/web")["best"]} == {"warm", "hot"}


def test_pods_still_bind_with_the_extender_stopped(plane):
    requests_mislead(plane)
    options = ServeOptions(kubeconfig=plane.kubeconfig, listen="127.0.0.1:0", admin_listen="127.0.0.1:0")
    extender = EmbeddedExtender(options).__enter__()
    with steered_by(plane, extender, filter=True):
        try:
            assert place(plane, ["before"]) == {"before": "quiet"}
        finally:
            extender.__exit__()
        assert place(plane, ["after"]) == {"after": "busy"}


def test_pods_still_bind_with_every_node_stale(plane, start):
    requests_mislead(plane)
    plane.metrics.status = 500
    extender = start(overrides={"filter": {"enabled": True, "maxCpu": 0.01}})
    with steered_by(plane, extender, filter=True, ignorable=False):
        assert place(plane, ["web"]) == {"web": "busy"}
    assert metric(extender, "fallbacks_total", reason="all_stale") == 1


@pytest.mark.parametrize("names_only", [True, False], ids=["names", "whole nodes"])
def test_the_filter_keeps_pods_off_a_hot_node_but_never_leaves_one_pending(plane, start, names_only):
    make_nodes(plane, {"hot": 0.95, "warm": 0.6})
    stock_scores = {"policy": "kube-default", "filter": {"enabled": True}}
    extender = start(overrides=stock_scores)
    with steered_by(plane, extender, filter=True, ignorable=False, names_only=names_only):
        assert set(place(plane, ["a", "b", "c"], cpu_cores=1).values()) == {"warm"}
        assert place(plane, ["too-much"], cpu_cores=6)["too-much"] in ("hot", "warm")
    assert metric(extender, "filtered_nodes_total") == 3


def test_shadow_changes_no_placement_and_reports_what_it_would_have_chosen(plane, start):
    requests_mislead(plane)
    extender = start(overrides={"mode": "shadow"})
    with steered_by(plane, extender):
        assert place(plane, ["web"], cpu_cores=0.5) == {"web": "busy"}
    extender.catch_up()
    decision = admin(extender, "/api/decisions/default/web")
    assert (decision["outcome"], decision["best"][0]["node"]) == ("withheld", "quiet")
    assert metric(extender, "bindings_total", mode="shadow", result="other") == 1
    landed, chosen = (
        metric(extender, "binding_forecast_peak_sum", node=n) for n in ("landed", "first_choice")
    )
    assert landed - chosen == pytest.approx(0.70 - 0.15, abs=0.01)


def test_observe_judges_the_default_scheduler_with_read_only_rights(plane, start):
    requests_mislead(plane)
    rules = [
        {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list", "watch"]},
        {"apiGroups": ["metrics.k8s.io"], "resources": ["nodes", "pods"], "verbs": ["list"]},
    ]
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "observer"}}
    plane.client.create(head | {"kind": "ClusterRole", "rules": rules})
    grant = {
        "roleRef": {"kind": "ClusterRole", "name": "observer"},
        "subjects": [{"kind": "User", "name": "observer"}],
    }
    plane.client.create(head | {"kind": "ClusterRoleBinding"} | grant)
    extender = start(overrides={"mode": "observe"}, kubeconfig=plane.kubeconfig_for("observer"))
    extender.poll()
    with SchedulerProcess(plane):
        assert place(plane, ["web"], "default-scheduler") == {"web": "busy"}
    extender.catch_up()
    assert metric(extender, "bindings_total", mode="observe", result="other") == 1
    assert metric(extender, "bindings_with_safer_choice_total", mode="observe") == 1
    assert admin(extender, "/api/decisions/default/web")["best"][0]["node"] == "quiet"


def test_tls_admits_the_scheduler_by_its_certificate_and_takes_up_a_renewal(plane, start, tmp_path):
    requests_mislead(plane)
    authority, stranger = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    serving, client = authority.issue("extender"), authority.issue("scheduler")
    extender = start(tls_cert=serving.certificate, tls_key=serving.key, tls_client_ca=authority.certificate)
    files = {"caFile": authority.certificate, "certFile": client.certificate, "keyFile": client.key}
    with steered_by(plane, extender, tls={key: str(path) for key, path in files.items()}):
        assert place(plane, ["web"]) == {"web": "quiet"}

    def admitted(trusted, pair):
        context = ssl.create_default_context(cafile=trusted)
        if pair:
            context.load_cert_chain(*pair)
        connection = HTTPSConnection(urlsplit(extender.webhook_url).netloc, context=context, timeout=10)
        try:
            connection.request("POST", "/prioritize", b"{}")
            return connection.getresponse().status == 400
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()

    old_ca = tmp_path / "old-ca.crt"
    old_ca.write_bytes(authority.certificate.read_bytes())
    newcomer = stranger.issue("scheduler")
    assert admitted(old_ca, client)
    assert not admitted(old_ca, None)
    assert not admitted(old_ca, newcomer)

    renewed = (*stranger.issue("extender"), stranger.certificate)
    for old, new in zip((*serving, authority.certificate), renewed, strict=True):
        old.write_bytes(new.read_bytes())
    wait_until(lambda: admitted(stranger.certificate, newcomer), "the new certificates", 10)
    assert not admitted(stranger.certificate, client)
    assert not admitted(stranger.certificate, None)
