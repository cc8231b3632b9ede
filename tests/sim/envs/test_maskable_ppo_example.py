import torch

from examples.maskable_ppo import main


def test_maskable_ppo_learns_in_the_example():
    torch.set_num_threads(1)
    before, after = main(steps=3000)
    assert 1 <= after < 0.8 * before
