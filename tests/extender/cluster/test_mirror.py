import asyncio

import numpy as np
import pytest

from extender.local import objects
from tests.extender.offline import NOW, Offline

SHARES = {"quiet": 0.1, "warm": 0.6, "hot": 0.9}


def queued(name, priority=0, created="2025-01-01T00:00:00Z", scheduler="dovetail", **spec):
    pod = objects.pod(name, scheduler=scheduler)
    pod["metadata"] |= {"uid": name, "creationTimestamp": created}
    pod["spec"] |= {"priority": priority, **spec}
    return pod


def test_a_pod_asked_about_50_times_and_bound_elsewhere_counts_once_and_there():
    asked, never_asked = Offline(SHARES), Offline(SHARES)
    answers = [asked.prioritize(objects.pod("web", 4)) for _ in range(50)]
    assert answers == answers[:1] * 50
    assert asked.pod_counts() == {"quiet": 1}
    for extender in (asked, never_asked):
        extender.see(objects.pod("web", 4, node_name="hot"))
    asked.prioritize(objects.pod("web", 4))  # one that was overtaken by the watch
    asked.clock.seconds += 3600
    asyncio.run(asked.expire_assumptions())
    assert asked.pod_counts() == {"hot": 1}
    np.testing.assert_allclose(asked.state.nodes.shares, never_asked.state.nodes.shares, atol=1e-5)


def test_a_pod_that_is_never_bound_stops_counting():
    extender = Offline(SHARES)
    extender.see(queued("web"))
    extender.prioritize(queued("web"))
    for seconds, counts, pending in ((29, {"quiet": 1}, []), (30, {}, ["web"])):
        extender.clock.seconds = NOW + seconds
        asyncio.run(extender.expire_assumptions())
        assert (extender.pod_counts(), list(extender.state.pending)) == (counts, pending)


def test_pods_of_other_schedulers_count_and_finished_ones_do_not():
    extender = Offline(SHARES)
    for phase in ("Pending", "Running", "Succeeded", "Failed"):
        pod = objects.pod(phase, 1, scheduler="volcano", node_name="warm")
        extender.see(pod)
        extender.see(pod | {"status": {"phase": phase}})
    assert extender.pod_counts() == {"warm": 2}


def test_a_resize_changes_the_requests_but_not_the_count():
    extender = Offline(SHARES)
    for cores in (1, 3):
        extender.see(objects.pod("web", cores, node_name="warm"))
    assert extender.pod_counts() == {"warm": 1}
    assert extender.state.nodes.requested[:, 0].sum() == 3


def test_a_pod_seen_before_its_node_counts_once_the_node_is_there():
    extender = Offline(SHARES)
    for name in ("stays", "goes"):
        extender.see(objects.pod(name, node_name="late"))
    extender.mirror.drop_pod("default/goes")
    extender.add_node(objects.node("late", 0), None)
    assert extender.pod_counts() == {}
    extender.add_node(objects.node("late"), None)
    assert extender.pod_counts() == {"late": 1}


def test_the_queue_holds_this_schedulers_pods_by_priority_and_then_age():
    extender = Offline(SHARES)
    for pod in (
        queued("young", created="2025-01-03T00:00:00Z"),
        queued("old"),
        queued("urgent", 1000, "2025-01-04T00:00:00Z"),
        queued("gated", schedulingGates=[{"name": "quota"}]),
        queued("theirs", scheduler="default-scheduler"),
        queued("bound"),
        queued("bound", nodeName="hot"),
    ):
        extender.see(pod)
    extender.mirror.queue.sort()
    assert list(extender.state.pending) == ["urgent", "old", "young"]
    extender.mirror.queue.serve("default-scheduler")
    assert list(extender.state.pending) == ["theirs"]


@pytest.mark.parametrize("stopped_for_days", [0, 8])
def test_the_history_stays_bounded_while_workloads_churn(stopped_for_days):
    extender = Offline(SHARES, history={"maxWorkloads": 50})
    for index in range(1000):
        extender.see(objects.pod(f"job-{index}", node_name="warm"))
        extender.mirror.drop_pod(f"default/job-{index}")
        if index % 20 == 19:
            extender.state.refresh(NOW + index)
    extender.state.refresh(NOW + 1000 + stopped_for_days * 86_400)
    assert len(extender.state.workloads) == (0 if stopped_for_days else 50)
    assert len(extender.state.workloads.keys) <= 70
    assert not extender.mirror.bound and not extender.mirror.uid_of
