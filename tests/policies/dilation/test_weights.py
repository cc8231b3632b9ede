from dataclasses import replace

import numpy as np
import pytest

from policies.dilation.weights import SHIPPED, load_weights, save_weights
from sim.errors import UserError
from tests.policies.dilation.states import BY_DAY, VERSION_1, cluster_using, pod_using
from tests.tensor_files import copy_with_header

VERSION_2 = VERSION_1.with_name("weights-v2.safetensors")


def test_the_shipped_weights_are_small_and_say_how_they_were_made():
    provenance = load_weights().provenance
    assert SHIPPED.stat().st_size <= 150_000
    assert provenance["command"].startswith(
        "dovetail train --trace bitbrains-rnd-2013-07 --trace bitbrains-rnd-2013-08 --seed"
    )


@pytest.mark.parametrize(
    ("sample", "expected"),
    [(VERSION_1, [0.07944, 0.09032, 0.53989]), (VERSION_2, [0.004521, 0.03439, 1.1715])],
    ids=["1", "2"],
)
def test_a_file_of_each_version_still_gives_its_costs(sample, expected):
    state = cluster_using(0.1, np.where(BY_DAY, 0.7, 0.1), 0.9, requested=[0.6, 0.3, 0.1])
    job = state.job(pod_using(state, "new", 0.2)).as_shares(state.nodes.per_unit[:3])
    costs = load_weights(sample).network(state.nodes.cells(np.arange(3)), job)
    np.testing.assert_allclose(costs, expected, rtol=1e-3)


@pytest.mark.parametrize("sample", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_saving_what_was_loaded_gives_the_same_bytes(tmp_path, sample):
    save_weights(load_weights(sample), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == sample.read_bytes()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": "3"}, "version 3 .* upgrade Dovetail"),
        ({"version": "2"}, "damaged: 'pairs' is missing"),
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
    [
        ("overload", lambda x: x * np.nan),
        ("gate_bias", lambda x: x[1:]),
        ("tick_weights", lambda x: -x),
        ("pairs", lambda _: np.ones((3, 2))),
        ("sustained", lambda x: -x),
        ("moving", lambda _: np.ones((2, 2, 24))),
        ("moving", lambda _: np.zeros((2, 2, 168))),
    ],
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
