# The first half of `descend`: ordering the candidates, and pooling them.


cdef struct Cell:
    float usage[RESOURCES * TICKS]
    Totals totals


@cython.final
cdef class Candidates:
    """The offered nodes, most headroom first, and the pyramid over them."""

    cdef tuple arrays, more_arrays
    cdef const float* shares
    cdef const double* requested
    cdef const float* ceiling
    cdef const float* per_unit
    cdef const float* peak
    cdef const float* measured_cpu
    cdef const double* allocatable
    cdef const uint8_t* stale
    cdef const uint8_t* joining
    cdef const int64_t* offered
    cdef Py_ssize_t count, window
    cdef int64_t* spare
    cdef Cell* pooled

    def __cinit__(self, nodes, candidates, Py_ssize_t window):
        rows = plain(candidates, cnp.NPY_INT64)
        self.arrays = nodes.shares, nodes.requested, nodes.ceiling, nodes.per_unit, nodes.peak, nodes.stale, rows
        shares, requested, ceiling, per_unit, peak, stale, _ = self.arrays
        self.more_arrays = measured_cpu, allocatable, joining = nodes.measured_cpu, nodes.allocatable, nodes.joining
        cdef Py_ssize_t room = len(peak)
        self.shares, self.requested = floats(shares, room * RESOURCES * TICKS), doubles(requested, room * RESOURCES)
        self.ceiling, self.per_unit = floats(ceiling, room * RESOURCES), floats(per_unit, room * RESOURCES)
        self.peak, self.stale, self.offered = floats(peak, room), bools(stale, room), indices(rows, room)
        self.measured_cpu, self.joining = floats(measured_cpu, room), bools(joining, room)
        self.allocatable = doubles(allocatable, room * RESOURCES)
        self.count, self.window = len(rows), window
        if not 0 < self.count < 2**31:
            raise ValueError(f"there is no descent over {self.count} candidates")

    def __dealloc__(self):
        PyMem_Free(self.spare)
        PyMem_Free(self.pooled)

    cdef bint stay_within(self, float share, const float* job_peak) noexcept:
        cdef Py_ssize_t at, row
        cdef float added
        for at in range(self.count):
            row = self.offered[at]
            added = max(self.per_unit[row * RESOURCES] * job_peak[0], self.per_unit[row * RESOURCES + 1] * job_peak[1])
            if not self.peak[row] + added <= share:
                return False
        return True

    cdef inline bint doubted(self, Py_ssize_t row) noexcept:
        return self.stale[row] and not self.joining[row]

    cdef bint any_cool(self) noexcept:
        cdef Py_ssize_t at
        for at in range(self.count):
            if self.measured_cpu[self.offered[at]] < COOL_SHARE and self.peak[self.offered[at]] < HOT_SHARE:
                return True
        return False

    cdef int sort(self, int64_t* order) except -1:
        """Stable, by the bits of each peak as a signed integer, a byte at a time."""
        cdef Py_ssize_t starts[257]
        cdef Py_ssize_t at, digit, shift
        cdef uint32_t bits
        self.spare = <int64_t*>allocate(self.count * sizeof(int64_t))
        cdef int64_t* keys = order
        cdef int64_t* spare = self.spare
        for at in range(self.count):
            memcpy(&bits, &self.peak[self.offered[at]], sizeof(bits))
            keys[at] = <int64_t>(bits ^ 0x80000000U) << 31 | at
        for shift in range(31, 63, 8):
            memset(starts, 0, sizeof(starts))
            for at in range(self.count):
                starts[(keys[at] >> shift & 255) + 1] += 1
            for digit in range(255):
                starts[digit + 1] += starts[digit]
            for at in range(self.count):
                digit = keys[at] >> shift & 255
                spare[starts[digit]] = keys[at]
                starts[digit] += 1
            keys, spare = spare, keys
        for at in range(self.count):
            order[at] &= 0x7FFFFFFF
        return 0

    cdef inline const float* usage_of(self, Py_ssize_t row) noexcept:
        return self.shares + row * RESOURCES * TICKS

    cdef inline void find_totals(self, Py_ssize_t row, Totals* totals) noexcept:
        cdef Py_ssize_t resource, at
        for resource in range(RESOURCES):
            at = row * RESOURCES + resource
            totals.per_unit[resource] = self.per_unit[at]
            totals.requested[resource] = <float>self.requested[at] * self.per_unit[at]
            totals.ceiling[resource] = self.ceiling[at]

    cdef int pool(self, const int64_t* order, const Py_ssize_t* sizes, const Py_ssize_t* starts, Py_ssize_t top) except -1:
        """Level `k` has `sizes[k]` cells, from `pooled[starts[k]]` on."""
        cdef Py_ssize_t level, at, cells = starts[top] + sizes[top]
        cdef int64_t* cell_of = self.spare
        cdef Totals totals
        cdef Cell* below
        self.pooled = <Cell*>allocate(cells * sizeof(Cell))
        for at in range(cells * <Py_ssize_t>(sizeof(Cell) // sizeof(float))):
            (<float*>self.pooled)[at] = INFINITY
        for at in range(self.count):
            cell_of[order[at]] = at // self.window
        # As offered, which is mostly as they lie in memory. Reading them takes longer than all the arithmetic.
        for at in range(self.count):
            fetch(self.usage_of(self.offered[min(at + 3, self.count - 1)]), RESOURCES * TICKS)
            self.find_totals(self.offered[at], &totals)
            merge(self.pooled + cell_of[at], self.usage_of(self.offered[at]), &totals)
        for level in range(2, top + 1):
            below = self.pooled + starts[level - 1]
            for at in range(sizes[level - 1]):
                merge(self.pooled + starts[level] + at // self.window, below[at].usage, &below[at].totals)
        return 0


cdef inline void merge(Cell* cell, const float* usage, const Totals* totals) noexcept:
    cdef Py_ssize_t at
    for at in range(0, RESOURCES * TICKS, 4):
        store(cell.usage + at, lower(load(cell.usage + at), load(usage + at)))
    for at in range(RESOURCES):
        cell.totals.requested[at] = min(cell.totals.requested[at], totals.requested[at])
        cell.totals.ceiling[at] = min(cell.totals.ceiling[at], totals.ceiling[at])
        cell.totals.per_unit[at] = min(cell.totals.per_unit[at], totals.per_unit[at])


cdef void* allocate(size_t size) except NULL:
    cdef void* memory = PyMem_Malloc(size)
    if not memory:
        raise MemoryError
    return memory
