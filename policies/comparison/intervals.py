"""Paired 95 % intervals. Seeds differ tenfold, so policies are only ever compared on the same seeds."""

from dataclasses import dataclass

import numpy as np

from sim.layout import Doubles

__all__ = ["Ratio", "paired_ratio"]

RESAMPLES = 4000
MIN_SEEDS = 3


@dataclass(frozen=True, slots=True)
class Ratio:
    value: float
    low: float | None = None
    """None where the seeds are too few, or too many of them are zero, to say."""
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.value:.2f}" + ("" if self.low is None else f" ({self.low:.2f} to {self.high:.2f})")


def paired_ratio(values: Doubles, baseline: Doubles) -> Ratio | None:
    """mean(values) / mean(baseline), with a percentile bootstrap over the seeds; None if the latter is 0."""
    if not baseline.any():
        return None
    value = float(values.sum() / baseline.sum())
    draws = np.random.default_rng(0).integers(len(values), size=(RESAMPLES, len(values)))
    below = baseline[draws].sum(axis=1)
    if len(values) < MIN_SEEDS or (below == 0).mean() > 0.025:
        return Ratio(value)
    ratios = values[draws].sum(axis=1)[below > 0] / below[below > 0]
    low, high = np.percentile(ratios, [2.5, 97.5])
    return Ratio(value, float(low), float(high))
