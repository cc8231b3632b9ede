import pytest

from extender.local import objects
from sim.clock import ManualClock
from tests.extender.calling import scores
from tests.extender.offline import NOW, as_pod
from tests.extender.scripted_server import steady_cluster

# No API server would take these names, but a metric label or a hand-made request can hold anything.
MARKUP = "<img src=x onerror=document.title='taken'>"
SHARES = {f"node-{index:03}": 0.15 + index / 360 for index in range(299)} | {MARKUP: 0.13}


@pytest.fixture(scope="module")
def extender(tmp_path_factory):
    """300 nodes from 13 to 98 % busy, and one decision, whose pod landed on the busiest."""
    clock = ManualClock(NOW)
    with (
        steady_cluster(SHARES, clock) as server,
        server.extender(tmp_path_factory.mktemp("admin"), clock) as running,
    ):
        running.shares, running.markup = SHARES, MARKUP
        scores(running, objects.pod("web", 2, namespace="shop"), SHARES)
        bound = as_pod(objects.pod("web", 2, namespace="shop", node_name="node-298"))
        running.call(lambda: running.service.pod_store.put(bound, "MODIFIED"))
        yield running
