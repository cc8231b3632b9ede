"""The extender's policies, acting in the trace-backed environment."""

import numpy as np

from policies.heuristics.scheduler import Options, Scheduler
from sim.clusters import TraceCluster
from sim.errors import UserError
from sim.policy import Policy

__all__ = ["PolicyScheduler"]


class PolicyScheduler(Scheduler):
    """Puts the oldest pod on the node to which a `Policy` gives most points, asking as the extender does.

    Among equals it takes the node with the least requested, as kube-scheduler's default scoring would.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._observed: tuple[int, float] | None = None
        self._plan = (-1, -1)

    def choose(self, options: Options) -> tuple[int, int]:
        cluster = options.cluster
        if not isinstance(cluster, TraceCluster):
            raise UserError(
                f"{self.policy.name} reads the extender's state, which only dovetail/Trace-v0 has"
            )
        state, machines = cluster.state, options.machines
        if self._observed != (id(state), state.now):
            self._observed = (id(state), state.now)
            self.policy.observe(state)
        # Points are relative to the candidates, so asking again in mid-zoom could change the answer.
        job = int(options.jobs[0])
        if len(machines) == len(cluster.machines) or self._plan[0] != job or self._plan[1] not in machines:
            nodes = np.array(machines)
            points = self.policy.advise(state, cluster.pod(job), nodes).points
            requested = (state.nodes.requested[nodes] * state.nodes.per_unit[nodes]).sum(axis=1)
            self._plan = (job, machines[np.lexsort((requested, -points))[0]])
        return 0, self._plan[1] - machines.start
