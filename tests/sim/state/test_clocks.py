"""A wrong clock costs no history, and learning resumes when it is right."""

import numpy as np
import pytest

from sim.layout import DAY_SECONDS, HOUR_SECONDS, TICKS
from tests.sim.state.living import Living

IDLE = "ns/CronJob/idle"


@pytest.fixture
def state():
    state = Living()
    state.start("a")
    state.start("job", IDLE)
    state.live(10, 3)
    state.remove("job")
    state.live(TICKS - 10, lambda hour: 1 + hour / 10)
    return state


def week_of(state, workload="ns/Deployment/web"):
    return state.workloads.week(np.array([state.workloads.row_of[workload]]))[0]


@pytest.mark.parametrize(
    "hours_off", [[720], [-720], [72], [-72], [3], [-3], [720, -720], [720, 1440]], ids=str
)
def test_the_week_is_whole_again_when_the_clock_is_right_again(state, hours_off):
    right, web, idle = state.now, week_of(state), week_of(state, IDLE)
    for hours in hours_off:
        state.measure(right + hours * HOUR_SECONDS, 9)
    state.measure(right + 60, 1)
    untouched = np.arange(TICKS) != (hours_off[0] % TICKS if -TICKS < hours_off[0] < 0 else 0)
    np.testing.assert_array_equal(week_of(state)[..., untouched], web[..., untouched])
    np.testing.assert_array_equal(week_of(state, IDLE), idle)
    state.live(2, 5)
    assert week_of(state)[0, 0, [-1, 0]].tolist() == [5, 5] and state.cores_on("a")[0] == pytest.approx(5)


def test_a_clock_that_stays_ahead_for_a_week_is_believed(state):
    state.measure(state.now + 30 * DAY_SECONDS, 1)
    assert state.hours_known() == 1 and state.displaced["workloads"].stretches
    state.live(TICKS + 1, 1)
    assert state.hours_known() == TICKS and not state.displaced["workloads"].stretches


def test_after_a_step_back_old_samples_are_not_fresh_and_new_ones_count(state):
    earlier = state.now - HOUR_SECONDS
    state.refresh(earlier)
    assert state.nodes.stale[0]
    state.measure(earlier + 30, 9.5)
    assert not state.nodes.stale[0] and state.cores_on("a")[0] == pytest.approx(9.5)
    assert state.hours_known() == TICKS
