"""Range results as arrays."""

from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np

from extender.sources.prometheus.client import Series
from sim.layout import RESOURCES, Floats

Key = TypeVar("Key", bound=Hashable)


class Grid(Generic[Key]):
    """`[keys, resources, steps]`, NaN where there is no sample. Of two samples in one place, the higher."""

    def __init__(self, start: int, step: int, steps: int) -> None:
        self.row_of: dict[Key, int] = {}
        self._start, self._step = start, step
        self._values: Floats = np.full((64, len(RESOURCES), steps), np.nan, np.float32)

    @property
    def values(self) -> Floats:
        return self._values[: len(self.row_of)]

    def add(self, key: Key, resource: int, series: Series) -> None:
        row = self.row_of.setdefault(key, len(self.row_of))
        if row == len(self._values):
            self._values = np.concatenate([self._values, np.full_like(self._values, np.nan)])
        line = self._values[row, resource]
        at, amounts = np.array(series.points()).reshape(-1, 2).T
        columns = np.rint((at - self._start) / self._step).astype(np.int64)
        sound = (columns >= 0) & (columns < len(line)) & (amounts >= 0) & (amounts < 1e30)
        line[columns[sound]] = np.fmax(line[columns[sound]], amounts[sound])


def hourly(values: Floats, hours: int) -> tuple[Floats, Floats]:
    """The mean and the highest sample of each hour, from the steps at which every resource is known."""
    known = np.isfinite(values).all(axis=1, keepdims=True)
    steps = np.where(known, values, np.nan).reshape(len(values), len(RESOURCES), hours, -1)
    counts = np.isfinite(steps).sum(axis=-1)
    mean = np.where(counts > 0, np.nansum(steps, axis=-1) / np.maximum(counts, 1), np.nan)
    return mean.astype(np.float32), np.fmax.reduce(steps, axis=-1).astype(np.float32)
