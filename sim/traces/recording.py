"""A cluster's own history, as `dovetail export` stores it: one safetensors file with a versioned header."""

from dataclasses import dataclass, fields
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import save

from sim.errors import UserError
from sim.files import write_atomically
from sim.layout import RESOURCES, Bools, Doubles, Floats, Ints
from sim.tensor_file import read_tensor_file
from sim.traces.trace import Trace

__all__ = ["Recording", "read_recording", "write_recording"]

FORMAT = "dovetail-trace"
VERSION = 1


class Description(msgspec.Struct, frozen=True):
    start_seconds: float
    """A whole hour. Steps are 5 minutes."""
    workloads: tuple[str, ...]
    nodes: tuple[str, ...]
    node_labels: tuple[dict[str, str], ...]
    assumptions: tuple[str, ...] = ()
    """What the export had to assume, in words for the report."""


@dataclass(frozen=True)
class Recording:
    name: str
    description: Description
    usage: Floats
    """`[workloads, resources, steps]`: the mean over a workload's pods, NaN while it had none."""
    spread: Bools
    """By workload: the scheduler spreads its replicas."""
    allocatable: Doubles
    """`[nodes, resources]`."""
    max_pods: Ints
    node_steps: Ints
    """`[nodes, 2]`: the first step, and the one after the last."""
    background: Floats
    """`[nodes, resources, steps]`: usage that no pod explains."""
    pod_workload: Ints
    pod_node: Ints
    pod_pinned: Bools
    """The pod belongs to its node, as a DaemonSet's does."""
    pod_steps: Ints
    """`[pods, 2]`, like `node_steps`."""
    pod_requests: Doubles
    """`[pods, resources]`."""

    def trace(self) -> Trace:
        """The workloads alone, each with the largest requests of its pods."""
        requests = np.full((len(self.usage), len(RESOURCES)), np.nan)
        np.fmax.at(requests, self.pod_workload, self.pod_requests)
        return Trace(
            self.name, self.description.workloads, self.usage, self.description.start_seconds, requests
        )


_TENSORS = tuple(field.name for field in fields(Recording) if field.name not in ("name", "description"))


def write_recording(recording: Recording, path: Path) -> None:
    header = {
        "format": FORMAT,
        "version": str(VERSION),
        "description": msgspec.json.encode(recording.description).decode(),
    }
    write_atomically(
        path, save({key: np.ascontiguousarray(getattr(recording, key)) for key in _TENSORS}, header)
    )


def read_recording(path: Path | str) -> Recording:
    """Raises `UserError`."""
    header, tensors = read_tensor_file(Path(path), FORMAT, VERSION)
    try:
        description = msgspec.json.decode(header["description"], type=Description)
        recording = Recording(Path(path).name, description, **{key: tensors[key] for key in _TENSORS})
        _check(recording)
    except (KeyError, ValueError, IndexError, msgspec.DecodeError) as error:
        raise UserError(f"{path}: is a damaged export: {error}") from error
    return recording


def _check(recording: Recording) -> None:
    workloads, nodes = len(recording.description.workloads), len(recording.description.nodes)
    pods, resources, steps = len(recording.pod_node), len(RESOURCES), recording.usage.shape[-1]
    shapes = {
        "usage": (workloads, resources, steps),
        "pod_pinned": (pods,),
        "spread": (workloads,),
        "allocatable": (nodes, resources),
        "max_pods": (nodes,),
        "node_steps": (nodes, 2),
        "background": (nodes, resources, steps),
        "pod_workload": (pods,),
        "pod_steps": (pods, 2),
        "pod_requests": (pods, resources),
    }
    if len(recording.description.node_labels) != nodes:
        raise ValueError("each node should have its labels")
    for key, shape in shapes.items():
        if getattr(recording, key).shape != shape:
            raise ValueError(f"{key} should have the shape {shape}")
    for rows, count in ((recording.pod_workload, workloads), (recording.pod_node, nodes)):
        if rows.dtype != np.int64 or not ((rows >= 0) & (rows < count)).all():
            raise ValueError("a pod names a workload or node that is not there")
    for spans in (recording.pod_steps, recording.node_steps):
        if spans.dtype != np.int64 or not ((spans >= 0) & (spans <= steps)).all():
            raise ValueError("a pod or node lives outside the recorded days")
    amounts = recording.pod_requests, recording.allocatable - 1e-9, np.nan_to_num(recording.usage)
    if not pods or not all(((values >= 0) & (values < 1e30)).all() for values in amounts):
        raise ValueError("it has no pods, or a size, request or usage that cannot be")
