"""Comparisons whose figures the test chooses."""

from collections import defaultdict

import numpy as np

from policies.comparison.results import Comparison
from policies.comparison.runs import RunResult


def result(**measures):
    return RunResult(defaultdict(float, measures), 3600, np.array([[0.2, 1.0, 1.2, np.nan]], np.float32), ())


def comparison_of(unserved, kind="standard", nodes=10, **pending):
    """`unserved` gives each policy's value by seed, which is also its share of hot nodes."""
    runs = {
        name: [
            result(
                unserved_cpu=value, hot_node_share=value, node_hours=nodes, pending_cpu=pending.get(name, 0)
            )
            for value in values
        ]
        for name, values in unserved.items()
    }
    seeds = list(range(len(next(iter(runs.values())))))
    scenario = {
        "kind": kind,
        "trace": "made-up",
        "nodes": nodes,
        "autoscale": False,
        "growth": 1.5,
        "seeds": seeds,
    }
    return Comparison(scenario, ["Made up."], runs)
