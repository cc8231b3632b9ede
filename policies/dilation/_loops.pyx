"""`ZoomingPolicy.advise` under the network or the greedy cost, as loops for the C compiler.

The numpy code in `descent`, `network`, `greedy` and `risk` is the definition; tests hold this equal to it.
Every index and shape that comes from outside is checked before the loops, which check none.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, asinh, floor, rint
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from sim._arrays cimport bools, doubles, floats, indices, ints, plain, zeros
from sim._quads cimport exponential, fetch, higher, load, lower, peak_of, quad, spread, store, sum_of

import numpy as np

from policies.dilation import greedy, network, risk
from sim import layout
from sim.dilation.descent import Descent, Zoom
from sim.policy import MAX_POINTS


cdef enum:
    RESOURCES = 2
    TICKS = 168
    GATES = 3
    # A level at least halves the one below, and there are fewer than 2**31 candidates.
    MOST_LEVELS = 33

if (RESOURCES, TICKS, GATES) != (len(layout.RESOURCES), layout.TICKS, network.GATES):
    raise ImportError("the compiled loops were written for another layout")

cnp.import_array()

cdef float RISK_UNIT = risk.RISK_UNIT, COOL_SHARE = risk.COOL_SHARE, HOT_SHARE = layout.HOT_SHARE
cdef double POINTS_PER_UNIT = risk.POINTS_PER_UNIT, OUTSIZED = risk.OUTSIZED, MOST_POINTS = MAX_POINTS

include "_costs.pxi"
include "_candidates.pxi"


cdef cheapest(cells, costs, Py_ssize_t beam):
    """In their order; of equal ones, the first."""
    cdef Py_ssize_t at, best, found = 0, count = len(cells)
    cdef const int64_t* numbers = ints(cells, count)
    cdef const float* cost = floats(costs, count)
    cdef bytearray marks = bytearray(count)
    cdef char* taken = marks
    for _ in range(beam):
        best = -1
        for at in range(count):
            if not taken[at] and (best < 0 or cost[at] < cost[best]):
                best = at
        taken[best] = True
    result = zeros(beam, cnp.NPY_INT64)
    cdef int64_t* kept = ints(result, beam)
    for at in range(count):
        if taken[at]:
            kept[found] = numbers[at]
            found += 1
    return result


cdef children(const int64_t* kept, Py_ssize_t parents, Py_ssize_t window, Py_ssize_t size):
    """Among the `size` cells of the level below. Only the last window can be short."""
    cdef Py_ssize_t at, count = parents * window - max(0, (kept[parents - 1] + 1) * window - size)
    result = zeros(count, cnp.NPY_INT64)
    cdef int64_t* cells = ints(result, count)
    for at in range(count):
        cells[at] = kept[at // window] * window + at % window
    return result


cdef positions_of(cells, const int64_t* order, Py_ssize_t count, also):
    """Of the ground's cells among the candidates; with the fullest candidate, and with the positions `also`."""
    cdef Py_ssize_t at, found = 0
    cdef bytearray marks = bytearray(count)
    cdef char* wanted = marks
    cdef const int64_t* some = indices(cells, count)
    for at in range(len(cells)):
        wanted[order[some[at]]] = True
    wanted[order[count - 1]] = True
    if also is not None:
        also = plain(also, cnp.NPY_INT64)
        some = indices(also, count)
        for at in range(len(also)):
            wanted[some[at]] = True
    for at in range(count):
        found += wanted[at]
    result = zeros(found, cnp.NPY_INT64)
    cdef int64_t* reached = ints(result, found)
    found = 0
    for at in range(count):
        if wanted[order[at]]:
            reached[found] = order[at]
            found += 1
    return result


cdef costs_of(cells, const Cell* level, Candidates nodes, Cost cost, const Job* job):
    """Of cells of a pooled level; without one, of the candidates at these positions."""
    cdef Py_ssize_t at, count = len(cells)
    result = zeros(count, cnp.NPY_FLOAT32)
    cdef const int64_t* places = ints(cells, count)
    cdef float* costs = floats(result, count)
    cdef Totals totals
    cost.take(job)
    for at in range(count):
        if level:
            costs[at] = cost.of(level[places[at]].usage, &level[places[at]].totals)
        else:
            fetch(nodes.usage_of(nodes.offered[places[min(at + 1, count - 1)]]), RESOURCES * TICKS)
            nodes.find_totals(nodes.offered[places[at]], &totals)
            costs[at] = cost.of(nodes.usage_of(nodes.offered[places[at]]), &totals)
    return result


cdef inline double danger_of(float cost) noexcept:
    return POINTS_PER_UNIT * asinh(cost / RISK_UNIT)


cdef (double, double, double) first_gap(const double* scale, Py_ssize_t size) noexcept:
    """The lowest danger, the last before a wide gap within the scale, and that gap's excess. It needs no sorting."""
    cdef Py_ssize_t at
    cdef double lowest = INFINITY, highest = -INFINITY, near, reach, beyond
    for at in range(size):
        lowest, highest = min(lowest, scale[at]), max(highest, scale[at])
    near = lowest
    while near < min(highest, lowest + MOST_POINTS):
        reach, beyond = near, highest
        for at in range(size):
            if scale[at] - near <= MOST_POINTS / 2:
                reach = max(reach, scale[at])
            else:
                beyond = min(beyond, scale[at])
        if reach == near:
            return lowest, near, max(beyond - near - max(MOST_POINTS / 2, MOST_POINTS - (highest - beyond)), 0)
        near = reach
    return lowest, INFINITY, 0


cdef points_for(Candidates nodes, positions, costs):
    """`points_for` and `too_hot`, for all the candidates, of which those at the positions have costs."""
    cdef Py_ssize_t at, row, size = 0, count = len(positions)
    cdef const int64_t* reached = ints(positions, count)
    cdef const float* risks = floats(costs, count)
    cdef double cores, zero, earned, lowest, near, excess, all_cores = 0, highest = -INFINITY, best = 0
    cdef bint any_size, cool = nodes.any_cool()
    result, spare = zeros(nodes.count, cnp.NPY_FLOAT64), zeros(2 * count, cnp.NPY_FLOAT64)
    cdef double* given = doubles(result, nodes.count)
    cdef double* danger = doubles(spare, 2 * count)
    cdef double* scale = danger + count
    for at in range(count):
        danger[at] = danger_of(risks[at])
        all_cores += nodes.allocatable[nodes.offered[reached[at]] * RESOURCES]
    for any_size in (False, True):
        for at in range(0 if size else count):
            row = nodes.offered[reached[at]]
            cores = nodes.allocatable[row * RESOURCES]
            if not nodes.doubted(row) and (any_size or cores < OUTSIZED * (all_cores - cores)) and danger[at] == danger[at]:
                scale[size] = danger[at]
                size += 1
    if not size:
        return result
    lowest, near, excess = first_gap(scale, size)
    for at in range(count):
        if danger[at] > near:
            danger[at] = max(danger[at] - excess, near)
        highest = max(highest, danger[at])
    zero = min(highest, lowest + MOST_POINTS)
    for at in range(count):
        # NaN passes every test, and so reaches the caller.
        earned = rint(zero - danger[at])
        given[reached[at]] = 0 if earned <= 0 else MOST_POINTS if earned > MOST_POINTS else earned
        if not nodes.doubted(nodes.offered[reached[at]]):
            best = max(best, given[reached[at]])
    for at in range(count):
        row = nodes.offered[reached[at]]
        if nodes.doubted(row) and given[reached[at]] > floor(best / 2):
            given[reached[at]] = floor(best / 2)
        if cool and nodes.measured_cpu[row] > HOT_SHARE:
            given[reached[at]] = 0
    return result


def zoom(nodes, candidates, job_cells, Cost cost not None, window, beam, also, float calm_share):
    """The points and the descent; None if no candidate could pass `calm_share` with the job on it."""
    cdef Job job
    cdef Py_ssize_t sizes[MOST_LEVELS]
    cdef Py_ssize_t starts[MOST_LEVELS]
    cdef Py_ssize_t level, top = 0
    cdef int64_t apex = 0
    if window < 2 or beam < 1:
        raise ValueError("a descent needs a window of two cells or more, and a beam of one or more")
    cdef Candidates offered = Candidates(nodes, candidates, min(window, len(candidates) + 1))
    cdef Py_ssize_t width = min(beam, offered.count)
    read_job(job_cells, &job)
    if offered.stay_within(calm_share, job.peak):
        return None

    order = zeros(offered.count, cnp.NPY_INT64)
    cdef int64_t* places = ints(order, offered.count)
    offered.sort(places)
    sizes[0], starts[1] = offered.count, 0
    while sizes[top] > offered.window:
        top += 1
        sizes[top] = (sizes[top - 1] + offered.window - 1) // offered.window
        starts[top + 1] = starts[top] + sizes[top]
    # Where the beam holds all of level 1 there is no choice above the ground, and no need to pool.
    if top and sizes[1] > width:
        offered.pool(places, sizes, starts, top)

    cells, zooms = children(&apex, 1, offered.window, sizes[top]), []
    for level in range(top, 0, -1):
        costs, kept = None, cells
        if len(cells) > width:
            costs = costs_of(cells, offered.pooled + starts[level], offered, cost, &job)
            kept = cheapest(cells, costs, width)
        zooms.append((level, cells, costs, kept))
        cells = children(ints(kept, len(kept)), len(kept), offered.window, sizes[level - 1])
    reached = positions_of(cells, places, offered.count, also)
    costs = costs_of(reached, NULL, offered, cost, &job)
    descent = Descent(window, order, tuple([Zoom(*each) for each in zooms]), reached, costs)
    return points_for(offered, reached, costs), descent
