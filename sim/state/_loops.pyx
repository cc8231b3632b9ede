"""The compiled twins of `sim.state.shares`, equal to them bit for bit."""

cimport numpy as cnp
from libc.math cimport INFINITY, isfinite

from sim._arrays cimport checked, floats

from sim import layout

cnp.import_array()

cdef Py_ssize_t RESOURCES = len(layout.RESOURCES), TICKS = layout.TICKS, CPU = layout.CPU


cdef inline float* row_of(array, Py_ssize_t row, Py_ssize_t width) except NULL:
    cdef Py_ssize_t rows = len(array)
    return floats(array, rows * width) + checked(row, rows) * width


cdef inline float peak_with(const float* used, const float* added, float scale) noexcept:
    cdef float top = -INFINITY
    cdef Py_ssize_t tick
    for tick in range(TICKS):
        top = max(used[tick] + added[tick] * scale, top)
    return top


def add_replica(nodes, Py_ssize_t node, workloads, Py_ssize_t workload, int sign):
    cdef float* shares = row_of(nodes.shares, node, RESOURCES * TICKS)
    cdef float* ceiling = row_of(nodes.ceiling, node, RESOURCES)
    cdef float* peak = row_of(nodes.peak, node, 1)
    cdef const float* per_unit = row_of(nodes.per_unit, node, RESOURCES)
    cdef const float* forecast = row_of(workloads.forecast, workload, RESOURCES * TICKS)
    cdef const float* highest = row_of(workloads.ceiling, workload, RESOURCES)
    cdef Py_ssize_t resource, at
    cdef float scale
    peak[0] = -INFINITY
    for resource in range(RESOURCES):
        scale = sign * per_unit[resource]
        ceiling[resource] += highest[resource] * scale
        peak[0] = max(peak_with(shares + resource * TICKS, forecast + resource * TICKS, scale), peak[0])
        for at in range(resource * TICKS, (resource + 1) * TICKS):
            shares[at] += forecast[at] * scale


def peaks_with(nodes, rows, profile):
    cdef const float* added = floats(profile, RESOURCES * TICKS)
    cdef const float* shares
    cdef const float* per_unit
    cdef Py_ssize_t at
    result = []
    for row in rows:
        shares, per_unit = row_of(nodes.shares, row, RESOURCES * TICKS), row_of(nodes.per_unit, row, RESOURCES)
        result.append([peak_with(shares + at * TICKS, added + at * TICKS, per_unit[at]) for at in range(RESOURCES)])
    return result


def summary_of(workloads, Py_ssize_t workload):
    cdef const float* known = row_of(workloads.mean, workload, RESOURCES * TICKS) + CPU * TICKS
    cdef const float* forecast = row_of(workloads.forecast, workload, RESOURCES * TICKS)
    cdef Py_ssize_t at, hours = 0
    for at in range(TICKS):
        hours += isfinite(known[at]) != 0
    return hours, [peak_with(forecast + at * TICKS, forecast, 0) for at in range(RESOURCES)]
