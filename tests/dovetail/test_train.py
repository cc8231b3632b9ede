import re
import sys

from policies.dilation.weights import load_weights
from tests.dovetail.running import refuse, succeed

QUICK = ("--rounds", 1, "--episodes", 1, "--epochs", 2, "--nodes", 4, "--jobs", 1)


def test_fine_tuning_writes_weights_and_a_curve_and_tests_them_against_the_shipped_ones(tmp_path):
    out = succeed(
        "train", "--out", tmp_path / "new.safetensors", "--from", "dilation", "--test-seeds", 1, *QUICK
    )
    assert re.search(r"after round 1: \d\.\d+, on the held-out days \d", out)
    assert re.search(r"shipped +\d.*\n *new +\d", out)
    assert (tmp_path / "new-curve.png").read_bytes().startswith(b"\x89PNG")
    new = load_weights(tmp_path / "new.safetensors")
    assert "--from dilation --seed 0 --rounds 1" in new.provenance["command"]
    assert (new.network.overload != load_weights().network.overload).any()


def test_the_trace_is_never_overwritten(tmp_path):
    (tmp_path / "usage.csv").write_text("time,workload,cpu,memory\n")
    assert "is also an input" in refuse(
        "train", "--trace", tmp_path / "usage.csv", "--out", tmp_path / "usage.csv"
    )


def test_without_torch_it_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "policies.training.trainer", raising=False)
    assert "`train` extra" in refuse("train", "--out", tmp_path / "new.safetensors")
