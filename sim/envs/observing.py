"""Parts that the flat observation and the dilated one have in common."""

from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim.clusters import ClusterABC

Observation = dict[str, NDArray[Any]]
Info = dict[str, Any]

# Counts and ratios have no natural bound, but a space needs a finite one.
LARGE = 2.0**31


def usage_space(cluster: ClusterABC, *leading: int, bound: float = 1.0) -> spaces.Box:
    """`[*leading, *machine_shape]`, in the cluster's own type."""
    usage = cluster.machines.usage
    high = 1 if usage.dtype == np.bool_ else bound
    return spaces.Box(0, high, (*leading, *usage.shape[1:]), usage.dtype.type)


def number_space(*shape: int) -> spaces.Box:
    return spaces.Box(0, LARGE, shape, np.float32)


def observation_space(boxes: dict[str, spaces.Box]) -> gymnasium.Space[Observation]:
    return cast(gymnasium.Space[Observation], spaces.Dict({**boxes}))


def capped(usage: NDArray[Any], bound: float) -> NDArray[Any]:
    """`usage`, which is already a copy, with any overload cut off at the space's bound."""
    return usage if bound == 1 else usage.clip(0, bound, out=usage)
