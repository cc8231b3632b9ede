"""The former place of `policies.heuristics.heuristic`, and the former name of `Heuristic`."""

from policies.heuristics.heuristic import Agent, Heuristic, Options

__all__ = ["Agent", "Options", "Scheduler"]

Scheduler = Heuristic
