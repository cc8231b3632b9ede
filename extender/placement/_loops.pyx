"""The compiled twins of `naming`, `points` and `likeliest`, equal to them bit for bit."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport fabs, isfinite, rint
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from sim._arrays cimport checked, data_of, doubles, indices, ints, plain, zeros

from extender.webhook.wire import Score
from sim.policy import MAX_POINTS


cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address)

cnp.import_array()


# Naming


cdef struct Slot:
    # The name is `length` bytes from `text` on, or NULL in a free slot.
    const char* text
    int length
    int row


cdef inline uint64_t hash_of(const char* text, Py_ssize_t length) noexcept:
    cdef uint64_t word, mixed = length
    cdef Py_ssize_t at
    if length < 8:
        for at in range(length):
            mixed = mixed << 8 | <unsigned char>text[at]
    else:
        # The last word may overlap the one before it.
        for at in range(0, length, 8):
            memcpy(&word, text + min(at, length - 8), 8)
            mixed = (mixed ^ word) * 0x9E3779B97F4A7C15ULL
            mixed ^= mixed >> 32
    return mixed * 0x9E3779B97F4A7C15ULL >> 32


@cython.final
cdef class RowFinder:
    """A hash table that is at most half full, over one run of text.

    A dict keeps its index, entry, key and value in four places, and waits for memory at each, name after name.
    Here all the names are hashed first, while their slots are fetched.
    """

    cdef bytes text
    cdef Slot* slots
    cdef uint64_t mask
    cdef Py_ssize_t rows

    def __cinit__(self, row_of):
        cdef Py_ssize_t length
        cdef Slot* slot
        cdef int row
        self.text = "".join(row_of).encode()
        self.mask = (2 << len(row_of).bit_length()) - 1
        self.slots = <Slot*>PyMem_Calloc(self.mask + 1, sizeof(Slot))
        if not self.slots:
            raise MemoryError
        cdef const char* text = self.text
        for name, row in row_of.items():
            if row < 0:
                raise ValueError(f"{row} is no row")
            PyUnicode_AsUTF8AndSize(name, &length)
            slot = self.slot_of(text, length, hash_of(text, length))
            slot.text, slot.length, slot.row = text, length, row
            self.rows = max(self.rows, <Py_ssize_t>row + 1)
            text += length

    def __dealloc__(self):
        PyMem_Free(self.slots)

    cdef inline Slot* slot_of(self, const char* text, Py_ssize_t length, uint64_t place) noexcept:
        """The name's own, else the free one that it would get."""
        cdef Slot* slot = self.slots + (place & self.mask)
        while slot.text and (slot.length != length or memcmp(slot.text, text, length)):
            place += 1
            slot = self.slots + (place & self.mask)
        return slot

    def find(self, names):
        cdef list offered = names if type(names) is list else list(names)
        cdef Py_ssize_t at, length, found = 0, count = len(offered)
        cdef const char* text
        cdef Slot* slot
        cdef bytearray marks = bytearray(self.rows)
        cdef char* seen = marks
        result = zeros(count, cnp.NPY_INT64)
        cdef int64_t* rows = ints(result, count)
        for at in range(count):
            text = PyUnicode_AsUTF8AndSize(offered[at], &length)
            rows[at] = hash_of(text, length)
            prefetch(self.slots + (rows[at] & self.mask))
        for at in range(count):
            text = PyUnicode_AsUTF8AndSize(offered[at], &length)
            slot = self.slot_of(text, length, rows[at])
            if slot.text and not seen[slot.row]:
                seen[slot.row], rows[found] = True, slot.row
                found += 1
        return result if found == count else result[:found]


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


def scores_of(list names not None, rows, points):
    cdef Py_ssize_t at, count = len(rows)
    cdef const int64_t* offered = ints(rows, count)
    cdef const int64_t* given = ints(points, count)
    return [Score(names[offered[at]], given[at]) for at in range(count) if given[at]]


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
