"""Which actor a task trains, and how."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from policies.heuristics import Agent
from policies.ppo.agent_file import encode_agent
from policies.ppo.candidates import Actor
from policies.ppo.networks import QueueActor
from policies.ppo.task import Task
from policies.ppo.training import Hyperparameters


@dataclass(frozen=True)
class Recipe:
    """An actor that is yet to be trained, and what goes with it."""

    actor: Actor
    settings: Hyperparameters
    encode: Callable[[int, str], bytes]
    """From the seed and the command to the content of the actor's file."""
    rivals: dict[str, Agent]
    """To compare it with, beside the heuristics."""


def recipe_for(task: Task, updates: int | None, cpu_minutes: float) -> Recipe:
    recipe = _queue_recipe(task)
    settings = replace(recipe.settings, updates=updates or recipe.settings.updates, cpu_minutes=cpu_minutes)
    return replace(recipe, settings=settings)


def _queue_recipe(task: Task) -> Recipe:
    actor = QueueActor()
    return Recipe(
        actor, Hyperparameters(), lambda seed, command: encode_agent(actor, task, seed, command), {}
    )
