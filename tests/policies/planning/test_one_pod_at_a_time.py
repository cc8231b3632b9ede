"""The planning policies as a scheduler meets them."""

import numpy as np
import pytest

from policies.options import PolicyOptions, SelectorOptions, WindowOptions
from policies.planning.orders import ORDERS
from policies.planning.watts import WattsEstimate
from policies.planning.window import MAX_WINDOW, Window
from policies.registry import POLICY_NAMES, load_policy
from sim.layout import GIB
from sim.power import NodePower, PowerModel
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

TASKS = {"a": (2, 55), "b": (4, 81), "c": (1, 20), "d": (3, 75), "e": (1, 10), "f": (2, 50)}


class Cluster:
    """Nodes n0, n1, ... of 8 cores, added last first, so that rows are not in order of name."""

    def __init__(self, policy="switching", nodes=2, **options):
        self.policy, self.state = load_policy(policy, PolicyOptions(**options)), ClusterState(0.0)
        self.switches = []
        for index in reversed(range(nodes)):
            self.state.set_node(f"n{index}", (8, 64 * GIB), 1000, {"pool": str(index)})

    def queue(self, tasks):
        pods = {uid: Pod(uid, uid, (cores, GIB / 16), watts=watts) for uid, (cores, watts) in tasks.items()}
        self.state.pending.update(pods)
        return list(pods.values())

    def place(self, pod, offered=None):
        nodes = self.state.nodes
        rows = np.array([nodes.row_of[name] for name in offered or nodes])
        rows = rows[nodes.requested[rows, 0] + pod.requests[0] <= 8]
        advice = self.policy.advise(self.state, pod, rows)
        assert sorted(advice.points) == [0] * (len(rows) - 1) + [10]
        self.switches += [advice.switch] if advice.switch else []
        self.note = advice.note
        self.state.pending.pop(pod.uid, None)
        self.state.place(pod, rows[advice.points.argmax()], self.state.now)
        return nodes.keys[rows[advice.points.argmax()]]

    def burst(self, name, light, heavy):
        watts = [10] * light + [80] * heavy
        return self.queue({f"{name}{index}": (0.01, each) for index, each in enumerate(watts)})

    def window(self, **options):
        window = Window(WindowOptions(**options))
        window.update(self.state, next(iter(self.state.pending.values())))
        return "".join(pod.uid for pod in window.pods)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    ("policy", "on_first_node"),
    [("first-fit", "acef"), ("bin-packing", "acef"), ("max-min", "bde"), ("max-greedymins", "bcef")],
)
def test_the_plan_holds_in_whatever_order_the_scheduler_asks(policy, on_first_node, backwards):
    cluster = Cluster(policy)
    placed = {pod.uid: cluster.place(pod) for pod in cluster.queue(TASKS)[:: -1 if backwards else 1]}
    assert placed == {uid: "n0" if uid in on_first_node else "n1" for uid in TASKS}


def test_it_plans_again_when_the_planned_node_is_not_on_offer():
    cluster = Cluster("max-min", nodes=3)
    first, *others = cluster.queue(TASKS)
    assert cluster.place(first, ["n0", "n2"]) == "n2"
    assert cluster.note == "max-min planned it for n2"
    assert [cluster.place(pod) for pod in others] == ["n0", "n2", "n0", "n0", "n2"]


def test_a_planned_node_may_be_deleted_and_its_row_reused():
    cluster = Cluster("first-fit")
    first, second, *_ = cluster.queue(TASKS)
    assert cluster.place(first) == "n0"
    cluster.state.remove_node("n1")
    cluster.state.set_node("added", (8, 64 * GIB))
    assert cluster.place(second) == "added"


@pytest.mark.parametrize("policy", [*ORDERS, "switching"])
def test_with_an_empty_queue_a_pod_takes_the_first_node_with_room(policy):
    cluster = Cluster(policy)
    assert [cluster.place(Pod(uid, "w", (3, GIB))) for uid in "xyz"] == ["n0", "n0", "n1"]


def test_the_window_is_the_longest_prefix_that_fits_what_is_free():
    cluster = Cluster(nodes=1)
    cluster.queue(TASKS)
    assert cluster.window() == "abc"  # 7 of 8 cores; e would fit, but comes after d
    assert (cluster.window(size=2), cluster.window(size=100)) == ("ab", "abcdef")
    cluster.state.place(Pod("hungry", "w", (0.0, 64 * GIB - GIB / 8)), 0, 0.0)
    assert cluster.window() == "ab"
    cluster.state.place(Pod("busy", "w", (7.0, 0.0)), 0, 0.0)
    assert cluster.window() == ""


def test_a_window_of_0_keeps_the_policy_and_later_pods_are_still_placed():
    cluster = Cluster()
    for pod in cluster.burst("first", 1, 1):
        cluster.place(pod)
    cluster.queue({"too-large": (100, 80)})
    assert [cluster.place(pod) for pod in cluster.burst("second", 3, 0)] == ["n0"] * 3
    assert [switch.policy for switch in cluster.switches] == ["max-min"]


def test_a_very_long_queue_is_taken_in_parts():
    cluster = Cluster()
    cluster.place(cluster.burst("p", MAX_WINDOW + 1, 0)[0])
    assert cluster.switches[0].window == MAX_WINDOW


def test_the_next_policy_is_chosen_when_the_window_has_been_placed():
    cluster = Cluster()
    for name, mix in {"a": (10, 1), "b": (9, 1), "c": (1, 10), "d": (4, 1)}.items():
        for pod in cluster.burst(name, *mix):
            cluster.place(pod)
    assert [(s.previous, s.policy, s.window, s.ratio) for s in cluster.switches] == [
        (None, "bin-packing", 11, 10),
        ("bin-packing", "first-fit", 11, 0.1),
        ("first-fit", "max-greedymins", 5, 4),
    ]


@pytest.mark.parametrize(("seconds", "policies"), [(29, ["bin-packing"]), (30, ["bin-packing", "first-fit"])])
def test_or_when_it_has_timed_out(seconds, policies):
    cluster = Cluster()
    _never_asked_about, asked = cluster.burst("light", 2, 0)
    cluster.place(asked)
    heavy = cluster.burst("heavy", 0, 10)
    cluster.state.refresh(seconds)
    cluster.place(heavy[0])
    assert [switch.policy for switch in cluster.switches] == policies


def test_a_fixed_size_with_round_robin():
    cluster = Cluster(
        window=WindowOptions(size=2), selector=SelectorOptions(by="roundRobin", first="max-min")
    )
    for pod in cluster.burst("p", 5, 0):
        cluster.place(pod)
    assert [(s.policy, s.window) for s in cluster.switches] == [
        ("max-min", 2),
        ("first-fit", 2),
        ("bin-packing", 1),
    ]


@pytest.mark.parametrize("member", sorted(set(POLICY_NAMES) - {"switching"}))
def test_any_registered_policy_can_be_listed_and_answers_as_it_does_alone(member):
    def points(cluster):
        state = cluster.state
        state.record_nodes(np.arange(3), np.array([[7.5, GIB], [1, GIB], [4, GIB]]), 1.0)
        state.refresh(1.0)
        cluster.policy.observe(state)
        return cluster.policy.advise(state, cluster.queue(TASKS)[0], np.arange(3)).points.tolist()

    assert points(Cluster(nodes=3, switching={member: {"taskDist": 1}})) == points(Cluster(member, nodes=3))


def test_undeclared_watts_follow_the_forecast_cpu_and_the_nodes_models():
    state = Cluster().state
    state.workloads.record(np.array([state.workloads.add("known")]), np.array([[0.5, GIB]]), 0.0)
    pods = [Pod("a", "known", (4, GIB)), Pod("b", "new", (2, GIB)), Pod("c", "known", (4, GIB), watts=0.0)]
    # (200 W of the default node + 40 W of the labelled one) / 16 cores
    watts = WattsEstimate(PowerModel((NodePower(60, 100, {"pool": "1"}),)))(state, pods)
    assert watts.tolist() == pytest.approx([0.5 * 15, 2 * 15, 0])
