"""These compiled loops of `resource_scores`, `room` and `preference_scores` equal them bit for bit."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, rint
from libc.stdint cimport int64_t, uint8_t

from sim._arrays cimport bools, doubles, indices, ints, plain, zeros

cnp.import_array()


cdef inline double down(double amount) noexcept:
    """`floor`, for the small positive numbers that scores are."""
    return <int64_t>amount


cdef inline double balance(const double* requested, const double* allocatable) noexcept:
    return down((1 - fabs(min(requested[0] / allocatable[0], 1) - min(requested[1] / allocatable[1], 1)) / 2) * 100)


def resource_scores(nodes, pod, offered, given, profile, bint by_change):
    offered, result = plain(offered, cnp.NPY_INT64), zeros(len(offered), cnp.NPY_FLOAT64)
    given = plain(given, cnp.NPY_FLOAT64)
    cdef Py_ssize_t at, resource, place, room = len(nodes.used), count = len(offered)
    cdef const double* requested = doubles(nodes.requested, room * 2)
    cdef const double* stand_ins = doubles(nodes.stand_ins, room * 2)
    cdef const double* allocatable = doubles(nodes.allocatable, room * 2)
    cdef const int64_t* rows = indices(offered, room)
    cdef const double* points = doubles(given, count)
    cdef double* total = doubles(result, count)
    cdef double[2] asked = pod.requests, assumed = pod.stand_ins, units = [1000, 1], size, before, after
    cdef bint least = profile.fit == "least", fit = profile.fit != "off"
    cdef bint balanced = profile.balanced and (asked[0] or asked[1])
    cdef double percent, used, score, per_point = 10 * profile.weight
    for at in range(count):
        percent = 0
        for resource in range(2):
            place = rows[at] * 2 + resource
            size[resource] = max(rint(allocatable[place] * units[resource]), 1)
            before[resource] = rint(requested[place] * units[resource])
            after[resource] = before[resource] + rint(asked[resource] * units[resource])
            used = min(after[resource] + rint((stand_ins[place] + assumed[resource]) * units[resource]), size[resource])
            percent += down((size[resource] - used if least else used) * 100 / size[resource])
        total[at] = rint(points[at] * per_point) + (down(percent / 2) if fit else 0)
        if balanced:
            score = balance(after, size)
            total[at] += 50 + down((50 + score - balance(before, size)) / 2) if by_change else score
    return result


def has_room(nodes, pod):
    cdef Py_ssize_t row, room = len(nodes.used)
    result = zeros(room, cnp.NPY_BOOL)
    cdef uint8_t* fits = bools(result, room)
    cdef const int64_t* pod_count = ints(nodes.pod_count, room)
    cdef const int64_t* max_pods = ints(nodes.max_pods, room)
    cdef const double* requested = doubles(nodes.requested, room * 2)
    cdef const double* allocatable = doubles(nodes.allocatable, room * 2)
    cdef double[2] asked = pod.requests
    cdef double cores = asked[0] - 0.5 / 1000 if asked[0] else -INFINITY
    cdef double memory = asked[1] - 0.5 if asked[1] else -INFINITY
    for row in range(room):
        fits[row] = (
            (pod_count[row] < max_pods[row])
            & (allocatable[2 * row] - requested[2 * row] > cores)
            & (allocatable[2 * row + 1] - requested[2 * row + 1] > memory)
        )
    return result


def least_crowded(crowding):
    cdef Py_ssize_t at, count = len(crowding)
    result = zeros(count, cnp.NPY_FLOAT64)
    cdef const double* given = doubles(crowding, count)
    cdef double* scores = doubles(result, count)
    cdef double most = 0, least = INFINITY
    for at in range(count):
        scores[at] = down(given[at] + 0.5)
        most, least = max(most, scores[at]), min(least, scores[at])
    for at in range(count):
        scores[at] = down(100 * (most + least - scores[at]) / most) if most else 100
    return result
