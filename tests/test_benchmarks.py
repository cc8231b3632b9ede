"""The benchmarks are too slow to run here, and mypy does not read them."""

from importlib import import_module
from pathlib import Path

import pytest

MODULES = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_finds_the_names_that_it_imports_and_says_what_it_does(name):
    assert import_module(f"benchmarks.{name}").__doc__
