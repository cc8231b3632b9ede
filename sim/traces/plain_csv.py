"""A plain table: time, workload, cpu, memory, and optionally requests and watts."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sim.errors import UserError
from sim.layout import MIB, Doubles
from sim.traces.delimited import Columns, find_columns, possible_headers
from sim.traces.numbers import read_amounts
from sim.traces.resampling import Series, typical
from sim.traces.times import read_times

_TIMES = ("time", "timestamp")
_REQUIRED = ("workload", "cpu", "memory")
_OPTIONAL = ("cpurequest", "cpurequests", "memoryrequest", "memoryrequests", "watts")
# Beyond these the unit was meant to be another: a page, the largest workload's memory, the largest node.
_LEAST_BYTES = 4096
_LEAST_PEAK_BYTES = 4 * MIB
_MOST_CORES = 1024


def _is_header(keys: Collection[str]) -> bool:
    return not _missing(keys)


def _missing(keys: Collection[str]) -> list[str]:
    time = [] if any(key in keys for key in _TIMES) else ["time"]
    return time + [key for key in _REQUIRED if key not in keys]


def no_header(path: Path, text: str) -> UserError:
    """Names the line that comes closest to a header."""
    if not text.strip():
        return UserError(f"{path}, line 1: the file is empty")
    closest = min(possible_headers(text), key=lambda header: len(_missing(header.keys)))
    return UserError(
        f"{path}, line {closest.line}: found no header with the columns time, workload, cpu and memory; "
        f"{closest.separator.join(closest.titles)[:120]!r} lacks {', '.join(_missing(closest.keys))}"
    )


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
        for workload, rows in _rows_by_workload(table).items()
    ]


def _rows_by_workload(table: Columns) -> dict[str, list[int]]:
    spellings: defaultdict[str, list[int]] = defaultdict(list)
    for row, cell in enumerate(table.cells["workload"]):
        spellings[cell].append(row)
    rows_of: defaultdict[str, list[int]] = defaultdict(list)
    alike: dict[str, str] = {}
    for cell, rows in spellings.items():
        name = unicodedata.normalize("NFC", cell.strip())
        if not name or not name.isprintable():
            raise table.fault(rows[0], "workload", "holds an unprintable character" if name else "is empty")
        other = alike.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
        if other != name:
            cause = f"may or may not be {other!r} of line {table.lines[rows_of[other][0]]}; spell them alike or apart"
            raise table.fault(rows[0], "workload", cause)
        rows_of[name] += rows
    return rows_of


def _check_unit(table: Columns, key: str, values: Doubles) -> None:
    known = np.nan_to_num(values)
    if key in _REQUIRED and np.isnan(values).all():
        raise table.fault(0, key, "is missing, as in every other row")
    if key.startswith("memory"):
        tiny = (known > 0) & (known < _LEAST_BYTES)
        if tiny.any() or 0 < known.max() < _LEAST_PEAK_BYTES:
            row = tiny.argmax() if tiny.any() else known.argmax()
            raise table.fault(int(row), key, "is too small for bytes; write it with a unit, as in 512Mi")
    if key.startswith("cpu") and known.max() > _MOST_CORES:
        raise table.fault(
            int(known.argmax()), key, "is too large for cores; write it with a unit, as in 250m"
        )
