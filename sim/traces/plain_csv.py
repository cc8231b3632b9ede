"""A plain table: time, workload, cpu, memory, and optionally requests and watts."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sim.layout import Doubles
from sim.traces.delimited import Columns, find_columns
from sim.traces.numbers import read_amounts
from sim.traces.resampling import Series, typical
from sim.traces.times import read_times

_TIMES = ("time", "timestamp")
_REQUIRED = ("workload", "cpu", "memory")
_OPTIONAL = ("cpurequest", "cpurequests", "memoryrequest", "memoryrequests", "watts")
# No container lives in less, and no node has more: beyond these the unit was meant to be another.
_LEAST_BYTES = 200_000
_MOST_CORES = 1024


def _is_header(keys: Collection[str]) -> bool:
    return any(key in keys for key in _TIMES) and all(key in keys for key in _REQUIRED)


def read_plain_csv(path: Path, text: str) -> list[Series] | None:
    """A series per workload; None if the file has no such header."""
    table = find_columns(path, text, _is_header, _TIMES + _REQUIRED + _OPTIONAL)
    if table is None or not table.lines:
        return None if table is None else []
    seconds = read_times(table, next(key for key in _TIMES if key in table.cells))
    keys = ["cpu", "memory", *(key for key in _OPTIONAL if key in table.cells)]
    amounts = {}
    for key, values in zip(keys, read_amounts(table, keys), strict=True):
        _check_unit(table, key, values)
        amounts[key.replace("requests", "request")] = values

    rows_of: defaultdict[str, list[int]] = defaultdict(list)
    for row, workload in enumerate(table.cells["workload"]):
        rows_of[workload.strip()].append(row)
    if "" in rows_of:
        raise table.fault(rows_of[""][0], "workload", "is empty")
    usage, lines = np.column_stack([amounts["cpu"], amounts["memory"]]), np.array(table.lines)

    def declared(key: str, rows: list[int]) -> float:
        return typical(amounts[key][rows]) if key in amounts else np.nan

    return [
        Series(
            workload,
            path,
            lines[rows],
            seconds[rows],
            usage[rows],
            (declared("cpurequest", rows), declared("memoryrequest", rows)),
            declared("watts", rows),
        )
        for workload, rows in rows_of.items()
    ]


def _check_unit(table: Columns, key: str, values: Doubles) -> None:
    known = np.nan_to_num(values)
    if key.startswith("memory") and 0 < known.max() < _LEAST_BYTES:
        raise table.fault(
            int(known.argmax()), key, "is the largest, and too small for bytes; add a unit, as in 512Mi"
        )
    if key.startswith("cpu") and known.max() > _MOST_CORES:
        raise table.fault(int(known.argmax()), key, "is too large for cores; add a unit, as in 250m")
