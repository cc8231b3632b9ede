import os
import subprocess
import sys
from pathlib import Path

import pytest

from sim.compiled import compiled
from tests.twins import needs_compiler

ROOT = Path(__file__).parents[2]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in ("sim", "policies", "extender")
    for path in (ROOT / package).rglob("*.pyx")
]


@needs_compiler
@pytest.mark.parametrize("module", MODULES)
def test_installing_has_built_it_and_it_loads_before_anything_else(module):
    program = f"from sim.compiled import compiled; assert compiled({module!r})"
    subprocess.run([sys.executable, "-Werror", "-c", program], check=True)


def test_a_missing_module_is_passed_over_quietly_and_a_broken_one_aloud(tmp_path, monkeypatch, recwarn):
    monkeypatch.delenv("DOVETAIL_COMPILE", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "broken_loops.so").write_text("not a library")
    assert compiled("absent_loops") is None and not recwarn
    with pytest.warns(UserWarning, match="broken_loops cannot be loaded"):
        assert compiled("broken_loops") is None


@needs_compiler
def test_the_extender_and_the_policies_pass_their_tests_without_it():
    tests = ["tests/extender/placement/test_advisor.py", "tests/policies/dilation/test_zooming.py"]
    tests += ["tests/extender/admin/test_explain.py"]
    program = (
        "import sys, pytest; status = pytest.main(sys.argv[1:]);"
        "sys.exit(status or [name for name in sys.modules if name.endswith('._loops')] or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "-q", "-pno:cacheprovider", *tests],
        env=os.environ | {"DOVETAIL_COMPILE": "no"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
