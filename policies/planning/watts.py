"""What a pending pod will draw."""

from collections.abc import Sequence

import numpy as np

from sim.layout import CPU, Doubles
from sim.power import PowerModel
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod


def pod_watts(state: ClusterState, pods: Sequence[Pod], power: PowerModel) -> Doubles:
    """A pod's declared watts, else its mean forecast CPU at the cluster's mean watts per core."""
    per_core = 0.0
    if any(pod.watts is None for pod in pods):
        rows = state.nodes.rows()
        models = (power.of(state.nodes.labels[row]) for row in rows.tolist())
        dynamic = sum(model.peak_watts - model.idle_watts for model in models)
        per_core = dynamic / state.nodes.allocatable[rows, CPU].sum()
    return np.array(
        [per_core * float(state.profile(pod)[CPU].mean()) if pod.watts is None else pod.watts for pod in pods]
    )
