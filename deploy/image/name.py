"""What a locally built image is called."""

import tomllib
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def image_name() -> str:
    """The name that the chart asks for by default."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    return f"localhost/dovetail:{project['version']}"
