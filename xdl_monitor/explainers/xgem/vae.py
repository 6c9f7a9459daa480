"""The variational autoencoder whose latent space stands for the traffic's manifold."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from xdl_monitor.explainers.xgem.networks import Network, TrainableNetwork, train
from xdl_monitor.results import Floats, Inputs
from xdl_monitor.spaces.space import Vectors

_HIDDEN = 128
_LATENT = 16
_STEPS = 3000
_PICTURE_STEPS = 500
_NOISE = 0.3
_PIXELS_THAT_COUNT = 40
# Much lower, and a column's categories lie so far apart that no search crosses between them. At 1,
# a category that is unrelated to the other columns is no longer worth encoding.
_KL_WEIGHT = 0.75
_WARM_UP = 0.2


@dataclass(frozen=True)
class Vae:
    vectors: Vectors
    encoder: Network
    decoder: Network

    def encode(self, inputs: Inputs) -> Floats:
        """The mean of each row's latent distribution."""
        return self.encoder(self.vectors.encode(inputs))[:, :_LATENT]

    def decode(self, latents: Floats) -> Inputs:
        return self.vectors.decode(self.decoder(latents))


def fit_vae(vectors: Vectors, inputs: Inputs, chances: Floats, rng: np.random.Generator) -> Vae:
    """Fit to the rows, each drawn with its chance."""
    data = torch.from_numpy(vectors.encode(inputs))
    encoder = TrainableNetwork(data.shape[1], _HIDDEN, 2 * _LATENT, rng, vectors.grid)
    decoder = TrainableNetwork(_LATENT, _HIDDEN, data.shape[1], rng, vectors.grid, draws=True)
    noise = torch.Generator().manual_seed(int(rng.integers(2**62)))
    # Each pixel counts for less than a column does. A sharper VAE puts colours too far apart.
    variance = _NOISE**2 * (1 if vectors.grid is None else vectors.continuous / _PIXELS_THAT_COUNT)
    split = vectors.continuous
    block_of = np.repeat(np.eye(len(vectors.blocks), dtype=np.float32), vectors.blocks, axis=0)
    membership = torch.from_numpy(block_of)

    def loss(rows: Tensor, progress: float) -> Tensor:
        batch = data[rows]
        mean, log_variance = encoder(batch).chunk(2, dim=1)
        deviation = (log_variance.clamp(-12, 6) / 2).exp()
        output = decoder(mean + deviation * torch.randn(mean.shape, generator=noise))
        squared_error = (output[:, :split] - batch[:, :split]).square().sum() / (2 * variance)
        # Every block's softmax at once: `membership` sums the odds within each block.
        logits = output[:, split:].clamp(-30, 30)
        cross_entropy = (logits.exp() @ membership).log().sum() - (logits * batch[:, split:]).sum()
        divergence = (mean.square() + deviation.square() - log_variance - 1).sum() / 2
        weight = _KL_WEIGHT * min(1.0, progress / _WARM_UP)
        return (squared_error + cross_entropy + weight * divergence) / len(rows)

    steps = _STEPS if vectors.grid is None else _PICTURE_STEPS
    train([encoder, decoder], loss, chances, rng, steps=steps, learning_rate=0.003)
    return Vae(vectors, encoder.frozen(), decoder.frozen())
