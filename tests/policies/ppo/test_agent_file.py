from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from policies.heuristics import RandomScheduler, play
from policies.ppo.agent_file import load_agent
from policies.ppo.task import Task
from sim.errors import UserError

# Written by `dovetail train ppo --env metric`, on 16 machines.
VERSION_1 = Path(__file__).with_name("agent-v1.safetensors")


def test_version_1_still_schedules_well_on_a_cluster_16_times_larger():
    task = Task("metric", machines=256, jobs=900, load=None)
    ours = play(task.dilated(), load_agent(VERSION_1), 0)
    random = play(task.flat(mask_in_info=False), RandomScheduler(0), 0)
    assert ours.finished
    assert ours.mean_slowdown - 1 < (random.mean_slowdown - 1) / 2


@pytest.mark.parametrize(
    ("header", "message"), [({"version": "2"}, "version 2"), ({"format": "other"}, "not a dovetail-ppo")]
)
def test_other_headers_are_refused(tmp_path, header, message):
    with safe_open(VERSION_1, "numpy") as file:
        save_file(load_file(VERSION_1), tmp_path / "other", file.metadata() | header)
    with pytest.raises(UserError, match=message):
        load_agent(tmp_path / "other")


def test_a_cut_file_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:-9])
    with pytest.raises(UserError, match="cannot be read"):
        load_agent(tmp_path / "cut")
