# These are the compiled loops of `forecast`. That module imports this one, so its constants are looked up late.

cdef enum:
    HOURS = 24
    DAYS = TICKS // HOURS


def shift_rhythm(weeks, places, history, rows, fallback, double now):
    forecast = sys.modules["sim.state.forecast"]
    rows, fallback = plain(rows, cnp.NPY_INT64), plain(fallback, cnp.NPY_FLOAT32)
    cdef Py_ssize_t count = len(rows), room = len(history.used), slot = (history.hour or 0) % TICKS
    places = plain(places, cnp.NPY_INT64)
    result = np.empty((count, RESOURCES), np.float32), np.empty((count, RESOURCES), np.float32)
    cdef const int64_t* series = indices(rows, room)
    cdef const double* latest_at = doubles(history.latest_at, room)
    cdef const float* fallbacks = floats(fallback, count * RESOURCES)
    cdef const float* peak_share = floats(forecast.PEAK_SHARE, RESOURCES)
    cdef const float* typicals = pairs_of(history.typical)
    cdef const float* latest = pairs_of(history.latest)
    cdef const float* highest = pairs_of(history.highest)
    cdef const float* mean = weeks_of(history.mean)
    cdef const float* peak = weeks_of(history.peak)
    cdef const float* rhythm = weeks_of(history.rhythm)
    cdef const int64_t* place = ints(places, count)
    cdef float* all_weeks = weeks_of(weeks)
    cdef float* ceiling = pairs_of(result[0])
    cdef float* top = pairs_of(result[1])
    cdef float* week
    cdef float typical, level, base, shift = forecast.LEVEL_SHIFT
    cdef double since = now - forecast.PRESENT_SECONDS
    cdef Py_ssize_t at, own, tick, week_room = len(weeks)
    cdef bint recent
    for at in range(count * RESOURCES):
        own, recent = series[at // RESOURCES] * RESOURCES + at % RESOURCES, latest_at[series[at // RESOURCES]] >= since
        week = all_weeks + (checked(place[at // RESOURCES], week_room) * RESOURCES + at % RESOURCES) * TICKS
        typical = typicals[own]
        if isnan(typical):
            typical = mean[own * TICKS + slot]
            typical += peak_share[at % RESOURCES] * (peak[own * TICKS + slot] - typical)
            typical = fallbacks[at] if isnan(typical) else typical
        level = latest[own] if recent else typical
        base = typical + shift * (level - typical)
        for tick in range(TICKS):
            week[tick] = max(rhythm[own * TICKS + tick] + base, <float>0)
        if recent:
            week[0] = max(level, <float>0)
        ceiling[at], top[at] = higher_known(highest[own], level), peak_of(week, TICKS)
    return result


def find_rhythm(history, rows):
    forecast, rows = sys.modules["sim.state.forecast"], plain(rows, cnp.NPY_INT64)
    cdef const int64_t* series = indices(rows, len(history.used))
    cdef const float* peak_share = floats(forecast.PEAK_SHARE, RESOURCES)
    cdef const float* mean = weeks_of(history.mean)
    cdef const float* peak = weeks_of(history.peak)
    cdef float* rhythm = weeks_of(history.rhythm)
    cdef float* typical = pairs_of(history.typical)
    cdef float* highest = pairs_of(history.highest)
    cdef float* week
    cdef float most_mismatch = forecast.MOST_MISMATCH, most_of_unmoved = forecast.MOST_OF_UNMOVED, lead, usual
    cdef float ring[TICKS]
    cdef Py_ssize_t at, first, own, tick, slot = (history.hour or 0) % TICKS
    for at in range(len(rows)):
        first = series[at] * RESOURCES
        for own in range(first, first + RESOURCES):
            week = rhythm + own * TICKS
            for tick in range(TICKS):
                lead = peak[own * TICKS + tick] - mean[own * TICKS + tick]
                ring[tick] = mean[own * TICKS + tick] + peak_share[own - first] * lead
            memcpy(week, ring + slot, (TICKS - slot) * sizeof(float))
            memcpy(week + TICKS - slot, ring, slot * sizeof(float))
            week[0] = NAN
            typical[own], highest[own] = fill_gaps(week)
        follow_summer_time(rhythm + first * TICKS, most_mismatch, most_of_unmoved)
        for own in range(first, first + RESOURCES):
            week, usual = rhythm + own * TICKS, typical[own]
            for tick in range(TICKS):
                lead = week[tick] - usual
                week[tick] = lead if lead == lead else 0


cdef inline bint is_known(float value) noexcept:
    """This is `isfinite`, in a form that the compiler applies to several values at once."""
    return value - value == 0


cdef (float, float) fill_gaps(float* week) noexcept:
    """Give each gap the mean of its hour on the other days. Return the mean and the highest of the known hours."""
    cdef float[HOURS] totals, counts, tops
    cdef float value, total = 0, count = 0, top = -INFINITY
    cdef Py_ssize_t day, hour
    for hour in range(HOURS):
        totals[hour], counts[hour], tops[hour] = 0, 0, -INFINITY
    for day in range(DAYS):
        for hour in range(HOURS):
            value = week[day * HOURS + hour]
            totals[hour] += value if is_known(value) else <float>0
            counts[hour] += <float>1 if is_known(value) else <float>0
            tops[hour] = value if value > tops[hour] else tops[hour]
    for hour in range(HOURS):
        total, count, top = total + totals[hour], count + counts[hour], max(top, tops[hour])
        for day in range(0 if counts[hour] == DAYS else DAYS):
            if not is_known(week[day * HOURS + hour]):
                week[day * HOURS + hour] = totals[hour] / counts[hour]
    return total / count, top if count else NAN


cdef inline float dot(const float* one, const float* other) noexcept:
    """Multiply two days. Four sums at once do not wait for one another."""
    cdef float[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t hour, lane
    for hour in range(0, HOURS, 4):
        for lane in range(4):
            sums[lane] += one[hour + lane] * other[hour + lane]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef void follow_summer_time(float* days, float most_mismatch, float most_of_unmoved) noexcept:
    """A day with a gap makes every comparison NaN, and so stays as it is."""
    cdef float[HOURS] ones, shape
    cdef float last[HOURS + 2]
    cdef float[3] mismatch
    cdef float mean, length, limit, last_length = 0
    cdef Py_ssize_t day, hour, resource, earlier_by
    for hour in range(HOURS):
        ones[hour] = 1
    for day in range(DAYS - 1, -1, -1):
        mean = dot(days + day * HOURS, ones) / <float>HOURS
        for hour in range(HOURS):
            shape[hour] = days[day * HOURS + hour] - mean
        length = sqrt(dot(shape, shape)) + 1e-9
        if day == DAYS - 1:
            memcpy(last + 1, shape, sizeof(shape))
            last[0], last[HOURS + 1], last_length = shape[HOURS - 1], shape[0], length
            continue
        for hour in range(3):
            mismatch[hour] = 1 - dot(shape, last + hour) / (length * last_length)
        limit = min(most_of_unmoved * mismatch[1], most_mismatch)
        earlier_by = (mismatch[0] < limit) - (mismatch[2] < limit)
        for resource in range(RESOURCES if earlier_by else 0):
            memcpy(shape, days + resource * TICKS + day * HOURS, sizeof(shape))
            for hour in range(HOURS):
                days[resource * TICKS + day * HOURS + hour] = shape[(hour + HOURS + earlier_by) % HOURS]
