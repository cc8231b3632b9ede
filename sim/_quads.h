/* Four floats at a time, in the vector types of GCC and Clang, which become SSE or NEON instructions.
 * Left to vectorise plain loops by itself, GCC makes them three times slower. */
#include <stdint.h>
#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

typedef float quad __attribute__((vector_size(16)));
typedef int32_t quad_bits __attribute__((vector_size(16)));

static inline quad load(const float *place) { quad values; memcpy(&values, place, sizeof values); return values; }
static inline void store(float *place, quad values) { memcpy(place, &values, sizeof values); }
static inline quad spread(float value) { return (quad){value, value, value, value}; }
static inline float sum_of(quad values) { return (values[0] + values[1]) + (values[2] + values[3]); }

/* Asks for floats that will be read soon, a cache line at a time. */
static inline void fetch(const float *place, int count) {
    for (int at = 0; at < count; at += 16) __builtin_prefetch(place + at);
}

/* Where either is NaN, both give `other`. */
#ifdef __SSE__
static inline quad lower(quad one, quad other) { return _mm_min_ps(one, other); }
static inline quad higher(quad one, quad other) { return _mm_max_ps(one, other); }
#else
static inline quad either(quad_bits first, quad one, quad other) {
    return (quad)((first & (quad_bits)one) | (~first & (quad_bits)other));
}
static inline quad lower(quad one, quad other) { return either(one < other, one, other); }
static inline quad higher(quad one, quad other) { return either(one > other, one, other); }
#endif

static inline float highest_lane(quad values) {
    values = higher(values, (quad){values[2], values[3], values[0], values[1]});
    return values[0] > values[1] ? values[0] : values[1];
}

/* The count is a multiple of 8. */
static inline float peak_of(const float *place, int count) {
    quad even = load(place), odd = load(place + 4);
    for (int at = 8; at < count; at += 8) {
        even = higher(even, load(place + at));
        odd = higher(odd, load(place + at + 4));
    }
    return highest_lane(higher(even, odd));
}

/* e^x = 2^n e^r with |r| <= ln(2) / 2, to a float's precision for |x| <= 28, and level beyond.
 * Three such factors still fit a float. Adding 1.5 x 2^23 leaves the rounded n in the lowest bits. */
static inline quad exponential(quad x) {
    x = lower(spread(28), higher(spread(-28), x));
    quad shifted = x * 1.44269504f + 12582912.0f, n = shifted - 12582912.0f;
    quad r = x - n * 0.693359375f + n * 2.12194440e-4f;
    quad series = 1 + r * (1 + r * (1 / 2.0f + r * (1 / 6.0f + r * (1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f))))));
    return series * (quad)((((quad_bits)shifted + 127) & 255) << 23);
}
