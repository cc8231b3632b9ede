"""The coming week of a series, from its past week."""

import numpy as np

from sim.layout import HOUR_SECONDS, TICKS, Floats, Ints
from sim.state.history import History

__all__ = ["forecast"]

# By resource, how far an hour's value lies from its mean toward its highest sample. Short peaks of CPU
# seldom coincide and only slow a pod down; one of memory can end it.
PEAK_SHARE = np.array([0, 0.5], np.float32)
# How much of the gap between the present level and the week's mean is taken to last.
LEVEL_SHIFT = 0.25
# A sample older than this no longer says what the present level is.
PRESENT_SECONDS = HOUR_SECONDS


def forecast(history: History, rows: Ints, fallback: Floats | float, now: float) -> tuple[Floats, Floats]:
    """Each past week replayed as the coming one and shifted toward the present, and its highest hour.

    The shapes are `[rows, resources, TICKS]` and `[rows, resources]`.
    Tick 0 is the latest sample. An hour without samples takes the mean of that hour on the other days,
    else the mean of the week, else the present hour, else the series' `fallback` (`[rows, resources]`).
    """
    outdated = rows[history.rhythm_hour[rows] != history.hour]
    if len(outdated):
        _find_rhythm(history, outdated)
    typical = history.typical.take(rows, axis=0)
    young = np.isnan(typical)
    if young.any():
        slot = (history.hour or 0) % TICKS
        this_hour = _hourly_value(history.mean[rows, :, slot], history.peak[rows, :, slot], PEAK_SHARE)
        typical = np.where(young, np.where(np.isnan(this_hour), fallback, this_hour), typical)

    recent = (history.latest_at[rows] >= now - PRESENT_SECONDS)[:, None]
    level = np.where(recent, history.latest.take(rows, axis=0), typical)
    week = history.rhythm.take(rows, axis=0)
    week += (typical + LEVEL_SHIFT * (level - typical))[..., None]
    np.copyto(week[..., 0], level, where=recent)
    return np.maximum(week, 0, out=week), np.fmax(history.highest.take(rows, axis=0), level)


def _hourly_value(mean: Floats, peak: Floats, share: Floats) -> Floats:
    return mean + share * (peak - mean)


def _find_rhythm(history: History, rows: Ints) -> None:
    """The part that changes only on the hour: the mean of the finished hours, and each one's lead over it."""
    week = _hourly_value(*history.week(rows), PEAK_SHARE[:, None])
    week[..., 0] = np.nan
    days = week.reshape(*week.shape[:2], TICKS // 24, 24)
    known = np.isfinite(days)
    counts = known.sum(axis=2, dtype=np.float32)
    totals = np.where(known, days, 0).sum(axis=2)
    with np.errstate(invalid="ignore"):
        typical = totals.sum(axis=-1) / counts.sum(axis=-1)
        by_hour = totals / counts
    rhythm = np.where(known, days, by_hour[:, :, None]).reshape(week.shape) - typical[..., None]
    history.rhythm[rows] = np.where(np.isnan(rhythm), 0, rhythm)
    history.typical[rows] = typical
    history.highest[rows] = np.fmax.reduce(week, axis=-1)
    history.rhythm_hour[rows] = history.hour or 0
