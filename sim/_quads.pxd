# These work on four floats at a time, for the compiled modules.

cdef extern from "_quads.h":
    # Cython has to know only that it is a number.
    ctypedef float quad
    quad load(const float* place)
    void store(float* place, quad values)
    void fetch(const float* place, int count)
    quad spread(float value)
    quad lower(quad one, quad other)
    quad higher(quad one, quad other)
    quad exponential(quad x)
    float sum_of(quad values)
    float highest_lane(quad values)
    float peak_of(const float* place, int count)
