"""Small networks: trained in torch from a seeded generator, then kept as plain arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d

from xdl_monitor.results import Floats, Ints

Grid = tuple[int, int, int]

_BATCH = 128
_FILTERS = 8, 16
_HEAVIEST = 10.0


@dataclass(frozen=True)
class Network:
    """One hidden layer of rectified units and, for pictures, two convolutions before or after it.

    `grid` is the channels, height and width of the picture that it reads or, if it `draws`, makes.
    """

    arrays: tuple[Floats, ...]
    grid: Grid | None = None
    draws: bool = False

    def __call__(self, inputs: Floats) -> Floats:
        if self.grid is None:
            first, first_bias, second, second_bias = self.arrays
            hidden = np.maximum(inputs.astype(np.float32) @ first + first_bias, 0)
            return hidden @ second + second_bias
        parameters = [torch.from_numpy(array) for array in self.arrays]
        batches = torch.from_numpy(inputs.astype(np.float32)).split(_BATCH)
        with torch.no_grad(), _one_thread():
            return torch.cat(
                [_forward(parameters, b, self.grid, self.draws) for b in batches]
            ).numpy()


class TrainableNetwork:
    """`Network` in torch. It is not a `torch.nn.Module`, as those draw on the global generator."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        rng: np.random.Generator,
        grid: Grid | None = None,
        *,
        draws: bool = False,
    ) -> None:
        self._grid, self._draws = grid, draws
        layers: list[tuple[int, tuple[int, ...], int]] = []
        if grid is not None:
            channels, (fine, coarse) = grid[0], _FILTERS
            maps = coarse * grid[1] * grid[2] // 16
            inputs, outputs = (inputs, maps) if draws else (maps, outputs)
            # A transposed convolution has its weights in the same order, and its bias on the other
            # side.
            layers = [
                (channels * 16, (fine, channels, 4, 4), fine),
                (fine * 16, (coarse, fine, 4, 4), coarse),
            ]
            if draws:
                layers = [(4 * shape[0], shape, shape[1]) for _, shape, _ in layers[::-1]]
        dense = [(inputs, (inputs, hidden), hidden), (hidden, (hidden, outputs), outputs)]
        self.parameters = [
            torch.tensor(
                rng.uniform(-1, 1, own) / fan_in**0.5, dtype=torch.float32
            ).requires_grad_()
            for fan_in, shape, biases in [*dense, *layers]
            for own in (shape, (biases,))
        ]

    def __call__(self, inputs: Tensor) -> Tensor:
        return _forward(self.parameters, inputs, self._grid, self._draws)

    def frozen(self) -> Network:
        arrays = tuple(parameter.detach().numpy() for parameter in self.parameters)
        return Network(arrays, self._grid, self._draws)


def _forward(
    parameters: Sequence[Tensor], inputs: Tensor, grid: Grid | None, draws: bool
) -> Tensor:
    first, first_bias, second, second_bias, *filters = parameters
    if grid is not None and not draws:
        maps = conv2d(inputs.view(-1, *grid), filters[0], filters[1], 2, 1).relu()
        inputs = conv2d(maps, filters[2], filters[3], 2, 1).relu().flatten(1)
    outputs = torch.addmm(second_bias, torch.addmm(first_bias, inputs, first).relu(), second)
    if grid is None or not draws:
        return outputs
    maps = outputs.relu().view(-1, _FILTERS[1], grid[1] // 4, grid[2] // 4)
    maps = conv_transpose2d(maps, filters[0], filters[1], 2, 1).relu()
    return conv_transpose2d(maps, filters[2], filters[3], 2, 1).flatten(1)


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
    with torch.enable_grad(), _one_thread():
        for step, rows in enumerate(batches):
            optimiser.zero_grad()
            loss(rows, step / steps).backward()
            optimiser.step()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Faster at this size, and the same sums on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
