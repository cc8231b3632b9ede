"""What a pod counts as against its node, by kube-scheduler's arithmetic."""

from typing import Literal

from extender.cluster.objects import Amounts, Container, ContainerStatus, PodObject
from extender.cluster.quantity import thousandths

__all__ = ["asks_for_devices", "effective"]

Side = Literal["requests", "limits"]


def effective(pod: PodObject, side: Side = "requests") -> tuple[float, float]:
    """Cores and bytes. Raises `ValueError` for a bad quantity.

    max(containers + sidecars, each init container + the sidecars before it), unless the pod states its
    own amount; plus the overhead.
    """
    return _total(pod, side, "cpu") / 1000, float(-(-_total(pod, side, "memory") // 1000))


def _total(pod: PodObject, side: Side, resource: str) -> int:
    spec, status = pod.spec, pod.status
    total = sidecars = starting = 0
    for container in spec.containers or ():
        total += _resizable(pod, container, status.container_statuses, side, resource)
    for container in spec.init_containers or ():
        if container.restart_policy == "Always":
            sidecars += _resizable(pod, container, status.init_container_statuses, side, resource)
        else:
            own = _amount(getattr(container.resources, side, None), resource)
            starting = max(starting, sidecars + own)
    total = max(total + sidecars, starting)
    stated = getattr(spec.resources, side, None)
    if stated and resource in stated:
        total = _amount(stated, resource)
    # No limit stays no limit.
    return total + _amount(spec.overhead, resource) if total or side == "requests" else 0


def _resizable(
    pod: PodObject,
    container: Container,
    statuses: tuple[ContainerStatus, ...] | None,
    side: Side,
    resource: str,
) -> int:
    """During an in-place resize the larger amount counts, unless the new one can never be granted."""
    wanted = _amount(getattr(container.resources, side, None), resource)
    for status in statuses or ():
        if status.name == container.name and status.resources is not None:
            held = _amount(getattr(status.resources, side), resource)
            if side == "requests":
                held = max(held, _amount(status.allocated_resources, resource))
            return held if wanted <= held or _resize_is_infeasible(pod) else wanted
    return wanted


def _resize_is_infeasible(pod: PodObject) -> bool:
    conditions = pod.status.conditions or ()
    return any(item.type == "PodResizePending" and item.reason == "Infeasible" for item in conditions)


def _amount(amounts: Amounts | None, resource: str) -> int:
    return thousandths(amounts[resource]) if amounts and resource in amounts else 0


def asks_for_devices(pod: PodObject) -> bool:
    """Whether it claims a device, or asks for a GPU or any other extended resource."""
    for container in (*(pod.spec.containers or ()), *(pod.spec.init_containers or ())):
        if container.resources:
            for amounts in (container.resources.requests, container.resources.limits):
                if any("/" in name and thousandths(amount) for name, amount in (amounts or {}).items()):
                    return True
    return bool(pod.spec.resource_claims)
