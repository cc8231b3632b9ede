# `Network`, `greedy_cost`, the planner's `Risk` and `job_size`, for one cell at a time.

cdef float REQUEST_SIZE = risk.REQUEST_SIZE, LEAST_SIZE = risk.LEAST_SIZE, KNEE = greedy.KNEE
cdef float SUSTAINED_SHARE = network.SUSTAINED_SHARE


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
        job.mean[resource] = total / <double>TICKS
        job.peak[resource] = peak_of(job.usage + resource * TICKS, TICKS)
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
    # Units are padded to whole quads, with some of no value.
    # Rows are the weightings that gates or pairs read, the mean, and padding.
    cdef Py_ssize_t knee_count, weightings, rows, units
    cdef const float* knees
    cdef const float* overload  # [resources, knees, TICKS + 1]
    cdef const float* tick_weights  # [rows, TICKS + 1]
    cdef const float* gate_weights  # [resources, weightings + 1, GATES x units]: levels, then the request
    cdef const float* gate_bias
    cdef const float* room_values
    cdef const float* pairs  # [resources, weightings + 1, resources], likewise
    cdef const float* sustained
    cdef float cell_pairs[RESOURCES * RESOURCES]
    cdef float job_pairs[RESOURCES * RESOURCES]
    cdef float* levels  # [resources, rows]
    cdef float* cell_gates  # [resources, GATES x units]
    cdef float* job_gates

    def __cinit__(self, source):
        knees, units = len(source.knees), len(source.room_values)
        by_knee = source.overload.reshape(knees, RESOURCES, -1) @ source.tick_weights.T
        pairs = source.pairs if len(source.pairs) else np.zeros((len(source.gate_weights), RESOURCES))
        on_levels, on_requests = np.split(np.hstack([pairs, source.gate_weights]), [len(pairs) - RESOURCES])
        on_levels = on_levels.reshape(RESOURCES, source.tick_weights.shape[1], -1)
        read = on_levels.any(axis=(0, 2))
        weightings = int(read.sum())
        pairs, by_input = np.split(np.hstack([on_levels[:, read], on_requests[:, None]]), [RESOURCES], axis=2)
        by_input = by_input.reshape(RESOURCES, weightings + 1, GATES, units)
        self.source, self.arrays, self.knee_count, self.weightings = source, [], knees, weightings
        self.rows, self.units = weightings // 4 * 4 + 4, (units + 3) // 4 * 4
        cdef Py_ssize_t gates = GATES * self.units
        rows = np.zeros((self.rows, TICKS + 1))
        rows[:weightings], rows[weightings, :TICKS] = source.tick_weights.T[read], 1 / <double>TICKS
        self.sustained = self.keep(source.sustained, RESOURCES)
        self.pairs = self.keep(pairs, RESOURCES * (weightings + 1) * RESOURCES)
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
        self.find_pairs(&job.totals, self.job_pairs)

    cdef float of(self, const float* usage, const Totals* totals) noexcept:
        cdef Py_ssize_t resource
        cdef float rise, per_unit, mean, sustained = 0
        self.find_levels(usage, totals)
        self.find_gates(totals, self.cell_gates)
        self.find_pairs(totals, self.cell_pairs)
        rise = self.loss_of_room(totals.per_unit) + self.rise_in_crowding(totals)
        for resource in range(RESOURCES):
            per_unit = totals.per_unit[resource]
            rise += self.rise_in_overload(resource, usage + resource * TICKS, totals.ceiling[resource], per_unit)
            mean = self.levels[resource * self.rows + self.weightings]
            sustained += self.sustained[resource] * max(mean + self.job.mean[resource] * per_unit / 2 - SUSTAINED_SHARE, 0)
        return rise / self.job_size(totals) + sustained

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

    cdef void find_pairs(self, const Totals* totals, float* parts) noexcept:
        """What each resource adds to the factor of each requested share, likewise."""
        cdef Py_ssize_t resource, level, other, last = self.weightings
        cdef const float* weights
        cdef float total
        for resource in range(RESOURCES):
            for other in range(RESOURCES):
                weights = self.pairs + resource * (last + 1) * RESOURCES + other
                total = totals.requested[resource] * weights[last * RESOURCES]
                for level in range(last):
                    total += self.levels[resource * self.rows + level] * weights[level * RESOURCES]
                parts[resource * RESOURCES + other] = total

    cdef float rise_in_crowding(self, const Totals* totals) noexcept:
        cdef Py_ssize_t resource, other
        cdef float asked, added, rise = 0
        for other in range(RESOURCES):
            asked = self.job.totals.requested[other] * totals.per_unit[other]
            for resource in range(RESOURCES):
                added = self.job_pairs[resource * RESOURCES + other] * totals.per_unit[resource]
                rise += self.cell_pairs[resource * RESOURCES + other] * asked + added * (totals.requested[other] + asked)
        return rise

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
        cdef float knee, low, high, at_ceiling = 0
        cdef float peak = peak_of(usage, TICKS) + max(self.job.peak[resource], 0) * per_unit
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


@cython.final
cdef class RiskCost(Cost):
    """This is `Risk.added` of `policies.moving.risk`, and `of_shares` is its `of`."""

    cdef tuple arrays
    cdef const float* weights
    cdef const float* spreads

    def __cinit__(self, weights, spreads):
        self.arrays = weights, spreads = plain(weights, cnp.NPY_FLOAT32), plain(spreads, cnp.NPY_FLOAT32)
        self.weights, self.spreads = floats(weights, RESOURCES * TICKS), floats(spreads, RESOURCES * TICKS)

    cdef inline quad unserved(self, quad shares, Py_ssize_t at) noexcept:
        cdef quad width = load(self.spreads + at)
        cdef quad over = above_zero(shares - (spread(1) - width)), curved = lower(over, width + width)
        return (over + curved * (curved / (spread(4) * width) - spread(1))) * load(self.weights + at)

    cdef float of(self, const float* usage, const Totals* totals) noexcept:
        cdef quad before, per_unit, rise = spread(0)
        cdef Py_ssize_t resource, at
        for resource in range(RESOURCES):
            per_unit = spread(totals.per_unit[resource])
            for at in range(resource * TICKS, (resource + 1) * TICKS, 4):
                before = load(usage + at)
                rise += self.unserved(before + load(self.job.usage + at) * per_unit, at) - self.unserved(before, at)
        return sum_of(rise) / self.job_size(totals)

    def of_shares(self, shares):
        shares = plain(shares, cnp.NPY_FLOAT32)
        cdef Py_ssize_t cell, at, count = len(shares)
        result = zeros(count, cnp.NPY_FLOAT32)
        cdef const float* usage = floats(shares, count * RESOURCES * TICKS)
        cdef float* risks = floats(result, count)
        cdef quad total
        for cell in range(count):
            total = spread(0)
            for at in range(0, RESOURCES * TICKS, 4):
                total += self.unserved(load(usage + cell * RESOURCES * TICKS + at), at)
            risks[cell] = sum_of(total)
        return result
