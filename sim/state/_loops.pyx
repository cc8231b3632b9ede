"""The compiled twins of `shares`, `counting` and `table`, equal to them bit for bit."""

cimport numpy as cnp
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from sim._arrays cimport bools, checked, data_of, doubles_of, floats_of, int_of, peak_with

from sim import layout

cnp.import_array()

cdef Py_ssize_t RESOURCES = len(layout.RESOURCES), TICKS = layout.TICKS, CPU = layout.CPU


# Shares


def add_replica(nodes, Py_ssize_t node, workloads, Py_ssize_t workload, int sign):
    cdef float* shares = floats_of(nodes.shares, node, RESOURCES * TICKS)
    cdef float* ceiling = floats_of(nodes.ceiling, node, RESOURCES)
    cdef float* peak = floats_of(nodes.peak, node, 1)
    cdef const float* per_unit = floats_of(nodes.per_unit, node, RESOURCES)
    cdef const float* forecast = floats_of(workloads.forecast, workload, RESOURCES * TICKS)
    cdef const float* highest = floats_of(workloads.ceiling, workload, RESOURCES)
    cdef Py_ssize_t resource, at
    cdef float scale
    peak[0] = -INFINITY
    for resource in range(RESOURCES):
        scale = sign * per_unit[resource]
        ceiling[resource] += highest[resource] * scale
        peak[0] = max(peak_with(shares + resource * TICKS, forecast + resource * TICKS, scale, TICKS), peak[0])
        for at in range(resource * TICKS, (resource + 1) * TICKS):
            shares[at] += forecast[at] * scale


def summary_of(workloads, Py_ssize_t workload):
    cdef const float* known = floats_of(workloads.mean, workload, RESOURCES * TICKS) + CPU * TICKS
    cdef const float* forecast = floats_of(workloads.forecast, workload, RESOURCES * TICKS)
    cdef Py_ssize_t at, hours = 0
    for at in range(TICKS):
        hours += isfinite(known[at]) != 0
    return hours, [peak_with(forecast + at * TICKS, forecast, 0, TICKS) for at in range(RESOURCES)]


# Counting


def note_wanted(workloads, Py_ssize_t workload, requests, double now):
    cdef float* assumed = floats_of(workloads.requests, workload, 2)
    assumed[0], assumed[1] = requests
    doubles_of(workloads.wanted_at, workload, 1)[0] = now
    known = workloads.has_forecast
    return bools(known, len(known))[checked(workload, len(known))] != 0


def fill_in(pods, Py_ssize_t row, pod, int64_t node, int64_t workload, double at):
    cdef double* requests = doubles_of(pods.requests, row, 2)
    cdef double* limits = doubles_of(pods.limits, row, 2)
    int_of(pods.node, row)[0] = node
    int_of(pods.workload, row)[0] = workload
    doubles_of(pods.placed_at, row, 1)[0] = at
    requests[0], requests[1] = pod.requests
    limits[0], limits[1] = pod.limits


def count(nodes, workloads, pods, Py_ssize_t row, int sign, int64_t edit):
    cdef Py_ssize_t resource, node = int_of(pods.node, row)[0], workload = int_of(pods.workload, row)[0]
    cdef const double* requests = doubles_of(pods.requests, row, RESOURCES)
    cdef double* requested = doubles_of(nodes.requested, node, RESOURCES)
    cdef int64_t* on_node = int_of(nodes.pod_count, node)
    cdef int64_t* replicas = int_of(workloads.pod_count, workload)
    replicas[0] += sign
    on_node[0] += sign
    int_of(nodes.edited, node)[0] = edit
    for resource in range(RESOURCES):
        requested[resource] = requested[resource] + sign * requests[resource] if on_node[0] else 0
    return node, workload


# Table


def write_row(table, Py_ssize_t row, dict values not None):
    cdef cnp.ndarray value
    cdef Py_ssize_t rows, size, width
    cdef char* start
    for name, given in values.items():
        value = <cnp.ndarray?>given
        column, kind = getattr(table, name), cnp.PyArray_TYPE(value)
        rows, size, width = len(column), cnp.PyArray_SIZE(value), cnp.PyArray_NBYTES(value)
        start = <char*>data_of(column, kind, rows * size)
        memcpy(start + checked(row, rows) * width, data_of(value, kind, size), width)
