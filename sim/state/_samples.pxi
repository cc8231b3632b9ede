# These are the compiled loops of `samples` and `history`, which run at every step of a replay.


def take_samples(table, rows, usage, at):
    rows, usage = plain(rows, cnp.NPY_INT64), plain(usage, cnp.NPY_FLOAT64)
    cdef Py_ssize_t index, found = 0, count = len(rows), room = len(table.used)
    times, result = np.full(count, at, np.float64), zeros(count, cnp.NPY_INT64)
    cdef const int64_t* given = indices(rows, room)
    cdef const double* amounts = doubles(usage, count * RESOURCES)
    cdef const double* when = doubles(times, count)
    cdef const uint8_t* used = bools(table.used, room)
    cdef int64_t* taken = ints(result, count)
    cdef double* sampled_at = doubles(table.sampled_at, room)
    cdef uint8_t* unrecorded = bools(table.unrecorded, room)
    cdef float* latest = pairs_of(table.usage)
    cdef double cpu, memory, largest = sys.modules["sim.state.samples"].LARGEST_AMOUNT
    for index in range(count):
        cpu, memory = amounts[index * RESOURCES], amounts[index * RESOURCES + 1]
        if used[given[index]] and sampled_at[given[index]] < when[index] < INFINITY:
            if 0 <= cpu <= largest and 0 <= memory <= largest:
                taken[found] = index
                found += 1
    cdef Py_ssize_t row, place
    for place in range(found):
        index = taken[place]
        taken[place] = row = given[index]
        latest[row * RESOURCES], latest[row * RESOURCES + 1] = amounts[index * RESOURCES], amounts[index * RESOURCES + 1]
        sampled_at[row], unrecorded[row] = when[index], True
    return result[:found]


def add_samples(history, rows, usage, Py_ssize_t slot, double now):
    rows, usage = plain(rows, cnp.NPY_INT64), plain(usage, cnp.NPY_FLOAT64)
    cdef Py_ssize_t at, resource, own, room = len(history.used)
    cdef const int64_t* series = indices(rows, room)
    cdef const double* amounts = doubles(usage, len(rows) * RESOURCES)
    cdef float* samples = floats(history.samples, room)
    cdef float* mean = weeks_of(history.mean) + checked(slot, TICKS)
    cdef float* peak = weeks_of(history.peak) + slot
    cdef float* latest = pairs_of(history.latest)
    cdef double* latest_at = doubles(history.latest_at, room)
    cdef double before, amount
    for at in range(len(rows)):
        samples[series[at]] += 1
        latest_at[series[at]] = now
        for resource in range(RESOURCES):
            own, amount = series[at] * RESOURCES + resource, amounts[at * RESOURCES + resource]
            before = mean[own * TICKS] if samples[series[at]] > 1 else 0
            mean[own * TICKS] = before + (amount - before) / samples[series[at]]
            peak[own * TICKS], latest[own] = higher_known(peak[own * TICKS], amount), amount


def follow_levels(pods, workloads, rows, double oldest, double now, float weight):
    samples = sys.modules["sim.state.samples"]
    cdef Py_ssize_t at, row, resource, series, room = len(pods.used), series_room = len(workloads.used)
    cdef const int64_t* given = indices(rows, room)
    cdef const int64_t* of_pod = ints(pods.workload, room)
    cdef const double* sampled_at = doubles(pods.sampled_at, room)
    cdef const double* placed_at = doubles(pods.placed_at, room)
    cdef const float* usage = pairs_of(pods.usage)
    cdef const float* latest = pairs_of(workloads.latest)
    cdef const float* typical = pairs_of(workloads.typical)
    cdef const float* least = floats(samples.NOISE, RESOURCES)
    cdef float* smoothed = floats(pods.smoothed, room * 2 * RESOURCES)
    cdef float* level = pairs_of(pods.level)
    cdef float* own
    cdef float starting, noise, noise_share = samples.NOISE_SHARE
    cdef double starting_seconds = samples.STARTING_SECONDS
    for at in range(len(rows)):
        row = given[at]
        if not sampled_at[row] >= oldest:
            continue
        starting = min(max(1 - (now - placed_at[row]) / starting_seconds, 0), 1)
        for resource in range(RESOURCES):
            series, own = checked(of_pod[row], series_room) * RESOURCES + resource, smoothed + 2 * row * RESOURCES + resource
            own[0] = toward(own[0], usage[row * RESOURCES + resource], weight)
            own[RESOURCES] = toward(own[RESOURCES], latest[series], weight)
            noise = higher_known(noise_share * typical[series], least[resource])
            level[row * RESOURCES + resource] = higher_known((own[0] + noise) / (own[RESOURCES] + noise), starting)


cdef inline float toward(float before, float latest, float weight) noexcept:
    return latest if isnan(before) else before + weight * (latest - before)


def use_of_requests(pods, double oldest):
    samples = sys.modules["sim.state.samples"]
    cdef Py_ssize_t row, at, room = len(pods.used)
    cdef const double* sampled_at = doubles(pods.sampled_at, room)
    cdef const double* requests = doubles(pods.requests, room * RESOURCES)
    cdef const float* usage = pairs_of(pods.usage)
    cdef double[RESOURCES] assumed = layout.DEFAULT_REQUESTS, used = [0, 0], asked = [0, 0]
    cdef double least = samples.LEAST_USE_OF_REQUESTS, most = samples.MOST_USE_OF_REQUESTS
    for row in range(room):
        for at in range(RESOURCES if sampled_at[row] >= oldest else 0):
            used[at] += usage[row * RESOURCES + at]
            asked[at] += requests[row * RESOURCES + at] if requests[row * RESOURCES + at] > 0 else assumed[at]
    return [min(max(used[at] / asked[at], least), most) for at in range(RESOURCES)] if asked[0] else None


def usage_of_shown_pods(nodes, pods, double oldest):
    cdef Py_ssize_t row, node, at, room = len(pods.used), node_room = len(nodes.used)
    result = np.zeros((node_room, RESOURCES))
    cdef double* explained = doubles(result, node_room * RESOURCES)
    cdef const uint8_t* stale = bools(nodes.stale, node_room)
    cdef const double* node_sampled_at = doubles(nodes.sampled_at, node_room)
    cdef const uint8_t* used = bools(pods.used, room)
    cdef const int64_t* homes = ints(pods.node, room)
    cdef const double* sampled_at = doubles(pods.sampled_at, room)
    cdef const double* placed_at = doubles(pods.placed_at, room)
    cdef const float* usage = pairs_of(pods.usage)
    cdef uint8_t* shown = bools(pods.shown, room)
    cdef uint8_t* in_remainder = bools(pods.in_remainder, room)
    cdef double settling = sys.modules["sim.state.samples"].SETTLING_SECONDS
    cdef bint measured
    for row in range(room):
        measured, node = sampled_at[row] >= oldest, checked(homes[row], node_room) if used[row] else 0
        shown[row] = used[row] and not stale[node] and node_sampled_at[node] - placed_at[row] >= (0 if measured else settling)
        in_remainder[row] = shown[row] and not measured
        for at in range(RESOURCES if shown[row] and measured else 0):
            explained[node * RESOURCES + at] += usage[row * RESOURCES + at]
    return result


def sum_by(groups, amounts, Py_ssize_t size):
    groups, amounts = plain(groups, cnp.NPY_INT64), plain(amounts, cnp.NPY_FLOAT64)
    cdef Py_ssize_t row, at, count = len(groups), width = amounts.shape[1]
    result = np.zeros((size, width))
    cdef const int64_t* places = indices(groups, size)
    cdef const double* given = doubles(amounts, count * width)
    cdef double* sums = doubles(result, size * width)
    for row in range(count):
        for at in range(width):
            sums[places[row] * width + at] += given[row * width + at]
    return result
