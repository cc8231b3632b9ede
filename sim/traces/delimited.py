"""Finds the table in a delimited text file."""

import csv
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sim.errors import UserError

SEPARATORS = ",;\t|"
# How far down a header may lie, under titles and comments.
HEADER_LINES = 50


def column_key(title: str) -> str:
    """`CPU usage [MHZ]` and `cpu_usage_mhz` alike give `cpuusagemhz`."""
    return re.sub(r"[\W_]+", "", title.casefold())


@dataclass(frozen=True)
class Columns:
    """A table's cells as text, by `column_key`."""

    path: Path
    cells: dict[str, Sequence[str]]
    lines: Sequence[int]
    """The line of each row, counted from 1."""

    def fault(self, row: int, key: str, cause: str) -> UserError:
        return UserError(
            f"{self.path}, line {self.lines[row]}: {key} {self.cells[key][row].strip()!r} {cause}"
        )


def find_columns(
    path: Path, text: str, is_header: Callable[[Collection[str]], bool], wanted: Collection[str]
) -> Columns | None:
    """The `wanted` columns under the first line whose keys satisfy `is_header`; None without such a line."""
    lines = text.split("\n")
    for number, line in enumerate(lines[:HEADER_LINES], 1):
        for separator in SEPARATORS:
            keys = [column_key(title) for title in line.split(separator)]
            if is_header(keys):
                return _read(path, lines[number:], number, separator, keys, wanted)
    return None


def _read(
    path: Path, body: list[str], header_line: int, separator: str, keys: list[str], wanted: Collection[str]
) -> Columns:
    for key in wanted:
        if keys.count(key) > 1:
            raise UserError(f"{path}, line {header_line}: the header has two columns named {key}")
    width = max(index for index, key in enumerate(keys) if key) + 1
    first = next(index for index, key in enumerate(keys) if key in wanted)
    # An ordinary row is whole and starts with a digit; only the others need a closer look.
    plain = _split_plain(body, separator, width)
    if plain and min(plain[first])[:1].isdigit() and max(plain[first])[:1].isdigit():
        columns = {key: plain[index] for index, key in enumerate(keys) if key in wanted}
        return Columns(path, dict(columns), range(header_line + 1, header_line + 1 + len(plain[0])))

    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    rows, numbers = [], []
    try:
        for row in reader:
            if len(row) != width or not row[first][:1].isdigit():
                blank = not "".join(row).strip()
                if (
                    blank
                    or row[0].startswith("#")
                    or [column_key(cell) for cell in row[:width]] == keys[:width]
                ):
                    continue
                if len(row) < width or "".join(row[width:]).strip():
                    raise UserError(
                        f"{path}, line {header_line + reader.line_num}: {len(row)} fields, but the header has "
                        f"{width}. A value that holds {separator!r} needs quotes."
                    )
            rows.append(row)
            numbers.append(header_line + reader.line_num)
    except csv.Error as error:
        raise UserError(f"{path}, line {header_line + reader.line_num}: {error}") from error
    cells: dict[str, Sequence[str]] = {
        key: [row[index] for row in rows] for index, key in enumerate(keys) if key in wanted
    }
    return Columns(path, cells, numbers)


def _split_plain(body: list[str], separator: str, width: int) -> list[list[str]] | None:
    """The columns, several times faster than by rows, if every line has all its fields and no quotes."""
    lines = body if body and body[-1] else body[:-1]
    joined = separator.join(lines)
    if '"' in joined or "#" in joined or {line.count(separator) for line in lines} != {width - 1}:
        return None
    cells = joined.split(separator)
    return [cells[index::width] for index in range(width)]
