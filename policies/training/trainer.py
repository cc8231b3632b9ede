"""Training, from top to bottom: replay, cost the decisions in hindsight, fit, and replay with the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch

from policies.dilation.network import Network
from policies.dilation.weights import Weights
from policies.registry import dilation_policy, load_policy
from policies.training.curriculum import Split, lessons
from policies.training.fitting import fit, regret
from policies.training.hindsight import Costs
from policies.training.model import Model
from policies.training.rollouts import Examples, roll_out
from policies.workers import Workers
from sim.errors import UserError
from sim.replay.source import DrawnSource

__all__ = ["Epoch", "TrainingSettings", "train"]

# Episodes are drawn with seeds from here on, clear of those that comparisons count up from 0.
FIRST_SEED = 1_000_000
FINE_TUNING_RATE = 0.2


@dataclass(frozen=True, slots=True)
class TrainingSettings:
    seed: int = 0
    rounds: int = 2
    """The first round learns from `greedy`'s decisions, or the starting weights'; later ones from its own."""
    episodes: int = 48
    """In each round."""
    epochs: int = 15
    """In each round, over all the examples so far."""
    held_out_episodes: int = 6
    costs: Costs = field(default_factory=Costs)

    @property
    def work(self) -> int:
        """How often `train` reports progress."""
        return self.held_out_episodes + self.rounds * (self.episodes + self.epochs)


@dataclass(frozen=True, slots=True)
class Epoch:
    """A point of the learning curve. The first is the network before any fitting."""

    round: int
    regret: float
    """0 if every choice was the best in hindsight, 1 if no better than chance."""
    held_out_regret: float


@dataclass(frozen=True)
class _Rollout:
    source: int
    seed: int
    network: Network
    greedy: bool
    costs: Costs


def _play(sources: list[DrawnSource], task: _Rollout) -> Examples:
    policy = load_policy("greedy") if task.greedy else dilation_policy(Weights(task.network))
    return roll_out(sources[task.source].episode(task.seed), policy, task.network, task.costs)


def train(
    splits: Sequence[Split],
    settings: TrainingSettings,
    start: Network | None = None,
    *,
    jobs: int | None = 1,
    ray_address: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> tuple[Network, list[Epoch]]:
    """The fitted network and its learning curve; the same for the same settings, whatever runs the replays.

    The held-out days give the curve's second line, and have no say in the weights.
    """
    torch.set_num_threads(1)  # the network is tiny, and one thread sums in one order
    model = Model.untrained(settings.seed) if start is None else Model(start)
    generator = torch.Generator().manual_seed(settings.seed)
    taught = lessons([part.training for part in splits], settings.seed)
    sources = [*taught, *(part.held_out for part in splits)]
    curve: list[Epoch] = []
    examples: list[Examples] = []

    with Workers(sources, jobs, ray_address) as workers:

        def collect(numbers: range, first: int, count: int) -> Examples:
            """An episode for each number, going round `count` sources from `first`."""
            network, greedy = model.network(), start is None and not curve
            base = FIRST_SEED * (1 + settings.seed)
            tasks = [_Rollout(first + n % count, base + n, network, greedy, settings.costs) for n in numbers]
            parts = []
            for part in workers.map(_play, tasks):
                parts.append(part)
                progress("replaying")
            joined = Examples.join(parts)
            if not len(joined):
                raise UserError(
                    "no pod in these episodes had a choice of nodes, so there is nothing to learn from"
                )
            return joined

        held_out = collect(range(settings.held_out_episodes), len(taught), len(splits))
        for number in range(settings.rounds):
            episodes = range(number * settings.episodes, (number + 1) * settings.episodes)
            examples.append(collect(episodes, 0, len(taught)))
            rate = 1.0 if start is None else FINE_TUNING_RATE
            known = Examples.join(examples)
            if not curve:
                curve.append(Epoch(1, regret(model, known), regret(model, held_out)))
            for loss in fit(model, known, settings.epochs, generator, rate):
                curve.append(Epoch(number + 1, regret(model, known), regret(model, held_out)))
                progress(f"fitting, loss {loss:.4f}")
    return model.network(), curve
