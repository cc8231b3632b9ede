"""The coming week of a series, from its past week."""

import numpy as np

from sim.layout import HOUR_SECONDS, TICKS, Floats, Ints
from sim.state.history import History

__all__ = ["forecast"]

# How far an hour's value lies from its mean toward its highest sample.
PEAK_SHARE = 0.5
# How much of the gap between the present level and the week's mean is taken to last.
LEVEL_SHIFT = 0.25
# A sample older than this no longer says what the present level is.
PRESENT_SECONDS = HOUR_SECONDS


def forecast(history: History, rows: Ints, fallback: Floats, now: float) -> Floats:
    """`[rows, resources, TICKS]`: each past week replayed as the coming one, shifted toward the present.

    Tick 0 is the latest sample. An hour without samples takes the mean of that hour on the other days,
    else the mean of the week, else the series' `fallback` (`[rows, resources]`).
    """
    mean, peak = history.week(rows)
    week = mean + PEAK_SHARE * (peak - mean)
    days = week.reshape(*week.shape[:2], TICKS // 24, 24)
    known = np.isfinite(days)
    counts = known.sum(axis=2, dtype=np.float32)
    totals = np.where(known, days, 0).sum(axis=2)
    typical = _ratio(totals.sum(axis=-1), counts.sum(axis=-1), fallback)
    by_hour = _ratio(totals, counts, typical[..., None])
    week = np.where(known, days, by_hour[:, :, None]).reshape(week.shape)

    recent = (now - history.latest_at[rows] <= PRESENT_SECONDS)[:, None]
    level = np.where(recent, history.latest[rows], typical)
    present = np.where(recent, level, week[..., 0])
    week += LEVEL_SHIFT * (level - typical)[..., None]
    week[..., 0] = present
    result: Floats = np.maximum(week, 0, out=week)
    return result


def _ratio(total: Floats, count: Floats, otherwise: Floats) -> Floats:
    return np.where(count > 0, total / np.maximum(count, 1), otherwise).astype(np.float32, copy=False)
