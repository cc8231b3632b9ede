"""`dovetail train ppo` and `dovetail episode`."""

import csv

import numpy as np
import pytest
import typer
from PIL import Image

from dovetail.commands.episode import episode
from dovetail.commands.ppo import ppo
from policies.ppo import training
from policies.ppo.agent_file import load_agent
from sim.errors import UserError

TINY = {"machines": 5, "jobs": 8}


def test_trained_weights_play_an_episode_that_is_saved_as_a_gif(tmp_path, capsys):
    weights, log, gif = (tmp_path / name for name in ("agent", "log.csv", "episode.gif"))
    ppo(weights, "deeprm", updates=2, log=log, episodes=2, **TINY)
    rows = list(csv.DictReader(log.read_text().splitlines()))
    assert [row["update"] for row in rows] == ["1", "2"]
    assert all(float(row["value_loss"]) > 0 for row in rows)
    compared = capsys.readouterr().out.split("lower is better.")[1].split()
    assert compared[::2] == ["random", "fcfs", "sjf", "packer", "tetris", "ppo"]

    episode(gif, "deeprm", str(weights), max_frames=4, **TINY)
    with Image.open(gif) as image:
        first = np.array(image.convert("RGB"))
        image.seek(3)
        assert image.n_frames == 4
        assert (first != np.array(image.convert("RGB"))).any()
    assert "--max-frames" in capsys.readouterr().out


def test_a_flat_episode_has_a_frame_for_each_step(tmp_path, capsys):
    episode(tmp_path / "e.gif", "single-slot", zoom=False, machines=4, jobs=3, load=100)
    with Image.open(tmp_path / "e.gif") as image:
        assert image.n_frames == 1 + 3 + 1
    assert "mean slowdown 1.00" in capsys.readouterr().out


def test_an_interrupt_keeps_the_weights(tmp_path, monkeypatch):
    train = training.train

    def interrupted(*arguments):
        yield next(train(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", interrupted)
    with pytest.raises(typer.Exit):
        ppo(tmp_path / "agent", **TINY)
    assert load_agent(tmp_path / "agent").network[4].bias.isfinite().all()


def test_without_torch_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install '\.\[train\]'"):
        ppo(tmp_path / "agent")


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        (ppo, {"env": "metrics"}, "choose from single-slot"),
        (ppo, {"load": 0}, "load must be above 0"),
        (episode, {"kernel": "1x4"}, "two sides of 2 or more"),
        (episode, {"kernel": "big"}, "such as 2x3"),
        (episode, {"agent": "greedy"}, "need --env trace"),
    ],
)
def test_a_bad_option_is_explained_and_the_old_file_kept(tmp_path, command, options, message):
    (tmp_path / "out").write_text("old")
    with pytest.raises(UserError, match=message):
        command(tmp_path / "out", **options)
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("command", [ppo, episode])
def test_an_unwritable_output_is_refused_before_the_work(tmp_path, command):
    for path in (tmp_path, tmp_path / "missing" / "file"):
        with pytest.raises(UserError, match=r"is a folder|not a writable folder"):
            command(path)
