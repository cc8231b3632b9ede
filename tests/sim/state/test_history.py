import numpy as np
import pytest

from sim.layout import CPU, HOUR_SECONDS, TICKS
from sim.state.forecast import LEVEL_SHIFT, forecast
from sim.state.history import History

HOUR = 500_000
NOW = HOUR * HOUR_SECONDS
ROW = np.array([0])


def history_of(cores):
    """One series, whose hours before the present one had these values."""
    history = History()
    history.add("web")
    history.advance(NOW)
    hours = np.tile(np.array(cores, np.float32), (1, 2, 1))
    history.backfill(ROW, HOUR - len(cores), hours, hours)
    return history


def record(history, cores, at):
    history.record(ROW, np.array([[cores, 1.0]]), at)


def coming_week(history, fallback=0.0, now=NOW):
    week, ceiling = forecast(history, ROW, fallback, now)
    return week[0, CPU], ceiling[0, CPU]


def test_an_hour_keeps_the_mean_and_the_highest_of_its_samples():
    history = history_of([])
    for minute, cores in enumerate([1, 5, 3]):
        record(history, cores, NOW + 60 * minute)
    mean, peak = history.week(ROW)
    assert (mean[0, CPU, 0], peak[0, CPU, 0]) == (3, 5)
    assert np.isnan(mean[0, CPU, 1:]).all()


@pytest.mark.parametrize(("hours_later", "known"), [(1, 3), (165, 2), (166, 1), (167, 0), (10_000, 0)])
def test_hours_are_forgotten_after_a_week(hours_later, known):
    history = history_of([1, 2, 3])
    history.advance(NOW + hours_later * HOUR_SECONDS)
    assert history.hours_known(ROW) == [known]


def test_a_clock_that_steps_back_erases_nothing():
    history = history_of([1, 2, 3])
    assert history.advance(NOW - 5 * HOUR_SECONDS) == HOUR
    assert history.hours_known(ROW) == [3]


def test_a_backfill_never_replaces_what_was_measured():
    history = history_of([1, np.nan, 3])
    nines = np.full((1, 2, 3), 9, np.float32)
    history.backfill(ROW, HOUR - 3, nines, nines)
    assert history.week(ROW)[0][0, CPU, -3:].tolist() == [1, 9, 3]


def test_the_past_week_is_replayed_as_the_coming_one():
    cores = np.arange(1, TICKS)
    week, ceiling = coming_week(history_of(cores))
    np.testing.assert_allclose(week[1:], cores, rtol=1e-5)
    assert ceiling == TICKS - 1


def test_a_missing_hour_takes_that_hour_of_the_other_days_and_never_zero():
    cores = np.where(np.arange(1, TICKS) % 24 == 5, 4.0, 1.0)
    cores[:24] = np.nan
    week, _ = coming_week(history_of(cores))
    np.testing.assert_allclose(week[[4, 5, 6]], [1, 4, 1], rtol=1e-5)


def test_a_few_hours_of_history_stand_for_the_whole_week():
    week, _ = coming_week(history_of([2, 2, 2]))
    np.testing.assert_allclose(week, 2)


def test_without_history_the_fallback_stands():
    week, ceiling = coming_week(history_of([]), fallback=0.25)
    assert (week == 0.25).all()
    assert ceiling == 0.25


def test_the_week_shifts_toward_the_present_level_while_that_is_recent():
    history = history_of(np.ones(TICKS - 1))
    record(history, 3, NOW)
    week, ceiling = coming_week(history)
    assert week[0] == ceiling == 3
    np.testing.assert_allclose(week[1:], 1 + 2 * LEVEL_SHIFT, rtol=1e-5)
    np.testing.assert_allclose(coming_week(history, now=NOW + 2 * HOUR_SECONDS)[0], 1)
