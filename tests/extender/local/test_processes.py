import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from extender.local import StartError, wait_until
from extender.local.processes import Process

PARENT = """
import time
from extender.local.processes import Process, scratch_folder
command = ["sh", "-c", "sleep 300 & echo $$ $!; wait"]
with scratch_folder() as folder, Process(command, folder / "log") as child:
    child.wait_ready(child.log)
    print(folder, child.log(), flush=True)
    time.sleep(300)
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_children_grandchildren_and_files_go_with_the_parent(ending):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        # A shell ignores Ctrl-C for what it starts in the background, and that is inherited.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        folder, *pids = parent.stdout.readline().split()
        assert [is_running(pid) for pid in pids] == [True, True]
        os.killpg(parent.pid, ending)
    wait_until(lambda: not any(map(is_running, pids)) and not Path(folder).exists(), "all to be gone")


def test_a_program_that_dies_at_its_start_is_reported_with_its_log(tmp_path):
    process = Process(["sh", "-c", "echo no such flag; exit 3"], tmp_path / "log")
    with pytest.raises(StartError, match="status 3\nno such flag"):
        process.wait_ready(lambda: False)
