"""Pooling machines into a pyramid, and cutting windows out of it.

Machines lie in *path order*: with windows of `w = kernel_x * kernel_y` cells, the digits of a machine's
index in base `w` are the cells to choose from the top down. So cell `c` of one level pools the cells
`c * w` to `c * w + w - 1` of the level below. The padding that completes the grid lies past the last
machine. It is not stored, and therefore cannot leak into a pool.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Kernel", "hierarchical_pooling", "pool_level", "window_size"]

Kernel = tuple[int, int]


def window_size(kernel: Kernel) -> int:
    """The number of cells in a window."""
    if len(kernel) != 2 or min(kernel) < 2:
        raise ValueError(f"a kernel needs two sides of 2 or more, or it cannot zoom; got {kernel}")
    return kernel[0] * kernel[1]


def pool_level(cells: NDArray[Any], kernel: Kernel, reduce: np.ufunc = np.minimum) -> NDArray[Any]:
    """The level above `cells`: one cell per window, element by element."""
    size = window_size(kernel)
    whole, rest = divmod(len(cells), size)
    pooled = np.empty((whole + bool(rest), *cells.shape[1:]), cells.dtype)
    reduce.reduce(cells[: whole * size].reshape(whole, size, *cells.shape[1:]), axis=1, out=pooled[:whole])
    if rest:
        pooled[whole] = reduce.reduce(cells[whole * size :], axis=0)
    return pooled


def hierarchical_pooling(
    machines: NDArray[Any], kernel: Kernel, reduce: np.ufunc = np.minimum
) -> list[NDArray[Any]]:
    """The pyramid's levels, from `machines` itself up to the first level that fits one window."""
    levels = [machines]
    while len(levels[-1]) > window_size(kernel):
        levels.append(pool_level(levels[-1], kernel, reduce))
    return levels
