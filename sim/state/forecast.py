"""This module forecasts the coming week of a series from its past week."""

import numpy as np

from sim.compiled import twin_in
from sim.layout import CPU, HOUR_SECONDS, RESOURCES, TICKS, Floats, Ints
from sim.state.history import History

__all__ = ["forecast"]

# By resource, how far an hour's value lies from its mean toward its highest sample. Short peaks of CPU
# seldom coincide and only slow a pod down; one of memory can end it.
PEAK_SHARE = np.array([0, 0.5], np.float32)
# How much of the gap between the present level and the week's mean is taken to last.
LEVEL_SHIFT = 0.25
# A sample older than this no longer says what the present level is.
PRESENT_SECONDS = HOUR_SECONDS
# An earlier day is taken to have run by another clock if, moved by an hour, it differs from the last day by less
# than this (1 - correlation), and by less than this share of what it does unmoved.
MOST_MISMATCH, MOST_OF_UNMOVED = 0.1, 0.25
_HOURS_MOVED = (np.arange(24)[:, None] + (-1, 0, 1)) % 24
# numpy compares with an array several times faster than with a number.
_NOTHING = np.zeros((len(RESOURCES), TICKS), np.float32)


def forecast(history: History, rows: Ints, fallback: Floats | float, now: float) -> tuple[Floats, Floats]:
    """Return each past week replayed as the coming one and shifted toward the present, and its highest hour.

    The shapes are `[rows, resources, TICKS]` and `[rows, resources]`.
    Tick 0 is the latest sample. An hour without samples takes the mean of that hour on the other days,
    else the mean of the week, else the present hour, else the series' `fallback` (`[rows, resources]`).
    """
    weeks = np.empty((len(rows), len(RESOURCES), TICKS), np.float32)
    return weeks, forecast_into(weeks, np.arange(len(rows)), history, rows, fallback, now)[0]


def forecast_into(
    weeks: Floats, places: Ints, history: History, rows: Ints, fallback: Floats | float, now: float
) -> tuple[Floats, Floats]:
    """Write the weeks of `forecast` to `weeks[places]`. Return their highest past hours, and their highest ticks."""
    outdated = rows[history.rhythm_hour[rows] != history.hour]
    if len(outdated):
        find_rhythm(history, outdated)
        history.rhythm_hour[outdated] = history.hour or 0
    fallbacks = np.full((len(rows), len(RESOURCES)), fallback, np.float32)
    return shift_rhythm(weeks, places, history, rows, fallbacks, now)


@twin_in("sim.state._loops")
def shift_rhythm(
    weeks: Floats, places: Ints, history: History, rows: Ints, fallback: Floats, now: float
) -> tuple[Floats, Floats]:
    """Do the part of `forecast_into` that changes with every sample."""
    typical = history.typical.take(rows, axis=0)
    young = np.isnan(typical)
    if young.any():
        slot = (history.hour or 0) % TICKS
        this_hour = hourly_value(history.mean[rows, :, slot], history.peak[rows, :, slot], PEAK_SHARE)
        typical = np.where(young, np.where(np.isnan(this_hour), fallback, this_hour), typical)

    recent = (history.latest_at[rows] >= now - PRESENT_SECONDS)[:, None]
    level = np.where(recent, history.latest.take(rows, axis=0), typical)
    week = history.rhythm.take(rows, axis=0)
    week += (typical + LEVEL_SHIFT * (level - typical))[..., None]
    np.copyto(week[..., 0], level, where=recent)
    weeks[places] = np.maximum(week, _NOTHING, out=week)
    return np.fmax(history.highest.take(rows, axis=0), level), week.max(axis=-1)


def hourly_value(mean: Floats, peak: Floats, share: Floats) -> Floats:
    return mean + share * (peak - mean)


@twin_in("sim.state._loops")
def find_rhythm(history: History, rows: Ints) -> None:
    """Compute what changes only on the hour: the mean of the finished hours, and each one's lead over it."""
    week = hourly_value(*history.week(rows), PEAK_SHARE[:, None])
    week[..., 0] = np.nan
    history.highest[rows] = np.fmax.reduce(week, axis=-1)
    days = week.reshape(*week.shape[:2], TICKS // 24, 24)
    known = np.isfinite(days)
    counts, totals = (
        np.einsum("rcdh->rch", each) for each in (known.astype(np.float32), np.where(known, days, 0))
    )
    with np.errstate(invalid="ignore"):
        typical = totals.sum(axis=-1) / counts.sum(axis=-1)
        by_hour = totals / counts
    np.copyto(days, by_hour[:, :, None], where=~known)
    _follow_summer_time(days)
    rhythm = days.reshape(week.shape) - typical[..., None]
    rhythm[np.isnan(rhythm)] = 0
    history.rhythm[rows] = rhythm
    history.typical[rows] = typical


def _follow_summer_time(days: Floats) -> None:
    """Move by an hour the days, of `[rows, resources, 7, 24]`, whose CPU then clearly has the last day's shape.

    Some workloads follow their users' clocks and others UTC, so each one's own samples have to tell.
    """
    shapes = days[:, CPU] - days[:, CPU].mean(axis=-1, keepdims=True)
    shapes[np.isnan(shapes)] = 0
    shapes /= np.sqrt(np.einsum("rdh,rdh->rd", shapes, shapes))[..., None] + 1e-9
    mismatch = 1 - shapes[:, :-1] @ shapes[:, -1][:, _HOURS_MOVED]
    limit = np.minimum(MOST_OF_UNMOVED * mismatch[..., 1], MOST_MISMATCH)
    for column, hours in ((0, -1), (2, 1)):
        rows, earlier = (mismatch[..., column] < limit).nonzero()
        if len(rows):
            days[rows, :, earlier] = np.roll(days[rows, :, earlier], hours, axis=-1)
