"""Gradient descent on the examples."""

from collections.abc import Iterator
from dataclasses import fields

import torch
from torch import Tensor

from policies.training.model import Model
from policies.training.rollouts import Examples

BATCH = 256
LEARNING_RATE = 0.03
# Room is worth far less than overload costs; this gives its error a like say in the loss.
ROOM_WEIGHT = 3000.0


def _terms(model: Model, moments: Tensor, inputs: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """The rise in overload and the fall in room, per job size."""
    worth = model.room(inputs)
    return model.overload(moments) / size, (worth[..., 0] - worth[..., 1]) / size


def loss_of(
    model: Model, moments: Tensor, inputs: Tensor, size: Tensor, overload: Tensor, room: Tensor
) -> Tensor:
    """The squared error of both terms. Only differences between a decision's nodes count, as in serving.

    Decisions whose nodes differ hugely are scaled down, by what the network can see and not by the
    outcome, which keeps the fit an estimate of the mean.
    """
    rise, fall = _terms(model, moments, inputs, size)
    scale = 1 / (0.1 + rise.detach()).square()
    total = torch.zeros(())
    for error, weight in (
        (rise - overload, scale),
        (fall - room, torch.full_like(scale, ROOM_WEIGHT)),
    ):
        centred = error - (error * weight).sum(dim=1, keepdim=True) / weight.sum(dim=1, keepdim=True)
        total = total + (weight * centred.square()).mean()
    return total


def regret(model: Model, examples: Examples) -> float:
    """What its choices cost in hindsight: 0 if each was the best node, 1 if they are no better than chance.

    The loss is no yardstick, for its scale moves with the network.
    """
    moments, inputs, size, overload, room = _tensors(examples)
    with torch.no_grad():
        chosen = torch.add(*_terms(model, moments, inputs, size)).argmin(dim=1, keepdim=True)
    costs = (overload + room) * size
    excess = costs - costs.amin(dim=1, keepdim=True)
    return float(excess.gather(1, chosen).mean() / excess.mean().clamp(min=1e-12))


def _tensors(examples: Examples) -> list[Tensor]:
    return [torch.from_numpy(getattr(examples, field.name)) for field in fields(examples)]


def fit(
    model: Model, examples: Examples, epochs: int, generator: torch.Generator, rate: float = 1.0
) -> Iterator[float]:
    """Train in place, yielding each epoch's mean loss. `rate` scales the learning rate."""
    tensors = _tensors(examples)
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
