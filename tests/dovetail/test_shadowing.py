import subprocess
import sys

import pytest


def run_in(folder):
    command = [sys.executable, "-m", "dovetail", "--version"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("file", ["sim.py", "policies.py", "extender/__init__.py"])
def test_a_users_own_module_in_the_way_is_named_and_not_run(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("print('it ran')")
    done = run_in(tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert f"{tmp_path / file} is in the way" in done.stderr


def test_a_plain_folder_of_the_same_name_is_not_in_the_way(tmp_path):
    (tmp_path / "policies").mkdir()
    assert run_in(tmp_path).returncode == 0
