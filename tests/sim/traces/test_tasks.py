import json
import re
from collections import Counter
from pathlib import Path

import pytest

from sim.errors import UserError
from sim.traces.tasks import BatchTask, generate_tasks, read_tasks

SAMPLE = Path(__file__).with_name("tasks.json")
TASKS = (
    BatchTask("minife", 3, 4096, 63.141, 4, 300, 0),
    BatchTask("stream", 1.5, 1024, 20.5, 10, 120, 0),
    BatchTask("report", 0.5, 512, None, 2, 45.5, 600),
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "t.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tasks(tmp_path / "t.json")

    return read


def test_the_sample_is_read_and_its_other_keys_are_ignored():
    assert read_tasks(SAMPLE) == TASKS


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace('"cpu"', '" CPU "').replace('"ram"', '"RAM"'),
        lambda text: re.sub(r": ([\d.]+)", r': " \1"', text),
        lambda text: text.replace('"inst": 4', '"inst": 4.0, "duration": null, "arrival": ""'),
    ],
    ids=["Windows", "UTF-16", "other case", "quoted numbers", "empty values"],
)
def test_other_spellings_of_the_same_file(read, respell):
    assert read(respell(SAMPLE.read_text())) == TASKS


def one(**changes):
    return json.dumps([{"name": "a", "cpu": 1, "ram": 1}, {"name": "b", "cpu": 1, "ram": 1} | changes])


FAULTS = [
    (one(cpu=0), "task 2 ('b'): Expected `float` > 0.0 - at `$.cpu`"),
    (one(cpu="2,5"), "task 2 ('b'): Expected `float`, got `str` - at `$.cpu`"),
    (one(ram=None), "task 2 ('b'): Object missing required field `ram`"),
    (one(watts=-1), "`$.watts`"),
    (one(watts=float("nan")), "`$.watts`"),
    (one(inst=1.5), "`$.inst`"),
    (one(CPU=2), "task 2 ('b'): `cpu` is given twice"),
    (one(inst=20_000), "has 20,001 instances"),
    ('[{"name": "a", "name": "b"}]', "'name' is given twice"),
    ("[]", "has 0 instances"),
    ("[7]", "task 1: Expected `object`"),
    ('{"tasks": []}', "expected a list of tasks"),
    (" \n", "is empty"),
    (one()[:-1] + ",\n]", "trailing comma"),
    ("// ours\n" + one(), "line 1, column 1: not JSON: comments are not allowed"),
    ("```json\n" + one(), "at '```json"),
    (one()[:-1], "but the file ends"),
    ("[" * 100_000, "nested too deeply"),
    (f"[{'9' * 5000}]", "thousands of digits"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_with_its_place(read, text, message):
    with pytest.raises(UserError, match=rf"t\.json.*{re.escape(message)}"):
        read(text)


def test_a_generated_queue_repeats_from_its_seed_and_its_mix_changes():
    tasks = generate_tasks(0, 1000)
    assert tasks == generate_tasks(0, 1000) != generate_tasks(1, 1000)
    sizes = Counter(task.arrival for task in tasks)
    heavy = Counter(task.arrival for task in tasks if task.watts > 50)
    shares = sorted(heavy[burst] / size for burst, size in sizes.items())
    assert shares == pytest.approx([0.05, 0.05, 0.12, 0.12, 0.6, 0.6, 0.9, 0.9], abs=0.08)
    assert all(1000 <= sum(t.cpu for t in tasks if t.arrival == burst) < 1006 for burst in sizes)
