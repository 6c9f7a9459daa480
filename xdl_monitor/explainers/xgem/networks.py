"""Small networks: trained in torch from a seeded generator, then kept as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from xdl_monitor.results import Floats, Ints

_BATCH = 128
_HEAVIEST = 10.0


@dataclass(frozen=True)
class Network:
    """One hidden layer of rectified units."""

    arrays: tuple[Floats, ...]

    def __call__(self, inputs: Floats) -> Floats:
        first, first_bias, second, second_bias = self.arrays
        hidden = np.maximum(inputs.astype(np.float32) @ first + first_bias, 0)
        return hidden @ second + second_bias


class TrainableNetwork:
    """`Network` in torch. It is not a `torch.nn.Module`, as those draw on the global generator."""

    def __init__(self, inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> None:
        self.parameters = [
            torch.tensor(
                rng.uniform(-1, 1, shape) / fan_in**0.5, dtype=torch.float32
            ).requires_grad_()
            for fan_in, fan_out in ((inputs, hidden), (hidden, outputs))
            for shape in ((fan_in, fan_out), (fan_out,))
        ]

    def __call__(self, inputs: Tensor) -> Tensor:
        first, first_bias, second, second_bias = self.parameters
        return torch.addmm(second_bias, torch.addmm(first_bias, inputs, first).relu(), second)

    def frozen(self) -> Network:
        return Network(tuple(parameter.detach().numpy() for parameter in self.parameters))


def balancing_weights(cells: Ints) -> Floats:
    """Each row's chance of being drawn, such that every cell is drawn about as often."""
    sizes = np.bincount(cells)
    weights = np.minimum(len(cells) / np.count_nonzero(sizes) / sizes[cells], _HEAVIEST)
    return np.asarray(weights / weights.sum())


def train(
    networks: Sequence[TrainableNetwork],
    loss: Callable[[Tensor, float], Tensor],
    chances: Floats,
    rng: np.random.Generator,
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
) -> None:
    """Minimise `loss(rows, progress)` with Adam, on rows drawn with the given chances."""
    parameters = [parameter for network in networks for parameter in network.parameters]
    optimiser = torch.optim.Adam(parameters, learning_rate, weight_decay=weight_decay, fused=True)
    batches = torch.from_numpy(rng.choice(len(chances), (steps, _BATCH), p=chances))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # faster at this size, and the same sums on any number of cores
    try:
        with torch.enable_grad():
            for step, rows in enumerate(batches):
                optimiser.zero_grad()
                loss(rows, step / steps).backward()
                optimiser.step()
    finally:
        torch.set_num_threads(threads)
