# From numpy arrays to checked pointers, for the compiled modules. The array must outlive its pointer.
# Cython's own memory views take a microsecond each to make, and a request needs some forty.

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t


cdef inline void* data_of(cnp.ndarray array, int kind, Py_ssize_t size) except NULL:
    if array is None or not cnp.PyArray_ISCARRAY(array) or cnp.PyArray_SIZE(array) != size:
        raise ValueError(f"expected a contiguous array of {size} values")
    if cnp.PyArray_TYPE(array) != kind and not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind):
        raise ValueError(f"expected an array of {cnp.PyArray_DescrFromType(kind)}, not of {array.dtype}")
    return cnp.PyArray_DATA(array)


cdef inline float* floats(array, Py_ssize_t size) except NULL:
    return <float*>data_of(array, cnp.NPY_FLOAT32, size)


cdef inline double* doubles(array, Py_ssize_t size) except NULL:
    return <double*>data_of(array, cnp.NPY_FLOAT64, size)


cdef inline int64_t* ints(array, Py_ssize_t size) except NULL:
    return <int64_t*>data_of(array, cnp.NPY_INT64, size)


cdef inline uint8_t* bools(array, Py_ssize_t size) except NULL:
    return <uint8_t*>data_of(array, cnp.NPY_BOOL, size)


cdef inline Py_ssize_t checked(Py_ssize_t index, Py_ssize_t size) except -1:
    if not 0 <= index < size:
        raise IndexError(f"index {index} is outside 0 to {size - 1}")
    return index


cdef inline int64_t* indices(array, Py_ssize_t size) except NULL:
    """Of an array whose every value is an index into something of this size."""
    cdef Py_ssize_t at, count = len(array)
    cdef int64_t* values = ints(array, count)
    for at in range(count):
        checked(values[at], size)
    return values


cdef inline object plain(array, int kind):
    """The array, or a contiguous copy as this kind of number."""
    return cnp.PyArray_FROM_OTF(array, kind, cnp.NPY_ARRAY_CARRAY)


cdef inline object zeros(Py_ssize_t size, int kind):
    cdef cnp.npy_intp length = size
    return cnp.PyArray_ZEROS(1, &length, kind, 0)
