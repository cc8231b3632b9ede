"""A `QueueActor` as a safetensors file."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from policies.ppo.networks import QueueActor
from policies.ppo.task import Task
from sim.errors import UserError

__all__ = ["encode_agent", "load_agent"]

FORMAT = "dovetail-ppo"
VERSION = "1"


def encode_agent(actor: QueueActor, task: Task, seed: int, command: str) -> bytes:
    """The content of a file whose header says where the weights come from."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "layout": task.name,
        "kernel": "x".join(map(str, task.kernel)),
        "training_data": "synthetic" if task.trace is None else task.trace.name,
        "seed": str(seed),
        "command": command,
    }
    return save(actor.state_dict(), header)


def load_agent(path: Path | str) -> QueueActor:
    """Open what `dovetail train ppo` wrote for one of the three clusters. Raises `UserError`."""
    actor = QueueActor()
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("format") != FORMAT:
                raise UserError(f"{path} holds no agent for the single-slot, deeprm or metric environment")
            if header.get("version") != VERSION:
                raise UserError(
                    f"{path} holds an agent of version {header.get('version')}, and this Dovetail reads "
                    f"version {VERSION}: train it again"
                )
            actor.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, RuntimeError) as error:
        raise UserError(f"cannot read the agent {path}: {error}") from error
    return actor
