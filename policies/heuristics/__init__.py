"""Rules of thumb that play the Gymnasium environments."""

from collections.abc import Callable

from policies.heuristics.advised import PolicyScheduler
from policies.heuristics.playing import Outcome, play
from policies.heuristics.rules import FirstComeFirstServed, Packer, RandomScheduler, ShortestJobFirst, Tetris
from policies.heuristics.scheduler import Agent, Options, Scheduler

__all__ = [
    "HEURISTICS",
    "Agent",
    "FirstComeFirstServed",
    "Options",
    "Outcome",
    "Packer",
    "PolicyScheduler",
    "RandomScheduler",
    "Scheduler",
    "ShortestJobFirst",
    "Tetris",
    "play",
]

HEURISTICS: dict[str, Callable[[int], Scheduler]] = {
    "random": RandomScheduler,
    "fcfs": lambda seed: FirstComeFirstServed(),
    "sjf": lambda seed: ShortestJobFirst(),
    "packer": lambda seed: Packer(),
    "tetris": lambda seed: Tetris(),
}
"""From its name on the command line to a function of a seed that makes the heuristic."""
