"""The compiled twin of `ranking`."""

cimport numpy as cnp
from libc.math cimport isfinite, rint
from libc.stdint cimport int64_t

from sim._arrays cimport doubles, floats, indices, ints, plain

from sim.policy import MAX_POINTS

cnp.import_array()

cdef double MOST_POINTS = MAX_POINTS


def ranked(rows, points, costed, costs, Py_ssize_t best):
    if points.shape != rows.shape:
        raise ValueError("the policy did not give every node a number")
    points, costed = plain(points, cnp.NPY_FLOAT64), plain(costed, cnp.NPY_INT64)
    costs = cnp.PyArray_FROM_OTF(costs, cnp.NPY_FLOAT32, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST)
    cdef Py_ssize_t at, top, count = len(rows), size = len(costed)
    cdef const int64_t* offered = ints(rows, count)
    cdef const int64_t* places = indices(costed, count)
    cdef const double* given = doubles(points, count)
    cdef const float* cost = floats(costs, size)
    cdef bytearray wholes = bytearray(count), marks = bytearray(size)
    cdef char* whole = wholes
    cdef char* taken = marks
    cdef int lead
    favoured, first = [], {}
    for at in range(count):
        if not isfinite(given[at]):
            raise ValueError("the policy did not give every node a number")
        if given[at] > 0.5:
            whole[at] = <char>rint(min(given[at], MOST_POINTS))
            favoured.append(offered[at])
    for _ in range(min(best, size)):
        top = -1
        for at in range(size):
            if not taken[at]:
                lead = 1 if top < 0 else whole[places[at]] - whole[places[top]]
                if lead > 0 or (lead == 0 and cost[at] < cost[top]):
                    top = at
        taken[top] = True
        first[offered[places[top]]] = whole[places[top]]
    return favoured, whole[:count].replace(b"\0", b""), first
