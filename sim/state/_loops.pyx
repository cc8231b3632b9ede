"""These are the compiled loops of the state. Those that add up in another order than numpy may round otherwise."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from sim._arrays cimport bools, checked, doubles, floats, indices, ints, plain, zeros
from sim._quads cimport higher, highest_lane, load, peak_of, quad, spread

import sys

import numpy as np

from sim import layout

cnp.import_array()

cdef enum:
    RESOURCES = 2
    TICKS = 168

if (RESOURCES, TICKS) != (len(layout.RESOURCES), layout.TICKS):
    raise ImportError("the compiled loops were written for another layout")


cdef inline float* row_of(array, Py_ssize_t row, Py_ssize_t width) except NULL:
    return floats(array, len(array) * width) + checked(row, len(array)) * width


cdef inline float peak_with(const float* used, const float* added, float scale) noexcept:
    """Return the highest of `used + added * scale`."""
    cdef quad top = spread(-INFINITY)
    cdef Py_ssize_t at
    for at in range(0, TICKS, 4):
        top = higher(load(used + at) + load(added + at) * spread(scale), top)
    return highest_lane(top)


def add_pod(nodes, Py_ssize_t node, forecast, ceiling, int sign):
    cdef float* shares = row_of(nodes.shares, node, RESOURCES * TICKS)
    cdef float* highest = row_of(nodes.ceiling, node, RESOURCES)
    cdef float* peak = row_of(nodes.peak, node, 1)
    cdef const float* per_unit = row_of(nodes.per_unit, node, RESOURCES)
    cdef const float* added = floats(forecast, RESOURCES * TICKS)
    cdef const float* most = floats(ceiling, RESOURCES)
    cdef Py_ssize_t resource, at
    cdef float scale
    peak[0] = -INFINITY
    for resource in range(RESOURCES):
        scale = sign * per_unit[resource]
        highest[resource] += most[resource] * scale
        peak[0] = max(peak_with(shares + resource * TICKS, added + resource * TICKS, scale), peak[0])
        for at in range(resource * TICKS, (resource + 1) * TICKS):
            shares[at] += added[at] * scale


def peaks_with(nodes, list rows not None, forecast):
    cdef const float* added = floats(forecast, RESOURCES * TICKS)
    cdef const float* used
    cdef const float* scale
    cdef Py_ssize_t at
    peaks = []
    for row in rows:
        used, scale = row_of(nodes.shares, row, RESOURCES * TICKS), row_of(nodes.per_unit, row, RESOURCES)
        peaks.append([peak_with(used + at * TICKS, added + at * TICKS, scale[at]) for at in range(RESOURCES)])
    return peaks


cdef inline float* pairs_of(array) except NULL:
    return floats(array, len(array) * RESOURCES)


cdef inline float* weeks_of(array) except NULL:
    return floats(array, len(array) * RESOURCES * TICKS)


cdef inline float higher_known(float one, float other) noexcept:
    """This is `np.fmax`."""
    return one if one > other or isnan(other) else other


include "_forecast.pxi"
include "_samples.pxi"


def highest_of(weeks):
    result = np.empty((len(weeks), RESOURCES), np.float32)
    cdef const float* week = weeks_of(weeks)
    cdef float* highest = pairs_of(result)
    cdef Py_ssize_t series
    for series in range(len(weeks) * RESOURCES):
        highest[series] = peak_of(week + series * TICKS, TICKS)
    return result


def sum_pods(pods, workloads, members, homes, Py_ssize_t count, double oldest):
    result = np.zeros((count, RESOURCES, TICKS), np.float32), np.zeros((count, RESOURCES), np.float32)
    cdef Py_ssize_t room = len(pods.used), series_room = len(workloads.used)
    cdef const int64_t* rows = indices(members, room)
    cdef const int64_t* places = ints(homes, len(members))
    cdef const int64_t* of_pod = ints(pods.workload, room)
    cdef const double* sampled_at = doubles(pods.sampled_at, room)
    cdef const float* levels = pairs_of(pods.level)
    cdef const float* caps = pairs_of(pods.caps)
    cdef const float* usage = pairs_of(pods.usage)
    cdef const float* forecasts = weeks_of(workloads.forecast)
    cdef const float* highest = pairs_of(workloads.ceiling)
    cdef float* presents = pairs_of(pods.present)
    cdef float* amounts = weeks_of(result[0])
    cdef float* ceilings = pairs_of(result[1])
    cdef const float* week
    cdef float* total
    cdef float level, cap, present, before
    cdef Py_ssize_t at, resource, own, series, home, tick
    for at in range(len(members)):
        for resource in range(RESOURCES):
            own = rows[at] * RESOURCES + resource
            series = checked(of_pod[rows[at]], series_room) * RESOURCES + resource
            home = checked(places[at], count) * RESOURCES + resource
            week, total, level, cap = forecasts + series * TICKS, amounts + home * TICKS, levels[own], caps[own]
            presents[own] = present = min(level * week[0] if sampled_at[rows[at]] < oldest else usage[own], cap)
            ceilings[home] += min(max(highest[series] * level, present), cap)
            before = total[0]
            for tick in range(TICKS):
                total[tick] += min(week[tick] * level, cap)
            total[0] = before + present
    return result
