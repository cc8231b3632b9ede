"""The dilation network's weights as torch parameters. `policies.dilation.network` computes with them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from policies.dilation.network import GATES, Network
from sim.layout import RESOURCES, TICKS, Floats
from sim.state.cells import Cells

__all__ = ["Model"]

KNEES = (0.7, 0.95)
ROOM_UNITS = 12
# Signs are fixed and magnitudes are learned as logarithms, so no data can teach that a fuller node is safer.
_LEAST = 1e-12


def tick_weightings() -> Floats:
    """Seven ways to weigh the ticks and the ceiling. A month has too few bursts to learn free weights from."""
    tick = np.arange(TICKS + 1)
    past = (tick > 0) & (tick < TICKS)
    weightings = [
        tick == 0,  # the present
        past * np.exp((tick - TICKS) / 3),  # the last hours
        past * np.exp((tick - TICKS) / 24),  # the last days
        past * np.exp(-(tick % 24) / 5),  # the coming hours, on every day
        past * np.exp(-tick / 8),  # the coming hours, a week ago
        past,  # the whole week
        tick == TICKS,  # the ceiling
    ]
    return np.stack([weights / weights.sum() for weights in weightings], axis=1).astype(np.float32)


class Model(nn.Module):
    knees: Tensor
    tick_weights: Tensor

    def __init__(self, start: Network) -> None:
        super().__init__()
        self.register_buffer("knees", torch.tensor(start.knees))
        self.register_buffer("tick_weights", torch.tensor(start.tick_weights))
        self.log_overload = nn.Parameter(torch.tensor(start.overload).clamp(min=_LEAST).log())
        self.log_gate_weights = nn.Parameter(torch.tensor(-start.gate_weights).clamp(min=_LEAST).log())
        self.gate_bias = nn.Parameter(torch.tensor(start.gate_bias))
        self.log_room_values = nn.Parameter(torch.tensor(start.room_values).clamp(min=_LEAST).log())

    @classmethod
    def untrained(cls, seed: int) -> Self:
        """Each unit starts as a random kind of pod: a gate on CPU requests, one on memory's, one on usage."""
        rng = np.random.default_rng(seed)
        tick_weights = tick_weightings()
        levels = len(RESOURCES) * tick_weights.shape[1]
        weights = np.zeros((levels + len(RESOURCES), GATES, ROOM_UNITS))
        weights[levels, 0] = weights[levels + 1, 1] = 10
        weights[: levels // 2, 2] = rng.lognormal(np.log(1.2), 0.5, (levels // 2, ROOM_UNITS))
        weights[levels - 2, 2] = 1  # of memory's levels, the week's mean
        bias = rng.uniform([[3], [7], [3]], [[9], [11], [7]], (GATES, ROOM_UNITS))
        parts = (
            np.array(KNEES),
            tick_weights,
            np.full(len(KNEES) * levels, 0.03),
            -weights.reshape(len(weights), -1),
            bias.ravel(),
            np.full(ROOM_UNITS, 0.001),
        )
        return cls(Network(*(part.astype(np.float32) for part in parts)))

    def network(self) -> Network:
        """In numpy, to serve or to save."""
        return Network(*(part.detach().numpy().copy() for part in self._weights()))

    def forward(self, cells: Sequence[Any], job: Sequence[Any]) -> Tensor:
        """The cost of each cell. Both are (usage, requested, ceiling) as in `Cells`, with any leading axes."""
        return torch.as_tensor(Network(*self._weights())(Cells(*cells), Cells(*job), torch))

    def potential(self, usage: Any, requested: Any, ceiling: Any) -> Tensor:
        return torch.as_tensor(Network(*self._weights()).potential(Cells(usage, requested, ceiling), torch))

    def overload(self, moments: Tensor) -> Tensor:
        return moments @ self.log_overload.exp()

    def room(self, inputs: Any) -> Tensor:
        """From the levels, then the requested shares."""
        return torch.as_tensor(Network(*self._weights()).room(inputs, torch))

    def _weights(self) -> tuple[Any, ...]:
        """In the order of `Network`'s fields."""
        overload, gate_weights = self.log_overload.exp(), -self.log_gate_weights.exp()
        return (
            self.knees,
            self.tick_weights,
            overload,
            gate_weights,
            self.gate_bias,
            self.log_room_values.exp(),
        )
