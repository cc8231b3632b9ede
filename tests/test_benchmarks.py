"""The benchmarks are too slow to run in full here, and mypy does not read them."""

from importlib import import_module
from pathlib import Path

import pytest

from benchmarks import extender_variants

MODULES = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_finds_the_names_that_it_imports_and_says_what_it_does(name):
    assert import_module(f"benchmarks.{name}").__doc__


@pytest.mark.slow
def test_the_stand_in_for_prometheus_answers_every_query_of_a_backfill(capsys):
    extender_variants.run("backfill", nodes=10, seconds=1)
    assert capsys.readouterr().out.startswith("| backfill | ")
