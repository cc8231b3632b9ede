"""A state that lives through hours, with samples that a test dictates."""

import numpy as np

from sim.layout import CPU, GIB, HOUR_SECONDS
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod

MONDAY = 1_767_571_200.0


class Living(ClusterState):
    """Each pod has a node of 10 cores to itself, of the pod's name."""

    def __init__(self, now=MONDAY):
        super().__init__(now)

    def start(self, name, workload="ns/Deployment/web", cores=1.0, limit=0.0, **node):
        pod = Pod(name, workload, (cores, GIB), (limit, 0.0))
        self.place(pod, self.set_node(name, (10, 40 * GIB), **node), self.now)
        return pod

    def measure(self, now, cores):
        """`cores` is by pod, or one number for all."""
        self.follow_clock(now)
        names = list(self.pods)
        usage = np.array(
            [[cores[name] if isinstance(cores, dict) else cores, GIB] for name in names]
        ).reshape(-1, 2)
        self.record_pods(np.array([self.pods.row_of[name] for name in names], int), usage, now)
        self.record_nodes(np.array([self.nodes.row_of[name] for name in names], int), usage, now)
        self.refresh(now)

    def live(self, hours, cores):
        """A sample an hour. `cores` may be a function of the hour of the day, in UTC."""
        for _ in range(hours):
            now = self.now + HOUR_SECONDS
            self.measure(now, cores(int(now // HOUR_SECONDS) % 24) if callable(cores) else cores)

    def cores_on(self, name):
        return 10 * self.nodes.shares[self.nodes.row_of[name], CPU]

    def hours_known(self, workload="ns/Deployment/web"):
        return self.workloads.hours_known(np.array([self.workloads.row_of[workload]])).item()
