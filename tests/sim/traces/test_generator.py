import numpy as np
import pytest

from sim.layout import CPU
from sim.traces.generator import KINDS, MAX_CORES, generate_trace
from sim.traces.trace import hold_gaps


@pytest.fixture(scope="module")
def trace():
    return generate_trace(3, days=14)


def by_day(trace, kind):
    """`[workloads, days, steps]` of CPU."""
    rows = [row for row, name in enumerate(trace.workloads) if name.startswith(kind)]
    return trace.usage[rows, CPU].reshape(len(rows), 14, -1)


def test_one_seed_gives_one_trace():
    first, again, other = (generate_trace(seed, 20, 2).usage for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_it_is_whole_has_every_kind_and_says_that_it_is_synthetic(trace):
    assert (trace.synthetic, trace.days, len(set(trace.workloads))) == (True, 14, 240)
    assert {name.partition("-")[0] for name in trace.workloads} == set(KINDS)
    assert trace.usage.min() > 0
    assert trace.usage[:, CPU].max() <= MAX_CORES


def test_daily_workloads_repeat_and_steady_ones_have_no_rhythm(trace):
    def likeness_of_days(kind):
        return np.median([np.corrcoef(days[0], days[1])[0, 1] for days in by_day(trace, kind)])

    assert likeness_of_days("daily") > 0.9
    assert abs(likeness_of_days("steady")) < 0.1


def test_weekly_workloads_rest_at_the_weekend(trace):
    days = by_day(trace, "weekly").mean(axis=(0, 2))
    assert days[[5, 6, 12, 13]].max() < 0.6 * days[[0, 1, 2, 3, 4, 7, 8, 9, 10, 11]].min()


def test_every_burst_has_company(trace):
    bursts = by_day(trace, "burst")
    likeness = np.corrcoef(bursts.reshape(len(bursts), -1))
    assert (np.sort(likeness, axis=1)[:, -2] > 0.9).all()


def test_a_gap_holds_the_sample_before_it():
    usage = np.array([[np.nan, 1, np.nan, np.nan, 3]], np.float32)
    assert hold_gaps(usage).tolist() == [[0, 1, 1, 1, 3]]
    assert np.isnan(usage[0, 0])
