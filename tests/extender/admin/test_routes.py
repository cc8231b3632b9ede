import re
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web

from extender.local import objects
from sim.clock import ManualClock
from sim.clusters import MetricCluster
from sim.layout import HOUR_SECONDS
from tests.extender.calling import admin, metric, request, scores
from tests.extender.offline import NOW
from tests.extender.scripted_server import steady_cluster

PRIVATE = ["/", "/api/status", "/api/heatmap", "/api/decisions", "/api/decisions/shop/web", "/snapshot"]
PUBLIC = ["/livez", "/readyz", "/metrics"]


def statuses(extender, paths, **headers):
    return {request(extender.admin_url, "GET", path, headers=headers)[0] for path in paths}


def test_the_page_is_for_loopback_and_the_probes_for_anyone(extender, monkeypatch):
    assert statuses(extender, PRIVATE) == statuses(extender, PRIVATE, Host="localhost:1234") == {200}
    assert statuses(extender, PRIVATE, Host="rebound.example.com") == {403}
    monkeypatch.setattr(web.BaseRequest, "remote", "10.0.0.7")
    assert (statuses(extender, PRIVATE), statuses(extender, PUBLIC)) == ({403}, {200})


@pytest.mark.parametrize(
    ("access", "host", "status"), [("any", "dovetail.example.com", 200), ("none", "localhost", 403)]
)
def test_the_page_can_be_opened_or_closed(tmp_path, access, host, status):
    with (
        steady_cluster({}) as server,
        server.extender(tmp_path, overrides={"page": {"access": access}}) as extender,
    ):
        assert statuses(extender, ["/", "/api/heatmap"], Host=host) == {status}


def test_nothing_can_be_changed_through_it(extender):
    assert {request(extender.admin_url, "POST", path, {})[0] for path in PRIVATE} == {405}


def test_zooming_reaches_every_node_once_and_a_cell_is_the_least_of_its_nodes(extender):
    def nodes_under(path):
        view = admin(extender, f"/api/heatmap?path={','.join(map(str, path))}")
        for index, cell in enumerate(view["cells"]):
            below = list(nodes_under([*path, index])) if view["level"] else [cell]
            assert cell["nodes"] == len(below)
            assert cell["percent"] == np.min([node["percent"] for node in below], axis=0).tolist()
            yield from below

    assert [node["first"] for node in nodes_under([])] == sorted(extender.shares, key=extender.shares.get)
    assert statuses(extender, [f"/api/heatmap?path={path}" for path in ("2", "-1", "0,0,0")]) == {404}
    assert statuses(extender, ["/api/heatmap?path=x", "/api/heatmap?resource=disk"]) == {400}


def test_the_snapshot_opens_as_a_simulated_cluster(extender, tmp_path):
    (tmp_path / "snapshot").write_bytes(request(extender.admin_url, "GET", "/snapshot")[1])
    served = extender.inspect(lambda state: state.nodes.shares[state.nodes.rows()])
    np.testing.assert_array_equal(MetricCluster.from_snapshot(tmp_path / "snapshot").machines.usage, served)


def test_no_series_is_added_by_more_pods_or_nodes(extender):
    def series():
        text = request(extender.admin_url, "GET", "/metrics")[1].decode()
        return [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]

    before = series()
    for index in range(20):
        scores(
            extender, objects.pod(f"p{index}", namespace=f"ns{index}"), [*extender.shares, f"stray-{index}"]
        )
    assert series() == before
    assert not any("node-0" in line or "shop" in line for line in before)


def test_every_metric_is_documented_and_no_other(extender):
    text = request(extender.admin_url, "GET", "/metrics")[1].decode()
    served = {name for name in re.findall(r"# TYPE (dovetail_\w+)", text) if not name.endswith("_created")}
    page = (Path(__file__).parents[3] / "docs/observability.md").read_text()
    assert set(re.findall(r"^\| `(dovetail_\w+)", page, re.MULTILINE)) == served


def test_the_forecast_error_compares_an_hour_with_what_was_expected_of_it(tmp_path):
    clock, shares = ManualClock(NOW), {"rises": 0.2, "stays": 0.5}
    with steady_cluster(shares, clock) as server, server.extender(tmp_path, clock) as extender:
        shares["rises"], clock.seconds = 0.6, NOW + HOUR_SECONDS
        extender.poll()
        assert metric(extender, "forecast_error_ratio", resource="cpu") == pytest.approx(0.4 / 2)
        assert metric(extender, "forecast_error_ratio", resource="memory") == pytest.approx(0, abs=1e-6)
        assert metric(extender, "history_coverage_ratio", kind="nodes") == 2 / 168
