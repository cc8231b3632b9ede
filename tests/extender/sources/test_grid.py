import numpy as np

from extender.sources.prometheus.client import Series
from extender.sources.prometheus.grid import Grid


def series(name, *values):
    return Series({"name": name} if name else {}, values=values)


def test_the_highest_sound_sample_of_each_place_is_kept():
    grid, nan = Grid(100, 10, 3), np.nan
    for batch in (
        [],
        [series("a", (100, "1"), (110, "5")), series(None, (100, "9")), series("b"), series("a", (110, "2"))],
        [series("b", (90, "1"), (130, "1"), (1e300, "1"), (100, "NaN"), (110, "+Inf"), (120, "-1"))],
        [series("a", (99.6, "3"), (120, "many"))],
    ):
        grid.add(batch, 1, lambda labels: labels.get("name"))
    assert grid.row_of == {"a": 0, "b": 1}
    np.testing.assert_equal(grid.values, np.array([[[nan] * 3, [3, 5, nan]], [[nan] * 3] * 2]))


def test_a_batch_may_be_many_times_the_room():
    grid = Grid(0, 1, 1)
    grid.add([series(str(number), (0, str(number))) for number in range(1000)], 0, lambda of: of["name"])
    assert grid.values[:, 0, 0].tolist() == list(range(1000))
