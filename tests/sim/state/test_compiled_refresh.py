"""Each compiled loop of a refresh does what its definition in numpy does."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from policies.registry import load_policy
from sim.compiled import DEFINITIONS
from sim.layout import TICKS
from sim.replay.engine import Replay
from sim.replay.scenario import SETTLED, draw_episode
from sim.state.forecast import find_rhythm, shift_rhythm
from sim.state.history import History, add_samples
from sim.state.node_sums import sum_pods
from sim.state.samples import follow_levels, sum_by, take_samples, usage_of_shown_pods, use_of_requests
from sim.state.shares import highest_of
from sim.state.table import Table
from sim.traces.generator import generate_trace
from tests.twins import needs_compiler

pytestmark = needs_compiler


@pytest.fixture(params=[0, 7], ids=["no history", "a week"])
def state(request):
    """It has limited, unmeasured, young and removed pods, stale nodes, and workloads without samples."""
    scenario = replace(SETTLED, nodes=6, days=1, history_days=request.param, uneven_replicas=True)
    replay = Replay(draw_episode(generate_trace(workloads=40, days=10), scenario, 0), load_policy("greedy"))
    for _ in range(5):
        replay.advance()
    state = replay.state
    state.remove(next(iter(state.pods)))
    pods, members, rows = state.pods, state.pods.rows(), state.workloads.rows()
    pods.caps[members[::3], 0], pods.sampled_at[members[::4]] = 0.05, -np.inf
    pods.smoothed[members[::5]], pods.requests[members[::6]] = np.nan, 0
    pods.placed_at[members] = state.now - 50 * (np.arange(len(members)) % 17 - 2)
    state.workloads.latest_at[rows[::5]], state.workloads.mean[rows[::7]] = -np.inf, np.nan
    state.workloads.samples[rows[::7]], state.nodes.stale[2] = 0, True
    return state


def assert_as_defined(loop, *arguments, rtol=0.0, atol=0.0):
    """Compare what it returns, and every column of the tables that it is given."""
    copies = copy.deepcopy(arguments)
    found, wanted = loop(*arguments), DEFINITIONS[loop.__name__](*copies)
    assert loop is not DEFINITIONS[loop.__name__] and (found is None) == (wanted is None)
    pairs = list(zip(found, wanted, strict=True)) if found is not None else []
    for table, other in zip(arguments, copies, strict=True):
        if isinstance(table, Table):
            pairs += [(getattr(table, name), getattr(other, name)) for name in table._blanks]
    for one, another in pairs:
        np.testing.assert_allclose(one, another, rtol, atol)


def test_forecasts_and_their_sums(state):
    members, rows, workloads = state.pods.rows(), state.workloads.rows(), state.workloads
    assert_as_defined(highest_of, state.nodes.shares)
    homes = state.pods.node[members]
    assert_as_defined(sum_pods, state.pods, workloads, members, homes, 6, state.now - 300, rtol=1e-5)
    workloads.rhythm[rows[::2], 0] -= 1
    weeks = workloads.forecast, rows[::-1].copy()
    assert_as_defined(shift_rhythm, *weeks, workloads, rows, workloads.requests[rows], state.now)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_samples_that_are_sound_or_not(state, kind):
    rng, rows = np.random.default_rng(0), np.arange(len(state.pods.used))
    usage = rng.choice([0, 0.3, 2, 7, 1e9, -1, 1e30, np.inf, np.nan], (len(rows), 2)).astype(kind)
    times = state.now + rng.choice([-600, 0, 1, 2, 3, np.inf, np.nan], len(rows))
    assert_as_defined(take_samples, state.pods, rows, usage, times)
    assert_as_defined(take_samples, state.pods, rows, usage, state.now + 2)
    series = state.workloads.rows()[::-1]
    amounts = rng.random((len(series), 2)).astype(kind)
    assert_as_defined(add_samples, state.workloads, series, amounts, state.workloads.hour % TICKS, 5.0)
    assert_as_defined(sum_by, series % 3, amounts, 4)


@pytest.mark.parametrize("oldest", [-300, 300], ids=["recent", "all too old"])
def test_levels_and_remainders(state, oldest):
    pods, oldest = state.pods, state.now + oldest
    assert_as_defined(follow_levels, pods, state.workloads, pods.rows(), oldest, state.now, np.float32(0.2))
    assert_as_defined(usage_of_shown_pods, state.nodes, pods, oldest)
    pods.requests *= 2
    assert_as_defined(use_of_requests, pods, oldest, rtol=1e-12)


@pytest.mark.parametrize("hour", [0, 5, 1000])
def test_the_rhythm_of_weeks_with_gaps_and_a_change_of_the_clocks(hour):
    rng, history = np.random.default_rng(hour), History()
    history.advance(3600 * hour)
    rows = np.array([history.add(str(number)) for number in range(120)])
    moved = rng.choice([-1, 0, 1], (120, 1, 1)) * (np.arange(TICKS) < 24 * rng.integers(7, size=(120, 1, 1)))
    noise = rng.choice([0, 0.02, 1], (120, 1, 1)) * rng.random((120, 2, TICKS))
    week = 2 + np.sin((np.arange(TICKS) + moved) * np.pi / 12) + noise
    week[rng.random(week.shape) < rng.choice([0, 0, 0.1, 0.95, 1], (120, 1, 1))] = np.nan
    history.mean[rows] = np.roll(week, hour, axis=-1)
    history.peak[rows] = 1.5 * history.mean[rows]
    assert_as_defined(find_rhythm, history, rows, atol=1e-5)


@pytest.mark.parametrize("row", [-1, 10**6])
def test_a_row_outside_the_tables_is_an_error(state, row):
    rows, usage = np.array([row]), np.ones((1, 2))
    for call in (
        lambda: take_samples(state.pods, rows, usage, 0.0),
        lambda: add_samples(state.workloads, rows, usage, 0, 0.0),
        lambda: follow_levels(state.pods, state.workloads, rows, 0, 0, 0.5),
        lambda: find_rhythm(state.workloads, rows),
        lambda: sum_by(rows, usage, 3),
    ):
        with pytest.raises(IndexError):
            call()
