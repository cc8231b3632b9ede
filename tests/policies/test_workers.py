"""One core, all cores and a Ray cluster give the same results."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from extender.local import free_port, wait_until
from policies.workers import Workers
from sim.errors import UserError
from tests.dovetail.running import refuse, succeed
from tests.policies.ray_cluster import ray_cluster
from tests.policies.worker_tasks import fail, meet

ROOT = Path(__file__).parents[2]
COMPARE = ["compare", "--json", "--nodes=4", "--days=0.6", "--history-days=1", "--load=0.7", "--seeds=3"]
COMPARE += [f"--policy={name}" for name in ("random", "koordinator", "dilation")]


def calling(task, *arguments):
    code = f"import sys; from tests.policies.worker_tasks import {task}; {task}(*sys.argv[1:])"
    return [sys.executable, "-c", code, *map(str, arguments)]


@pytest.fixture(scope="module")
def on_one_core():
    text = succeed(*COMPARE, "--jobs=1")
    assert len({policy["unserved_cpu"] for policy in json.loads(text)["policies"].values()}) == 3
    return text


def test_two_processes_print_the_same_to_the_last_digit(on_one_core):
    assert succeed(*COMPARE, "--jobs=2") == on_one_core


def test_a_ray_cluster_of_two_nodes_prints_the_same_to_the_last_digit(on_one_core, tmp_path):
    with ray_cluster() as (address, environment):

        def output(command):
            return subprocess.run(
                command, env=environment, stdout=subprocess.PIPE, text=True, check=True
            ).stdout

        assert output(calling("try_ray", tmp_path, "auto")) == "2 nodes\nline 7 is wrong\n"
        assert output([sys.executable, "-m", "dovetail", *COMPARE, f"--ray={address}"]) == on_one_core


def test_tasks_run_side_by_side_and_a_failure_or_a_death_gets_a_message(tmp_path):
    with Workers(tmp_path, jobs=2) as workers:
        tasks, processes, _ = zip(*workers.map(meet, range(6)), strict=True)
        assert tasks == tuple(range(6))
        assert len(set(processes) - {os.getpid()}) == 2
        with pytest.raises(UserError, match="line 7 is wrong"):
            list(workers.map(fail, ["politely"]))
        with pytest.raises(UserError, match=r"a worker process died.*--jobs"):
            list(workers.map(fail, ["die"]))


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    with subprocess.Popen(
        calling("hang_in_two_workers", tmp_path), cwd=ROOT, stdout=subprocess.PIPE
    ) as parent:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2, "both workers")
        parent.kill()
        # The workers share the parent's output, which ends only when the last of them has.
        assert parent.communicate(timeout=60) == (b"", None)


@pytest.mark.parametrize(("address", "cause"), [("127.0.0.1:{port}", "refused"), ("head", "give HOST:PORT")])
def test_a_wrong_address_is_refused_at_once(address, cause):
    message = refuse(*COMPARE, "--ray", address.format(port=free_port()))
    assert "cannot use a Ray cluster at" in message and cause in message


def test_without_ray_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "`ray` extra" in refuse(*COMPARE, "--ray=auto")
