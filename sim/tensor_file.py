"""Opens the project's safetensors files, whose header names a format and its version."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from sim.errors import UserError


def is_tensor_file(path: Path) -> bool:
    """Whether the file begins as safetensors do: the length of a JSON header, then that header."""
    try:
        with path.open("rb") as file:
            return file.read(9)[4:] == b"\0\0\0\0{"
    except OSError:
        return False


def read_tensor_file(path: Path, kind: str, newest: int) -> tuple[dict[str, str], dict[str, NDArray[Any]]]:
    """The header and the tensors of a file of format `kind`, of a version up to `newest`. Raises `UserError`."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = dict(file.metadata() or {})
            _check_header(path, header, kind, newest)
            return header, {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, TypeError) as error:
        raise UserError(f"{path}: cannot be read as a {kind} file: {error}") from error


def _check_header(path: Path, header: dict[str, str], kind: str, newest: int) -> None:
    if header.get("format") != kind:
        found = f"the format {header['format']}" if "format" in header else "no format"
        layout = f" and the layout {header['layout']}" if "layout" in header else ""
        raise UserError(f"{path}: is not a {kind} file: its header names {found}{layout}")
    if header.get("version") not in [str(version) for version in range(1, newest + 1)]:
        raise UserError(
            f"{path}: is version {header.get('version')} of {kind}, and this release reads up to {newest}; "
            "upgrade Dovetail"
        )
