"""Trains xGEM's VAEs."""

import numpy as np
from threadpoolctl import threadpool_limits

from xdl_monitor.data.sample import Floats
from xdl_monitor.explainers.xgem.gradients import Adam, forward
from xdl_monitor.explainers.xgem.networks import KERNEL, STRIDE, Layer, Network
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
    encoder, decoder = _encoder_layers(vectors, rng), _decoder_layers(vectors, rng)
    adam = Adam([array for layer in (*encoder, *decoder) for array in layer.arrays])
    steps, size = (_STEPS, _BATCH) if vectors.grid is None else (_PICTURE_STEPS, _PICTURE_BATCH)
    with threadpool_limits(1, "blas"):  # faster at this size, and the same sums on any core count
        for step, rows in enumerate(rng.choice(len(weights), (steps, size), p=weights)):
            progress, noise = step / steps, rng.standard_normal((_LATENT, size), np.float32)
            kl_weight = _KL_WEIGHT * min(1.0, progress / _WARM_UP)
            batch = np.ascontiguousarray(encoded[rows].T)
            gradients = _gradients(encoder, decoder, vectors, batch, noise, kl_weight)
            adam.step(gradients, _RATE * min(1, 2 * (1 - progress)))
    to_mean = Layer("Gemm", tuple(array[..., :_LATENT] for array in encoder[-1].arrays))
    width = encoded.shape[1]
    return Network.of([*encoder[:-1], to_mean], width, _LATENT), Network.of(decoder, _LATENT, width)


def _gradients(
    encoder: list[Layer],
    decoder: list[Layer],
    vectors: Vectors,
    batch: Floats,
    noise: Floats,
    kl_weight: float,
) -> list[Floats]:
    """Return the gradients of the reconstruction error plus the weighted KL divergence."""
    code, through_encoder = forward(encoder, batch)
    mean, log_variance = np.split(code, 2)
    deviation = np.exp(log_variance.clip(-12, 6) / 2)
    output, through_decoder = forward(decoder, mean + deviation * noise)
    rows = batch.shape[1]
    by_latent, of_decoder = through_decoder(_error_gradient(vectors, output, batch) / rows)
    by_mean = by_latent + kl_weight / rows * mean
    by_log_variance = (by_latent * noise * deviation + kl_weight / rows * (deviation**2 - 1)) / 2
    return [*through_encoder(np.vstack([by_mean, by_log_variance]))[1], *of_decoder]


def _error_gradient(vectors: Vectors, output: Floats, batch: Floats) -> Floats:
    """Return the gradient of the numbers' squared error, and of each block's cross-entropy."""
    split, blocks = vectors.continuous, vectors.blocks
    # Each pixel counts for less than a column does. A sharper VAE puts colours too far apart.
    variance = _NOISE**2 * (1 if vectors.grid is None else split / _PIXELS_THAT_COUNT)
    of_numbers = (output[:split] - batch[:split]) / variance
    if not blocks:
        return of_numbers
    odds = np.exp(output[split:].clip(-30, 30))
    totals = np.add.reduceat(odds, np.cumsum([0, *blocks[:-1]]))
    return np.vstack([of_numbers, odds / np.repeat(totals, blocks, axis=0) - batch[split:]])


def _encoder_layers(vectors: Vectors, rng: np.random.Generator) -> list[Layer]:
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


def _decoder_layers(vectors: Vectors, rng: np.random.Generator) -> list[Layer]:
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


def _dense(inputs: int, outputs: int, rng: np.random.Generator) -> list[Layer]:
    return [
        Layer("Gemm", _init((inputs, _HIDDEN), _HIDDEN, inputs, rng)),
        Layer("Relu"),
        Layer("Gemm", _init((_HIDDEN, outputs), outputs, _HIDDEN, rng)),
    ]


def _init(
    shape: tuple[int, ...], biases: int, fan_in: int, rng: np.random.Generator
) -> tuple[Floats, ...]:
    """Draw initial weights and biases."""
    arrays = (rng.uniform(-1, 1, size) / fan_in**0.5 for size in (shape, (biases,)))
    return tuple(array.astype(np.float32) for array in arrays)
