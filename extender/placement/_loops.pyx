"""The compiled twins of `naming`, `points`, `outlooks` and `likeliest`, equal to them bit for bit."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport fabs, isfinite, rint
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy

from sim._arrays cimport bools, checked, data_of, doubles, floats, floats_of, indices, ints, peak_with, plain, zeros

from extender.placement.decisions import NodeOutlook
from sim import layout
from sim.compiled import DEFINITIONS
from sim.policy import MAX_POINTS


cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address)

cnp.import_array()

include "_naming.pxi"


# Points


def whole_points(points, Py_ssize_t count):
    cdef Py_ssize_t at
    cdef double most = MAX_POINTS
    if points.shape != (count,):
        raise ValueError("the policy did not give every node a number")
    points, result = plain(points, cnp.NPY_FLOAT64), zeros(count, cnp.NPY_INT64)
    cdef const double* given = doubles(points, count)
    cdef int64_t* whole = ints(result, count)
    for at in range(count):
        if not isfinite(given[at]):
            raise ValueError("the policy did not give every node a number")
        if given[at] > 0:
            whole[at] = <int64_t>rint(min(given[at], most))
    return result


def with_points(rows, points):
    cdef Py_ssize_t at, found = 0, count = len(rows)
    cdef const int64_t* offered = ints(rows, count)
    cdef const int64_t* given = ints(points, count)
    for at in range(count):
        found += given[at] != 0
    result = zeros(found, cnp.NPY_INT32), zeros(found, cnp.NPY_INT8)
    cdef int32_t* few_rows = <int32_t*>data_of(result[0], cnp.NPY_INT32, found)
    cdef int8_t* few_points = <int8_t*>data_of(result[1], cnp.NPY_INT8, found)
    found = 0
    for at in range(count):
        if given[at]:
            few_rows[found], few_points[found] = offered[at], given[at]
            found += 1
    return result


cdef inline bint is_better(int64_t points, double cost, int64_t other_points, double other_cost) noexcept:
    return points > other_points or (points == other_points and cost < other_cost)


def best_of(points, among, costs, Py_ssize_t count):
    among, costs = plain(among, cnp.NPY_INT64), plain(costs, cnp.NPY_FLOAT64)
    cdef Py_ssize_t at, top, size = len(among)
    cdef const int64_t* given = ints(points, len(points))
    cdef const int64_t* places = indices(among, len(points))
    cdef const double* cost = doubles(costs, size)
    cdef bytearray marks = bytearray(size)
    cdef char* taken = marks
    best = []
    for _ in range(min(count, size)):
        top = -1
        for at in range(size):
            if not taken[at] and (top < 0 or is_better(given[places[at]], cost[at], given[places[top]], cost[top])):
                top = at
        taken[top] = True
        best.append(places[top])
    return best


cdef inline char* append(char* place, const char* text, Py_ssize_t length) noexcept:
    memcpy(place, text, length)
    return place + length


def scores_reply(list names not None, rows, points):
    cdef Py_ssize_t at, size = 2, count = len(rows)
    cdef const int64_t* offered = indices(rows, len(names))
    cdef const int64_t* given = ints(points, count)
    for at in range(count):
        if given[at]:
            prefetch(PyList_GET_ITEM(names, offered[at]))
    cdef Names hosts = Names()
    hosts.take_strings([names[offered[at]] for at in range(count) if given[at]])
    cdef const Text* host
    for host in hosts.texts[: hosts.count]:
        # No name that Kubernetes allows needs an escape.
        if not is_literal(host.start, host.length) or memchr(host.start, c'"', host.length):
            return DEFINITIONS["scores_reply"](names, rows, points)
        size += host.length + len(b'{"Host":"","Score":10},')
    cdef bytearray reply = bytearray(size)
    cdef char* start = reply
    cdef char* place = append(start, "[", 1)
    host = hosts.texts
    for at in range(count):
        if given[at]:
            if not 0 < given[at] <= 10:
                return DEFINITIONS["scores_reply"](names, rows, points)
            place = append(append(place, '{"Host":"', 9), host.start, host.length)
            place = append(place, '","Score":1', 10 + (given[at] == 10))
            place[0] = c"0" + given[at] % 10
            place, host = append(place + 1, "},", 2), host + 1
    # The bracket takes the place of the last comma.
    place = append(place - (hosts.count > 0), "]", 1)
    return start[: place - start]


# Outlooks


def outlooks_of(nodes, profile, list rows not None, list points not None):
    cdef Py_ssize_t row, ticks = layout.TICKS
    cdef const float* added = floats(profile, 2 * ticks)
    cdef const float* used
    cdef const float* scale
    names, shares, per_unit, stale, result = nodes.keys, nodes.shares, nodes.per_unit, nodes.stale, []
    if len(rows) != len(points):
        raise ValueError("every row needs its points")
    for row, score in zip(rows, points):
        used, scale = floats_of(shares, row, 2 * ticks), floats_of(per_unit, row, 2)
        cpu, memory = peak_with(used, added, scale[0], ticks), peak_with(used + ticks, added + ticks, scale[1], ticks)
        result.append(NodeOutlook(str(names[row]), score, cpu, memory, bools(stale, len(shares))[row] != 0))
    return tuple(result)


# Likeliest


cdef inline int64_t in_scheduler_units(double amount, double scale) noexcept:
    return <int64_t>min(max(amount * scale + 0.5, 1), 2.0**55)


def likeliest_node(nodes, pod, offered, given, profile):
    cdef Py_ssize_t room = len(nodes.requested), count = len(offered)
    cdef const double* requested = doubles(nodes.requested, room * 2)
    cdef const double* allocatable = doubles(nodes.allocatable, room * 2)
    cdef const int64_t* rows = indices(offered, room)
    cdef const int64_t* points = ints(given, count)
    cdef double[2] asked = pod.assumed_requests, scales = [1000, 1]
    cdef double shares[2]
    cdef bint least = profile.fit == "least", fit = profile.fit != "off", balanced = profile.balanced
    cdef int64_t used, size, percent, total, highest = 0, point = 10 * profile.weight
    cdef Py_ssize_t at, resource, best = 0
    for at in range(count):
        percent = 0
        for resource in range(2):
            size = in_scheduler_units(allocatable[rows[at] * 2 + resource], scales[resource])
            used = min(in_scheduler_units(requested[rows[at] * 2 + resource] + asked[resource], scales[resource]), size)
            percent += (size - used if least else used) * 100 // size
            shares[resource] = <double>used / size
        total = points[at] * point + (percent // 2 if fit else 0)
        if balanced:
            total += <int64_t>((1 - fabs(shares[0] - shares[1]) / 2) * 100)
        if not at or total > highest:
            best, highest = at, total
    return rows[checked(best, count)]
