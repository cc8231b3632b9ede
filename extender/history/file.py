"""The history file: a NumPy archive without pickles, whose checksums show any damage.

Version 1 holds `version`, `hour` (the present Unix hour), and for `workloads` and `remainders` each:
`keys` (a JSON list in UTF-8), `mean` and `peak` (`[keys, resources, 168]`, oldest hour first, NaN where
unknown), `samples`, `latest` and `latest_at`. Workloads also have `wanted_at`.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sim.files import writing_atomically
from sim.layout import RESOURCES, TICKS
from sim.state.cluster_state import ClusterState
from sim.state.history import History

__all__ = ["FILE_NAME", "load_history", "save_history"]

FILE_NAME = "history.npz"
VERSION = 1
SERIES_PER_PIECE = 256
BYTES_PER_PIECE = 2**17

Arrays = dict[str, NDArray[Any]]
_WEEK = (len(RESOURCES), TICKS)
_SHAPES = {"mean": _WEEK, "peak": _WEEK, "samples": (), "latest": (len(RESOURCES),), "latest_at": ()}
_COLUMNS = {"workloads": {**_SHAPES, "wanted_at": ()}, "remainders": _SHAPES}


class DamagedHistoryError(Exception):
    """The file is cut off, altered, or of a version that this release does not know."""


def save_history(state_dir: Path, state: ClusterState) -> None:
    """Write the state's workloads and remainders, or leave the old file as it was and raise `OSError`."""
    arrays: Arrays = {}
    for _ in copy_history(state, arrays):
        pass
    write_history(state_dir, arrays)


def copy_history(state: ClusterState, arrays: Arrays) -> Iterator[None]:
    """Fill `arrays`, yielding between pieces. The state may change meanwhile, but must not refresh."""
    hour = state.workloads.advance(state.now)
    arrays |= {"version": np.array(VERSION), "hour": np.array(hour)}
    for part, columns in _COLUMNS.items():
        history: History = getattr(state, part)
        rows = history.rows()
        keys = json.dumps([key for key in history.keys if key is not None])
        arrays[f"{part}.keys"] = np.frombuffer(keys.encode(), np.uint8)
        for column, shape in columns.items():
            copy = np.empty((len(rows), *shape), getattr(history, column).dtype)
            arrays[f"{part}.{column}"] = copy
            for start in range(0, len(rows), SERIES_PER_PIECE):
                values = getattr(history, column)[rows[start : start + SERIES_PER_PIECE]]
                copy[start : start + len(values)] = (
                    np.roll(values, -hour - 1, -1) if shape == _WEEK else values
                )
                yield


def write_history(state_dir: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """What `np.savez` would write, but in pieces: its large copies keep other threads waiting."""
    state_dir.mkdir(parents=True, exist_ok=True)
    with writing_atomically(state_dir / FILE_NAME) as file, ZipFile(file, "w") as members:
        for name, array in arrays.items():
            with members.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                content = array.reshape(-1).view(np.uint8).data
                for start in range(0, len(content), BYTES_PER_PIECE):
                    member.write(content[start : start + BYTES_PER_PIECE])


def load_history(state_dir: Path, state: ClusterState) -> bool:
    """Fill a new state's history; false if there is no file. A damaged one changes nothing, and raises."""
    path = state_dir / FILE_NAME
    if not path.exists():
        return False
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        if arrays["version"] != VERSION:
            raise ValueError(f"it has version {arrays['version']}, and this release reads {VERSION}")
        hour = int(arrays["hour"])
        keys = {part: _checked_keys(arrays, part) for part in _COLUMNS}
    # zipfile, zlib and NumPy's header parser each have their own errors for damage.
    except Exception as error:
        raise DamagedHistoryError(f"{path}: {type(error).__name__}: {error}") from error
    for part, columns in _COLUMNS.items():
        history: History = getattr(state, part)
        rows = np.array([history.add(key) for key in keys[part]], np.int64)
        for start in range(0, len(rows), SERIES_PER_PIECE):
            piece = slice(start, start + SERIES_PER_PIECE)
            mean, peak = arrays[f"{part}.mean"][piece], arrays[f"{part}.peak"][piece]
            history.backfill(rows[piece], hour - TICKS + 1, mean, peak)
        for column in columns.keys() - {"mean", "peak"}:
            if column != "samples" or hour == history.hour:
                getattr(history, column)[rows] = arrays[f"{part}.{column}"]
    return True


def _checked_keys(arrays: Arrays, part: str) -> list[str]:
    keys: list[str] = json.loads(arrays[f"{part}.keys"].tobytes())
    if not all(isinstance(key, str) for key in keys) or len(set(keys)) != len(keys):
        raise ValueError(f"{part}.keys are not distinct names")
    for column, shape in _COLUMNS[part].items():
        values = arrays[f"{part}.{column}"]
        if values.shape != (len(keys), *shape) or values.dtype.kind != "f":
            raise ValueError(f"{part}.{column} has shape {values.shape} and type {values.dtype}")
    return keys
