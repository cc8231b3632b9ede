"""Guessing kube-scheduler's choice, which it does not tell us."""

import numpy as np

from sim.compiled import twin_in
from sim.layout import Ints
from sim.policy import SchedulerProfile
from sim.replay.scoring import balanced_allocation, least_allocated, most_allocated
from sim.state.nodes import Nodes
from sim.state.pods import Pod

TO_SCHEDULER_UNITS = np.array([[1000.0], [1.0]])
# The scores multiply by 100 in 64 bits.
LARGEST_AMOUNT = 2.0**55


@twin_in("extender.placement._loops")
def likeliest_node(nodes: Nodes, pod: Pod, rows: Ints, points: Ints, profile: SchedulerProfile) -> int:
    """The row with the highest sum of our points and the resource scores.

    Spreading and affinities are left out: the watch corrects a wrong guess within milliseconds.
    """
    requested = (nodes.requested.take(rows, axis=0) + pod.assumed_requests).T * TO_SCHEDULER_UNITS
    allocatable = nodes.allocatable.take(rows, axis=0).T * TO_SCHEDULER_UNITS
    amounts = [np.clip(each + 0.5, 1, LARGEST_AMOUNT).astype(np.int64) for each in (requested, allocatable)]
    total = points * (10 * profile.weight)
    if profile.fit != "off":
        total += (least_allocated if profile.fit == "least" else most_allocated)(*amounts)
    if profile.balanced:
        total += balanced_allocation(*amounts)
    return int(rows[total.argmax()])
