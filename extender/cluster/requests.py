"""What a pod counts as against its node, by kube-scheduler's arithmetic."""

from typing import Literal

from extender.cluster.objects import Amounts, Container, ContainerStatus, PodObject, Quantity
from extender.cluster.quantity import thousandths

__all__ = ["asks_for_devices", "effective"]

Side = Literal["requests", "limits"]
Pair = tuple[int, int]
"""Thousandths of cores and of bytes."""
NOTHING: Pair = (0, 0)


def effective(pod: PodObject, side: Side = "requests") -> tuple[float, float]:
    """Cores and bytes. Raises `ValueError` for a bad quantity.

    max(containers + sidecars, each init container + the sidecars before it), unless the pod states its
    own amount; plus the overhead.
    """
    spec, status = pod.spec, pod.status
    total = sidecars = starting = NOTHING
    for container in spec.containers or ():
        total = _sum(total, _resizable(pod, container, status.container_statuses, side))
    for container in spec.init_containers or ():
        if container.restart_policy == "Always":
            sidecars = _sum(sidecars, _resizable(pod, container, status.init_container_statuses, side))
        else:
            starting = _max(starting, _sum(sidecars, _pair(getattr(container.resources, side, None))))
    cpu, memory = _max(_sum(total, sidecars), starting) if spec.init_containers else total
    if stated := getattr(spec.resources, side, None):
        cpu = thousandths(stated["cpu"]) if "cpu" in stated else cpu
        memory = thousandths(stated["memory"]) if "memory" in stated else memory
    if spec.overhead:
        more_cpu, more_memory = _pair(spec.overhead)
        # No limit stays no limit.
        cpu += more_cpu if cpu or side == "requests" else 0
        memory += more_memory if memory or side == "requests" else 0
    return cpu / 1000, float(-(-memory // 1000))


def _resizable(
    pod: PodObject, container: Container, statuses: tuple[ContainerStatus, ...] | None, side: Side
) -> Pair:
    """During an in-place resize the larger amount counts, unless the new one can never be granted."""
    amounts = getattr(container.resources, side, None)
    for status in statuses or ():
        if status.name == container.name and status.resources is not None:
            applied = getattr(status.resources, side)
            allocated = status.allocated_resources if side == "requests" else applied
            if not amounts == applied == allocated:
                held = _max(_pair(applied), _pair(allocated))
                return held if _resize_is_infeasible(pod) else _max(held, _pair(amounts))
    return _pair(amounts)


def _resize_is_infeasible(pod: PodObject) -> bool:
    conditions = pod.status.conditions or ()
    return any(item.type == "PodResizePending" and item.reason == "Infeasible" for item in conditions)


def _pair(amounts: Amounts | None) -> Pair:
    return (
        (thousandths(amounts.get("cpu", "0")), thousandths(amounts.get("memory", "0")))
        if amounts
        else NOTHING
    )


def _sum(one: Pair, other: Pair) -> Pair:
    return one[0] + other[0], one[1] + other[1]


def _max(one: Pair, other: Pair) -> Pair:
    return max(one[0], other[0]), max(one[1], other[1])


def asks_for_devices(pod: PodObject) -> bool:
    """Whether it claims a device, or asks for a GPU or any other extended resource."""
    for container in (pod.spec.containers or ()) + (pod.spec.init_containers or ()):
        if container.resources:
            for amounts in (container.resources.requests, container.resources.limits):
                for name, amount in (amounts or {}).items():
                    if "/" in name and not _is_zero(amount):
                        return True
    return bool(pod.spec.resource_claims)


def _is_zero(amount: Quantity) -> bool:
    try:
        return not thousandths(amount)
    except ValueError:
        return False
