# `Network`, `greedy_cost` and `job_size`, for one cell at a time.

cdef float REQUEST_SIZE = risk.REQUEST_SIZE, LEAST_SIZE = risk.LEAST_SIZE, KNEE = greedy.KNEE
cdef float SUSTAINED_SHARE = network.SUSTAINED_SHARE, SUSTAINED_RISK = network.SUSTAINED_RISK


cdef struct Totals:
    float requested[RESOURCES]
    float ceiling[RESOURCES]
    float per_unit[RESOURCES]


cdef struct Job:
    # In cores and bytes.
    float usage[RESOURCES * TICKS]
    Totals totals
    float peak[RESOURCES]
    float mean[RESOURCES]


cdef inline quad above_zero(quad values) noexcept:
    return higher(spread(0), values)


cdef inline float peak_of(const float* ticks) noexcept:
    cdef quad even = load(ticks), odd = load(ticks + 4)
    cdef Py_ssize_t tick
    for tick in range(8, TICKS, 8):
        even, odd = higher(even, load(ticks + tick)), higher(odd, load(ticks + tick + 4))
    return highest_of(higher(even, odd))


cdef int read_job(cells, Job* job) except -1:
    cdef Py_ssize_t resource, tick
    cdef double total
    memcpy(job.usage, floats(cells.usage, RESOURCES * TICKS), sizeof(job.usage))
    memcpy(job.totals.requested, floats(cells.requested, RESOURCES), sizeof(job.totals.requested))
    memcpy(job.totals.ceiling, floats(cells.ceiling, RESOURCES), sizeof(job.totals.ceiling))
    for resource in range(RESOURCES):
        total = 0
        for tick in range(TICKS):
            total += job.usage[resource * TICKS + tick]
        job.mean[resource], job.peak[resource] = total / <double>TICKS, peak_of(job.usage + resource * TICKS)
    return 0


cdef class Cost:
    """The cost of one job in one cell after another.

    No Python code may run between `take` and `of`, since another thread could then take another job.
    """

    cdef const Job* job

    cdef void take(self, const Job* job) noexcept:
        self.job = job

    cdef float of(self, const float* usage, const Totals* totals) noexcept:
        return 0

    cdef inline float job_size(self, const Totals* totals) noexcept:
        cdef float size = LEAST_SIZE
        cdef Py_ssize_t resource
        for resource in range(RESOURCES):
            size += totals.per_unit[resource] * (
                self.job.mean[resource] + REQUEST_SIZE * self.job.totals.requested[resource]
            )
        return size


@cython.final
cdef class GreedyCost(Cost):
    def __reduce__(self):
        return GreedyCost, ()

    cdef float of(self, const float* usage, const Totals* totals) noexcept:
        cdef quad before, after, per_unit, knee = spread(KNEE), rise = spread(0)
        cdef Py_ssize_t resource, at
        for resource in range(RESOURCES):
            per_unit = spread(totals.per_unit[resource])
            for at in range(resource * TICKS, (resource + 1) * TICKS, 4):
                before = load(usage + at) - knee
                before, after = above_zero(before), above_zero(before + load(self.job.usage + at) * per_unit)
                rise += after * after * after - before * before * before
        return sum_of(rise) / (TICKS * self.job_size(totals))


@cython.final
cdef class NetworkCost(Cost):
    """The gates are linear in a cell, so the job's part of them is found once, and then scaled to each cell."""

    cdef object source
    cdef list arrays
    # Units are padded to whole quads, with some of no value. Rows are the weightings, the mean, and padding.
    cdef Py_ssize_t knee_count, weightings, rows, units
    cdef const float* knees
    cdef const float* overload  # [resources, knees, TICKS + 1]
    cdef const float* tick_weights  # [rows, TICKS + 1]
    cdef const float* gate_weights  # [resources, weightings + 1, GATES x units]: levels, then the request
    cdef const float* gate_bias
    cdef const float* room_values
    cdef float* levels  # [resources, rows]
    cdef float* cell_gates  # [resources, GATES x units]
    cdef float* job_gates

    def __cinit__(self, source):
        knees, weightings, units = len(source.knees), source.tick_weights.shape[1], len(source.room_values)
        self.source, self.arrays, self.knee_count, self.weightings = source, [], knees, weightings
        self.rows, self.units = weightings // 4 * 4 + 4, (units + 3) // 4 * 4
        cdef Py_ssize_t gates = GATES * self.units
        rows = np.zeros((self.rows, TICKS + 1))
        rows[:weightings], rows[weightings, :TICKS] = source.tick_weights.T, 1 / <double>TICKS
        by_knee = source.overload.reshape(knees, RESOURCES, weightings) @ source.tick_weights.T
        on_levels, on_requests = np.split(source.gate_weights, [RESOURCES * weightings])
        by_input = np.hstack([each.reshape(RESOURCES, -1, GATES, units) for each in (on_levels, on_requests)])
        self.knees = self.keep(source.knees, knees)
        self.overload = self.keep(by_knee.swapaxes(0, 1), RESOURCES * knees * (TICKS + 1))
        self.tick_weights = self.keep(rows, self.rows * (TICKS + 1))
        self.gate_weights = self.keep(self.padded(by_input), RESOURCES * (weightings + 1) * gates)
        self.gate_bias = self.keep(self.padded(source.gate_bias.reshape(GATES, units)), gates)
        self.room_values = self.keep(self.padded(source.room_values), self.units)
        self.levels = self.keep(np.zeros(RESOURCES * self.rows), RESOURCES * self.rows)
        self.cell_gates = self.keep(np.zeros(2 * RESOURCES * gates), 2 * RESOURCES * gates)
        self.job_gates = self.cell_gates + RESOURCES * gates

    cdef float* keep(self, array, Py_ssize_t size) except NULL:
        copy = np.array(array, np.float32, order="C")
        self.arrays.append(copy)
        return floats(copy, size)

    cdef padded(self, by_unit):
        return np.pad(by_unit, [(0, 0)] * (by_unit.ndim - 1) + [(0, self.units - len(by_unit.T))])

    def __reduce__(self):
        return NetworkCost, (self.source,)

    cdef void take(self, const Job* job) noexcept:
        self.job = job
        self.find_levels(job.usage, &job.totals)
        self.find_gates(&job.totals, self.job_gates)

    cdef float of(self, const float* usage, const Totals* totals) noexcept:
        cdef Py_ssize_t resource
        cdef float rise, per_unit, mean, sustained = 0
        self.find_levels(usage, totals)
        self.find_gates(totals, self.cell_gates)
        rise = self.loss_of_room(totals.per_unit)
        for resource in range(RESOURCES):
            per_unit = totals.per_unit[resource]
            rise += self.rise_in_overload(resource, usage + resource * TICKS, totals.ceiling[resource], per_unit)
            mean = self.levels[resource * self.rows + self.weightings]
            sustained += max(mean + self.job.mean[resource] * per_unit / 2 - SUSTAINED_SHARE, 0)
        return rise / self.job_size(totals) + SUSTAINED_RISK * sustained

    cdef void find_levels(self, const float* usage, const Totals* totals) noexcept:
        """Four rows of both resources at once: eight sums that do not wait for one another."""
        cdef quad cpu[4]
        cdef quad memory[4]
        cdef quad weight
        cdef float on_ceiling
        cdef const float* weights
        cdef Py_ssize_t first, tick, row
        for first in range(0, self.rows, 4):
            weights = self.tick_weights + first * (TICKS + 1)
            for row in range(4):
                cpu[row] = memory[row] = spread(0)
            for tick in range(0, TICKS, 4):
                for row in range(4):
                    weight = load(weights + row * (TICKS + 1) + tick)
                    cpu[row] += load(usage + tick) * weight
                    memory[row] += load(usage + TICKS + tick) * weight
            for row in range(4):
                on_ceiling = weights[row * (TICKS + 1) + TICKS]
                self.levels[first + row] = sum_of(cpu[row]) + totals.ceiling[0] * on_ceiling
                self.levels[self.rows + first + row] = sum_of(memory[row]) + totals.ceiling[1] * on_ceiling

    cdef void find_gates(self, const Totals* totals, float* parts) noexcept:
        """What each resource adds to each gate, from the levels just found."""
        cdef Py_ssize_t resource, level, gate
        cdef Py_ssize_t gates = GATES * self.units, last = self.weightings
        cdef const float* weights
        cdef const float* levels
        cdef quad total
        for resource in range(RESOURCES):
            weights, levels = self.gate_weights + resource * (last + 1) * gates, self.levels + resource * self.rows
            for gate in range(0, gates, 4):
                total = spread(totals.requested[resource]) * load(weights + last * gates + gate)
                for level in range(last):
                    total += spread(levels[level]) * load(weights + level * gates + gate)
                store(parts + resource * gates + gate, total)

    cdef float loss_of_room(self, const float* per_unit) noexcept:
        cdef Py_ssize_t unit, gate, at, units = self.units, gates = GATES * units
        cdef quad before, after, inputs, added, one = spread(1), loss = spread(0)
        for unit in range(0, units, 4):
            before = after = one
            for gate in range(GATES):
                at = gate * units + unit
                inputs = load(self.gate_bias + at) + load(self.cell_gates + at) + load(self.cell_gates + gates + at)
                added = load(self.job_gates + at) * spread(per_unit[0])
                added += load(self.job_gates + gates + at) * spread(per_unit[1])
                before *= one + exponential(-inputs)
                after *= one + exponential(-(inputs + added))
            loss += load(self.room_values + unit) * (one / before - one / after)
        return sum_of(loss)

    cdef float rise_in_overload(self, Py_ssize_t resource, const float* usage, float ceiling, float per_unit) noexcept:
        cdef const float* job = self.job.usage + resource * TICKS
        cdef const float* weights
        cdef float knee, low, high, at_ceiling = 0, peak = peak_of(usage) + max(self.job.peak[resource], 0) * per_unit
        cdef quad before, after, rise = spread(0)
        cdef Py_ssize_t index, tick
        for index in range(self.knee_count):
            knee, weights = self.knees[index], self.overload + (resource * self.knee_count + index) * (TICKS + 1)
            low, high = max(ceiling - knee, 0), max(ceiling + self.job.totals.ceiling[resource] * per_unit - knee, 0)
            at_ceiling += weights[TICKS] * (high * high - low * low)
            if peak <= knee:
                continue
            for tick in range(0, TICKS, 4):
                before = load(usage + tick) - spread(knee)
                before, after = above_zero(before), above_zero(before + load(job + tick) * spread(per_unit))
                rise += load(weights + tick) * (after * after - before * before)
        return sum_of(rise) + at_ceiling
