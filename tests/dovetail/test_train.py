import re
import subprocess
import sys

from policies.dilation.weights import load_weights
from tests.dovetail.running import refuse, succeed
from tests.policies.dilation.states import VERSION_1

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


def test_it_needs_no_torch_and_fine_tunes_weights_of_version_1(tmp_path):
    without_torch = "import sys; sys.modules['torch'] = None; from dovetail.__main__ import main; main()"
    words = ("train", "--out", tmp_path / "new.safetensors", "--from", VERSION_1, "--test-seeds", 0, *QUICK)
    subprocess.run([sys.executable, "-c", without_torch, *map(str, words)], check=True)
    old, new = (load_weights(path).network for path in (VERSION_1, tmp_path / "new.safetensors"))
    assert (new.room_values == old.room_values).all() and (new.overload[-28:] != old.overload).any()
