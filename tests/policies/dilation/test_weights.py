from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from policies.dilation.weights import SHIPPED, load_weights, save_weights
from sim.errors import UserError
from tests.policies.dilation.states import BY_DAY, cluster_using, pod_using
from tests.tensor_files import copy_with_header

VERSION_1 = Path(__file__).with_name("weights-v1.safetensors")


def test_the_shipped_weights_are_small_and_say_how_they_were_made():
    provenance = load_weights().provenance
    assert SHIPPED.stat().st_size <= 150_000
    assert provenance["command"].startswith("dovetail train --trace bitbrains-rnd-2013-08 --seed")


def test_a_version_1_file_still_gives_its_costs():
    state = cluster_using(0.1, np.where(BY_DAY, 0.7, 0.1), 0.9, requested=[0.6, 0.3, 0.1])
    job = state.job(pod_using(state, "new", 0.2)).as_shares(state.nodes.per_unit[:3])
    costs = load_weights(VERSION_1).network(state.nodes.cells(np.arange(3)), job)
    np.testing.assert_allclose(costs, [0.07944, 0.09032, 0.53989], rtol=1e-3)


def test_saving_what_was_loaded_gives_the_same_bytes(tmp_path):
    save_weights(load_weights(VERSION_1), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == VERSION_1.read_bytes()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": "2"}, "version 2 .* upgrade Dovetail"),
        ({"layout": "cpu/20x1"}, "for the layout cpu/20x1"),
        ({"format": "other"}, "not a dovetail-weights file"),
        ({"kernel": "1x4"}, "kernel needs two sides"),
        ({"kernel": "wide"}, "damaged"),
    ],
)
def test_a_foreign_header_is_refused(tmp_path, header, message):
    copy_with_header(VERSION_1, tmp_path / "odd", header)
    with pytest.raises(UserError, match=message):
        load_weights(tmp_path / "odd")


@pytest.mark.parametrize(
    ("name", "damage"),
    [("overload", lambda x: x * np.nan), ("gate_bias", lambda x: x[1:]), ("tick_weights", lambda x: -x)],
)
def test_damaged_numbers_are_refused(tmp_path, name, damage):
    weights = load_weights(VERSION_1)
    network = replace(weights.network, **{name: damage(getattr(weights.network, name))})
    save_weights(replace(weights, network=network), tmp_path / "damaged")
    with pytest.raises(UserError, match=f"damaged: {name}"):
        load_weights(tmp_path / "damaged")


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_a_file_cut_short_is_refused(tmp_path, length):
    (tmp_path / "short").write_bytes(VERSION_1.read_bytes()[:length])
    with pytest.raises(UserError, match="cannot be read"):
        load_weights(tmp_path / "short")
