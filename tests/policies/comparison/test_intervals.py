import numpy as np
import pytest

from policies.comparison.intervals import Ratio, paired_ratio


def ratio(values, baseline):
    return paired_ratio(np.array(values, float), np.array(baseline, float))


def test_pairing_cancels_what_the_seeds_share():
    found = ratio([0.5, 5, 50], [1, 10, 100])
    assert (found.value, found.low, found.high) == pytest.approx((0.5, 0.5, 0.5))


def test_an_interval_worked_out_by_hand():
    # Leaving out each seed gives the ratios 5/4, 1 and 3/4; t is 4.303 for 2 degrees of freedom.
    factor = np.exp(4.303 * np.log([1.25, 1, 0.75]).std() * 2**0.5)
    found = ratio([1, 2, 3], [2, 2, 2])
    assert (found.value, found.low, found.high) == pytest.approx((1, 1 / factor, factor))
    assert str(found) == "1.00 (0.28 to 3.57)"


@pytest.mark.parametrize("seeds", [3, 10, 30])
def test_it_holds_the_true_ratio_about_as_often_as_it_says_though_seeds_differ_tenfold(seeds):
    rng, held = np.random.default_rng(0), []
    for _ in range(1000):
        luck = rng.lognormal(0, 0.9, seeds)
        found = ratio(0.5 * luck * rng.lognormal(0, 0.4, seeds), luck * rng.lognormal(0, 0.4, seeds))
        held.append(found.low is None or found.low < 0.5 < found.high)
    assert 0.9 < np.mean(held) < 0.98


@pytest.mark.parametrize(
    ("values", "baseline", "expected"),
    [
        ([1, 2, 3], [0, 0, 0], None),
        ([1, 2], [2, 4], Ratio(0.5)),
        ([0, 0, 0], [1, 2, 3], Ratio(0)),
        ([1, 1, 1], [0, 0, 6], Ratio(0.5)),
        ([1, 1, 100], [100, 1, 1], Ratio(1)),
    ],
    ids=["nothing to divide by", "two seeds", "all zero", "one seed has it all", "too unlike"],
)
def test_no_interval_is_claimed_where_the_seeds_cannot_give_one(values, baseline, expected):
    assert ratio(values, baseline) == expected
