from pathlib import Path

import pytest

from policies.heuristics import RandomScheduler, play
from policies.ppo.agent_file import load_agent
from policies.ppo.task import EnvTask
from sim.errors import UserError
from tests.tensor_files import copy_with_header

# Written by `dovetail train ppo --env metric`, on 16 machines.
VERSION_1 = Path(__file__).with_name("agent-v1.safetensors")


def test_version_1_still_schedules_well_on_a_cluster_16_times_larger():
    task = EnvTask("metric", machines=256, jobs=900, load=None)
    ours = play(task.dilated(), load_agent(VERSION_1), 0)
    random = play(task.flat(mask_in_info=False), RandomScheduler(0), 0)
    assert ours.finished
    assert ours.mean_slowdown - 1 < (random.mean_slowdown - 1) / 2


@pytest.mark.parametrize(
    ("header", "message"), [({"version": "2"}, "version 2"), ({"format": "other"}, "not a dovetail-ppo")]
)
def test_other_headers_are_refused(tmp_path, header, message):
    copy_with_header(VERSION_1, tmp_path / "other", header)
    with pytest.raises(UserError, match=message):
        load_agent(tmp_path / "other")


def test_a_cut_file_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:-9])
    with pytest.raises(UserError, match="cannot be read"):
        load_agent(tmp_path / "cut")
