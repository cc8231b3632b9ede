"""The compiled twins of `shares`, equal to them bit for bit."""

cimport numpy as cnp
from libc.math cimport INFINITY

from sim._arrays cimport checked, floats

from sim import layout

cnp.import_array()

cdef Py_ssize_t RESOURCES = len(layout.RESOURCES), TICKS = layout.TICKS


cdef inline float* row_of(array, Py_ssize_t row, Py_ssize_t width) except NULL:
    return floats(array, len(array) * width) + checked(row, len(array)) * width


cdef inline float peak_with(const float* used, const float* added, float scale) noexcept:
    """The highest of `used + added * scale`. Four maxima at once do not wait for one another."""
    cdef float[4] tops = [-INFINITY, -INFINITY, -INFINITY, -INFINITY]
    cdef Py_ssize_t at, lane
    for at in range(0, TICKS, 4):
        for lane in range(4):
            tops[lane] = max(used[at + lane] + added[at + lane] * scale, tops[lane])
    return max(tops[0], tops[1], tops[2], tops[3])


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
