"""Over generated clusters, no node measured above 90 % CPU gets more points than a like node below 50 %."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest

from extender.local import objects
from extender.sources.source import Samples
from sim.layout import CPU, GIB, HOUR_SECONDS
from tests.extender.offline import Offline, as_node

KINDS = ["plain"] * 12 + ["new", "silent", "virtual", "tiny", "lying"]
CORES = {"virtual": 10_000, "tiny": 1}
BAD = [np.nan, -1, np.inf, 1e6, 0]


def build(rng, extender):
    """By node: its kind, and the names of its pods."""
    nodes, owners = {}, [objects.replica_set(f"w{index}") for index in range(rng.randint(1, 6))]
    for owner in owners:
        owner["metadata"]["uid"] = "uid"
    for name in (f"n{index}" for index in range(rng.choice([3, 6, 20, 150]))):
        kind = rng.choice(KINDS)
        node = objects.node(name, CORES.get(kind, 16), CORES.get(kind, 16) * 4 * GIB)
        if kind == "new":
            node["metadata"]["creationTimestamp"] = datetime.fromtimestamp(
                extender.clock() + 3 * HOUR_SECONDS, UTC
            )
        extender.mirror.put_node(as_node(node))
        nodes[name] = kind, [f"{name}-{index}" for index in range(rng.randint(0, 3))]
        for pod in nodes[name][1]:
            asked = rng.choice([None, 0.05, 1, 4])
            extender.see(objects.pod(pod, asked, node_name=name, owner=rng.choice(owners)), "ADDED")
    return nodes, owners


def poll(rng, extender, nodes, shares):
    """One pod does most of a node's work, or none of it. Returns the shares that were truly reported."""
    now, reported = extender.clock(), {}
    for name, (kind, pods) in nodes.items():
        if kind in ("new", "silent"):
            continue
        cores = shares[name] * min(CORES.get(kind, 16), 16)
        parts = [rng.choice([0.01, 0.01, 0.9 * cores, rng.choice(BAD)]) for _ in pods]
        names = [f"default/{pod}" for pod in pods]
        extender.poller._record(Samples.of("pod", names, [(part, GIB / 4, now) for part in parts]))
        extender.poller._record(
            Samples.of("node", [name], [(rng.choice(BAD) if kind == "lying" else cores, GIB, now)])
        )
        if kind == "plain":
            reported[name] = shares[name]
    extender.state.refresh(now)
    return reported


@pytest.mark.parametrize(
    "options", [{}, {"policy": "greedy"}, {"policyOptions": {"objective": "pack"}}], ids=str
)
def test_a_hot_node_never_beats_a_cool_one(options):
    pairs = preferred = 0
    for seed in range(40):
        rng, extender = random.Random(seed), Offline({}, **options)
        nodes, owners = build(rng, extender)
        shares = {name: rng.choice([0.05, 0.3, 0.45, 0.7, 0.95]) for name in nodes}
        for _ in range(3):
            extender.clock.seconds += HOUR_SECONDS
            shares |= {name: rng.uniform(0.905, 1) for name in nodes if rng.random() < 0.1}
            measured = poll(rng, extender, nodes, shares)
        table = extender.state.nodes
        for index in range(4):
            offered = rng.sample(list(nodes), rng.randint(2, len(nodes)))
            peaks = {name: table.shares[table.row_of[name], CPU].max() for name in offered}
            hot = [name for name in offered if measured.get(name, 0) > 0.9]
            cool = [name for name in offered if measured.get(name, 1) < 0.5 and peaks[name] < 0.5]
            pod = objects.pod(f"new-{index}", rng.choice([None, 0.1, 0.9]), owner=rng.choice([None, *owners]))
            points = extender.prioritize(pod, offered)
            if hot and cool:
                hottest = max(points.get(name, 0) for name in hot)
                assert hottest <= min(points.get(name, 0) for name in cool), (seed, index)
                pairs += 1
                preferred += max(points.get(name, 0) for name in cool) > hottest
        assert extender.count("fallbacks_total", reason="error") == 0
    # Giving no points at all would pass the check above.
    assert pairs >= 60 and preferred >= 0.9 * pairs
