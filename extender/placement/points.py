"""A policy's points, made fit to send and ranked. Each function has a compiled twin."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim.compiled import twin_in
from sim.layout import Doubles, Floats, Ints
from sim.policy import MAX_POINTS

NO_SCORES = b"[]"


@twin_in("extender.placement._loops")
def whole_points(points: Doubles, count: int) -> Ints:
    """From 0 to 10. Raises `ValueError` unless there are `count` numbers."""
    if points.shape != (count,) or not np.isfinite(points).all():
        raise ValueError("the policy did not give every node a number")
    whole: Ints = np.rint(points).clip(0, MAX_POINTS).astype(np.int64)
    return whole


@twin_in("extender.placement._loops")
def with_points(rows: Ints, points: Ints) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    """The rows that get any points, and their points, in little memory."""
    given = points.nonzero()[0]
    return rows[given].astype(np.int32), points[given].astype(np.int8)


@twin_in("extender.placement._loops")
def best_of(points: Ints, among: Ints, costs: Floats, count: int) -> list[int]:
    """The `count` positions `among` the points that have most; of equal ones, those that cost least."""
    best: list[int] = among[np.lexsort((costs, -points[among]))[:count]].tolist()
    return best


@twin_in("extender.placement._loops")
def scores_reply(names: list[str | None], rows: Ints, points: Ints) -> bytes:
    """kube-scheduler's JSON, for the nodes that get any points. `names` are by row."""
    given = points.nonzero()[0]
    pairs = zip(rows[given].tolist(), points[given].tolist(), strict=True)
    return msgspec.json.encode([{"Host": names[row], "Score": score} for row, score in pairs])
