"""Backpropagation and Adam in NumPy. For networks this small, torch costs more than it saves.

Values have their rows on the last axis. A convolution is then one product of matrices, and its
patches are cut from long runs of memory.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from xdl_monitor.data.sample import Floats
from xdl_monitor.explainers.xgem.networks import KERNEL, PADDING, STRIDE, Layer

_Step = Callable[[Floats], tuple[Floats, list[Floats]]]
"""Turns the gradient of an output into those of the input and of the parameters."""


class Adam:
    """Updates `parameters` in place. `memory` is the decay of the squared gradients' mean."""

    def __init__(
        self, parameters: Sequence[Floats], memory: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        self._states = [(p, np.zeros_like(p), np.zeros_like(p)) for p in parameters]
        self._memory, self._epsilon, self._steps = memory, epsilon, 0

    def step(self, gradients: Sequence[Floats], rate: float) -> None:
        self._steps += 1
        rate, correction = rate / (1 - 0.9**self._steps), 1 - self._memory**self._steps
        for (array, mean, square), gradient in zip(self._states, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += (1 - self._memory) * (gradient**2 - square)
            array -= rate * mean / (np.sqrt(square / correction) + self._epsilon)


def forward(layers: Sequence[Layer], values: Floats) -> tuple[Floats, _Step]:
    """Return the layers' output, and a function that carries its gradient back through them."""
    steps = []
    for layer in layers:
        values, step = _OPERATORS[layer.operator](layer, values)
        steps.append(step)

    def back(gradient: Floats) -> tuple[Floats, list[Floats]]:
        by_parameter: list[Floats] = []
        for step in reversed(steps):
            gradient, own = step(gradient)
            by_parameter[:0] = own
        return gradient, by_parameter

    return values, back


def _relu(_: Layer, values: Floats) -> tuple[Floats, _Step]:
    return np.maximum(values, 0), lambda gradient: (gradient * (values > 0), [])


def _reshape(layer: Layer, values: Floats) -> tuple[Floats, _Step]:
    reshaped = values.reshape(*layer.shape, values.shape[-1])
    return reshaped, lambda gradient: (gradient.reshape(values.shape), [])


def _dense(layer: Layer, values: Floats) -> tuple[Floats, _Step]:
    weights, bias = layer.arrays

    def back(gradient: Floats) -> tuple[Floats, list[Floats]]:
        return weights @ gradient, [values @ gradient.T, gradient.sum(axis=1)]

    return weights.T @ values + bias[:, None], back


def _convolution(layer: Layer, maps: Floats) -> tuple[Floats, _Step]:
    (weights, bias), patches = layer.arrays, _cut(maps)
    kernels = weights.reshape(len(weights), -1)
    _, height, width, rows = maps.shape

    def back(gradient: Floats) -> tuple[Floats, list[Floats]]:
        flat = gradient.reshape(len(kernels), -1)
        own = [(flat @ patches.T).reshape(weights.shape), flat.sum(axis=1)]
        return _paste(kernels.T @ flat, maps.shape), own

    output = kernels @ patches + bias[:, None]
    return output.reshape(-1, height // STRIDE, width // STRIDE, rows), back


def _transposed_convolution(layer: Layer, maps: Floats) -> tuple[Floats, _Step]:
    (weights, bias), flat = layer.arrays, maps.reshape(len(maps), -1)
    kernels = weights.reshape(len(weights), -1)
    _, height, width, rows = maps.shape

    def back(gradient: Floats) -> tuple[Floats, list[Floats]]:
        patches = _cut(gradient)
        own = [(flat @ patches.T).reshape(weights.shape), gradient.sum(axis=(1, 2, 3))]
        return (kernels @ patches).reshape(maps.shape), own

    output = _paste(kernels.T @ flat, (len(bias), height * STRIDE, width * STRIDE, rows))
    return output + bias[:, None, None, None], back


def _cut(maps: Floats) -> Floats:
    """Return a column for each patch that a kernel sees, with its values by channel and offset."""
    padded = np.pad(maps, [(0, 0), (PADDING, PADDING), (PADDING, PADDING), (0, 0)])
    patches = np.stack([padded[offset] for offset in _offsets(maps.shape)], axis=1)
    return patches.reshape(len(maps) * KERNEL**2, -1)


def _paste(patches: Floats, shape: tuple[int, ...]) -> Floats:
    """Add patches up into maps of this shape. This is the transpose of `_cut`."""
    channels, height, width, rows = shape
    padded = np.zeros((channels, height + 2 * PADDING, width + 2 * PADDING, rows), patches.dtype)
    by_offset = patches.reshape(channels, KERNEL**2, height // STRIDE, width // STRIDE, rows)
    for index, offset in enumerate(_offsets(shape)):
        padded[offset] += by_offset[:, index]
    return padded[:, PADDING:-PADDING, PADDING:-PADDING]


def _offsets(shape: tuple[int, ...]) -> Iterator[tuple[slice, slice, slice]]:
    """Yield, for each place in a kernel, the cells of the padded maps that it meets."""
    _, height, width, _ = shape
    for top, left in product(range(KERNEL), repeat=2):
        yield slice(None), slice(top, top + height, STRIDE), slice(left, left + width, STRIDE)


_OPERATORS: dict[str, Callable[[Layer, Floats], tuple[Floats, _Step]]] = {
    "Relu": _relu,
    "Reshape": _reshape,
    "Gemm": _dense,
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
}
