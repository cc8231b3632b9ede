"""Gradient descent on the examples."""

from collections.abc import Iterator
from dataclasses import astuple

import torch
from torch import Tensor

from policies.training.model import Model
from policies.training.rollouts import Examples

BATCH = 256
LEARNING_RATE = 0.03
# Room is worth about a tenth of what overload costs; this gives its error a like say in the loss.
ROOM_WEIGHT = 30.0


def loss_of(
    model: Model, moments: Tensor, requested: Tensor, size: Tensor, overload: Tensor, room: Tensor
) -> Tensor:
    """The squared error of both terms. Only differences between a decision's nodes count, as in serving.

    Decisions whose nodes differ hugely are scaled down, by what the network can see and not by the
    outcome, which keeps the fit an estimate of the mean.
    """
    rise = model.overload(moments[:, :, 1] - moments[:, :, 0]) / size
    worth = model.room(moments, requested)
    fall = (worth[..., 0] - worth[..., 1]) / size
    scale = 1 / (0.1 + rise.detach()).square()
    total = torch.zeros(())
    for error, weight in (
        (rise - overload, scale),
        (fall - room, ROOM_WEIGHT * 100 * torch.ones_like(scale)),
    ):
        centred = error - (error * weight).sum(dim=1, keepdim=True) / weight.sum(dim=1, keepdim=True)
        total = total + (weight * centred.square()).mean()
    return total


def held_out_loss(model: Model, examples: Examples) -> float:
    with torch.no_grad():
        return float(loss_of(model, *map(torch.from_numpy, astuple(examples))))


def fit(
    model: Model, examples: Examples, epochs: int, generator: torch.Generator, rate: float = 1.0
) -> Iterator[float]:
    """Train in place, yielding each epoch's mean loss. `rate` scales the learning rate."""
    tensors = [torch.from_numpy(array) for array in astuple(examples)]
    batches = -(-len(examples) // BATCH)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE * rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * batches)
    for _ in range(epochs):
        total = 0.0
        for batch in torch.split(torch.randperm(len(examples), generator=generator), BATCH):
            loss = loss_of(model, *(tensor[batch] for tensor in tensors))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0)
            optimiser.step()
            schedule.step()
            total += loss.item() / batches
        yield total
