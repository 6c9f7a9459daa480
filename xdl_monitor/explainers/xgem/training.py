"""Trains xGEM's VAEs in torch, from a seeded generator. Importing this takes seconds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d

from xdl_monitor.data.sample import Floats
from xdl_monitor.explainers.descent import descend
from xdl_monitor.explainers.xgem.networks import KERNEL, PADDING, STRIDE, Layer, Network
from xdl_monitor.perturbation.vectors import Vectors

_FILTERS = 8, 16
_HIDDEN = 128
_LATENT = 16
_STEPS, _BATCH = 500, 128
_PICTURE_STEPS, _PICTURE_BATCH = 500, 32
_RATE = 0.006
_NOISE = 0.3
_PIXELS_THAT_COUNT = 80
# Much lower, and a column's categories lie so far apart that no search crosses between them. At 1,
# a category that is unrelated to the other columns is no longer worth encoding.
_KL_WEIGHT = 0.75
_WARM_UP = 0.2


def train_vae(
    vectors: Vectors, encoded: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Network, Network]:
    """Train a VAE, and return its encoder (to the latent mean) and its decoder.

    `weights` has the probability with which each row is drawn for a batch.
    """
    data, width = torch.from_numpy(encoded), encoded.shape[1]
    encoder = _encoder_layers(vectors, rng)
    decoder = _decoder_layers(vectors, rng)
    noise = torch.Generator().manual_seed(int(rng.integers(2**62)))
    # Each pixel counts for less than a column does. A sharper VAE puts colours too far apart.
    variance = _NOISE**2 * (1 if vectors.grid is None else vectors.continuous / _PIXELS_THAT_COUNT)
    split = vectors.continuous
    block_of = np.repeat(np.eye(len(vectors.blocks), dtype=np.float32), vectors.blocks, axis=0)
    membership = torch.from_numpy(block_of)

    def loss(rows: Tensor, progress: float) -> Tensor:
        batch = data[rows]
        mean, log_variance = _forward(encoder, batch).chunk(2, dim=1)
        deviation = (log_variance.clamp(-12, 6) / 2).exp()
        output = _forward(decoder, mean + deviation * torch.randn(mean.shape, generator=noise))
        error = (output[:, :split] - batch[:, :split]).square().sum() / (2 * variance)
        if vectors.blocks:
            # Every block's softmax at once: `membership` sums the odds within each block.
            logits = output[:, split:].clamp(-30, 30)
            error += (logits.exp() @ membership).log().sum() - (logits * batch[:, split:]).sum()
        divergence = (mean.square() + deviation.square() - log_variance - 1).sum() / 2
        return (error + _KL_WEIGHT * min(1.0, progress / _WARM_UP) * divergence) / len(rows)

    shape = (_STEPS, _BATCH) if vectors.grid is None else (_PICTURE_STEPS, _PICTURE_BATCH)
    parameters = [array for layer in (*encoder, *decoder) for array in layer.arrays]
    descend(parameters, loss, rng.choice(len(weights), shape, p=weights), _RATE)
    to_mean = Layer("Gemm", tuple(array[..., :_LATENT] for array in encoder[-1].arrays))
    return _export([*encoder[:-1], to_mean], width, _LATENT), _export(decoder, _LATENT, width)


def _encoder_layers(vectors: Vectors, rng: np.random.Generator) -> list[Layer[Tensor]]:
    """Return new layers that read vectors: for images two convolutions, then one hidden layer."""
    if (grid := vectors.grid) is None:
        return _dense(vectors.continuous + sum(vectors.blocks), 2 * _LATENT, rng)
    fine, coarse = _FILTERS
    return [
        Layer("Reshape", shape=grid),
        Layer("Conv", _init((fine, grid[0], KERNEL, KERNEL), fine, grid[0] * KERNEL**2, rng)),
        Layer("Relu"),
        Layer("Conv", _init((coarse, fine, KERNEL, KERNEL), coarse, fine * KERNEL**2, rng)),
        Layer("Relu"),
        Layer("Reshape", shape=(-1,)),
        *_dense(coarse * grid[1] * grid[2] // STRIDE**4, 2 * _LATENT, rng),
    ]


def _decoder_layers(vectors: Vectors, rng: np.random.Generator) -> list[Layer[Tensor]]:
    """Return new layers that mirror an encoder, from latent points to vectors."""
    if (grid := vectors.grid) is None:
        return _dense(_LATENT, vectors.continuous + sum(vectors.blocks), rng)
    fine, coarse = _FILTERS
    maps = coarse, grid[1] // STRIDE**2, grid[2] // STRIDE**2
    return [
        *_dense(_LATENT, int(np.prod(maps)), rng),
        Layer("Relu"),
        Layer("Reshape", shape=maps),
        Layer("ConvTranspose", _init((coarse, fine, KERNEL, KERNEL), fine, KERNEL * coarse, rng)),
        Layer("Relu"),
        Layer("ConvTranspose", _init((fine, grid[0], KERNEL, KERNEL), grid[0], KERNEL * fine, rng)),
        Layer("Reshape", shape=(-1,)),
    ]


def _dense(inputs: int, outputs: int, rng: np.random.Generator) -> list[Layer[Tensor]]:
    return [
        Layer("Gemm", _init((inputs, _HIDDEN), _HIDDEN, inputs, rng)),
        Layer("Relu"),
        Layer("Gemm", _init((_HIDDEN, outputs), outputs, _HIDDEN, rng)),
    ]


def _init(
    shape: tuple[int, ...], biases: int, fan_in: int, rng: np.random.Generator
) -> tuple[Tensor, ...]:
    """Draw initial weights and biases. torch's own modules would use its global generator."""
    arrays = (rng.uniform(-1, 1, size) / fan_in**0.5 for size in (shape, (biases,)))
    return tuple(torch.tensor(array, dtype=torch.float32, requires_grad=True) for array in arrays)


def _forward(layers: Sequence[Layer[Tensor]], values: Tensor) -> Tensor:
    for layer in layers:
        if layer.operator == "Relu":
            values = values.relu()
        elif layer.operator == "Reshape":
            values = values.reshape(len(values), *layer.shape)
        elif layer.operator == "Gemm":
            values = torch.addmm(layer.arrays[1], values, layer.arrays[0])
        else:
            convolve = conv2d if layer.operator == "Conv" else conv_transpose2d
            values = convolve(values, layer.arrays[0], layer.arrays[1], STRIDE, PADDING)
    return values


def _export(layers: Sequence[Layer[Tensor]], inputs: int, outputs: int) -> Network:
    detached = [
        Layer(layer.operator, tuple(array.detach().numpy() for array in layer.arrays), layer.shape)
        for layer in layers
    ]
    return Network.of(detached, inputs, outputs)
