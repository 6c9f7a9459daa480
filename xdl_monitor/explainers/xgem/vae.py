"""Variational autoencoders, whose latent spaces stand for the traffic's manifold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.explainers.xgem.networks import Network
from xdl_monitor.explainers.xgem.population import Population
from xdl_monitor.explainers.xgem.training import train_vae
from xdl_monitor.perturbation.space import Space
from xdl_monitor.perturbation.vectors import Vectors, vectors_of
from xdl_monitor.results import Record

# How much worse than at training the VAEs may fit before they are trained again.
_MORE_ERROR, _SMALL_ERROR = 1.3, 0.01
_MORE_REACH = 1.2
_MORE_UNKNOWN = 0.05


@dataclass(frozen=True)
class Vae:
    """A trained VAE, which is a `Generator`."""

    vectors: Vectors
    encoder: Network
    decoder: Network

    def encode(self, inputs: Inputs) -> Floats:
        """Return the mean of each row's latent distribution."""
        return self.encoder(self.vectors.encode(inputs))

    def decode(self, latents: Floats) -> Inputs:
        return self.vectors.decode(self.decoder(latents))


class _Misfit(Record):
    """Three signs, on held-out rows, that VAEs do not suit the traffic.

    `error` is the share of the rows' variance lost in reconstruction. `reach` is the mean squared
    length of their latents, which is larger for unusual rows. `unknown` is the largest share of a
    column's values that the layout has no place for.
    """

    error: float
    reach: float
    unknown: float

    def is_about_as_good_as(self, before: Self) -> bool:
        return (
            self.error <= _MORE_ERROR * before.error + _SMALL_ERROR
            and self.reach <= _MORE_REACH * before.reach
            and self.unknown <= before.unknown + _MORE_UNKNOWN
        )


class SavedVaes(Record):
    """Several trained VAEs, as they are stored between audits.

    Their differences show how much a result owes to any one fit. Each is an encoder and a decoder,
    and the nth was trained without the nth fold.
    """

    layout: Any
    networks: tuple[tuple[str, str], ...]
    misfit: _Misfit

    @classmethod
    def fit(cls, population: Population, count: int, rng: np.random.Generator) -> Self:
        """Train `count` VAEs on rows that are balanced over label and group.

        Otherwise a VAE would learn that group and label go together, and the model would be blamed.
        """
        vectors, vaes = vectors_of(population.space), []
        for index in range(count):
            rows = (population.groups >= 0) & ~population.fold(index, count)
            encoded = vectors.encode(population.inputs(rows))
            vaes.append(
                Vae(vectors, *train_vae(vectors, encoded, population.sampling_weights(rows), rng))
            )
        networks = tuple((vae.encoder.text, vae.decoder.text) for vae in vaes)
        return cls(layout=vectors.layout, networks=networks, misfit=_misfit(vaes, population))

    def load(self, space: Space) -> list[Vae]:
        """Return the VAEs, ready for inputs from this space."""
        vectors = vectors_of(space, self.layout)
        return [Vae(vectors, *map(Network, pair)) for pair in self.networks]

    def still_fits(self, population: Population) -> bool:
        """Return whether the VAEs suit this population about as well as when trained."""
        return _misfit(self.load(population.space), population).is_about_as_good_as(self.misfit)


def _misfit(vaes: list[Vae], population: Population) -> _Misfit:
    vectors = vaes[0].vectors
    errors, reaches = [], []
    for index, vae in enumerate(vaes):
        if (rows := population.fold(index, len(vaes))).any():
            inputs = population.inputs(rows)
            latents = vae.encode(inputs)
            errors.append(1 - reconstruction_r2(vectors, inputs, vae.decode(latents)))
            reaches.append(np.square(latents).sum(axis=1).mean())
    return _Misfit(error=np.mean(errors), reach=np.mean(reaches), unknown=vectors.unknown_share)


def reconstruction_r2(vectors: Vectors, rows: Inputs, reconstructed: Inputs) -> float:
    """Return the R² of reconstructed rows: 1 if they are exact, and 0 if they are the mean."""
    real = vectors.encode(rows)
    variance = float(real.var(axis=0).sum())
    error = float(np.square(vectors.encode(reconstructed) - real).sum(axis=1).mean())
    return 1 - error / variance if variance else 1.0
