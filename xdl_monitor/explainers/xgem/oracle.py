"""The proxy oracle: a classifier that reads a two-valued attribute from the model's inputs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from xdl_monitor.explainers.xgem.networks import Network, TrainableNetwork, balancing_weights, train
from xdl_monitor.results import Inputs, Ints, Mask
from xdl_monitor.spaces.space import Vectors

_HELD_OUT = 0.25


@dataclass(frozen=True)
class Oracle:
    """With the paper's two conditions, measured on rows that it was not fitted to.

    `accuracy` is the mean of its accuracies on the two groups: 0.5 is guessing. `odds_gap` is the
    most that either group's error rate differs between the target's labels: 0 is equalised odds.
    """

    vectors: Vectors
    network: Network
    accuracy: float
    odds_gap: float | None

    def read(self, inputs: Inputs) -> Ints:
        return (self.network(self.vectors.encode(inputs))[:, 0] > 0).astype(int)


def fit_oracle(
    vectors: Vectors, inputs: Inputs, groups: Ints, labels: Ints, rng: np.random.Generator
) -> Oracle:
    """Fit on rows balanced over label and group, so that it cannot read the label instead."""
    encoded = vectors.encode(inputs)
    held_out = np.zeros(len(groups), bool)
    for group in (0, 1):
        rows = rng.permutation(np.flatnonzero(groups == group))
        held_out[rows[: round(_HELD_OUT * len(rows))]] = True
    data = torch.from_numpy(encoded[~held_out])
    targets = torch.from_numpy(groups[~held_out].astype(np.float32))
    trainable = TrainableNetwork(data.shape[1], 32, 1, rng, vectors.grid)

    def loss(rows: Tensor, progress: float) -> Tensor:
        return binary_cross_entropy_with_logits(trainable(data[rows])[:, 0], targets[rows])

    chances = balancing_weights((2 * labels + groups)[~held_out])
    train([trainable], loss, chances, rng, steps=400, learning_rate=0.005, weight_decay=0.003)
    network = trainable.frozen()
    groups, labels = groups[held_out], labels[held_out]
    is_right = (network(encoded[held_out])[:, 0] > 0) == groups
    accuracy = float(np.mean([is_right[groups == group].mean() for group in (0, 1)]))
    return Oracle(vectors, network, accuracy, _odds_gap(is_right, groups, labels))


def _odds_gap(is_right: Mask, groups: Ints, labels: Ints) -> float | None:
    cells = [[is_right[(groups == g) & (labels == label)] for label in (0, 1)] for g in (0, 1)]
    gaps = [abs(one.mean() - other.mean()) for one, other in cells if len(one) and len(other)]
    return float(max(gaps)) if gaps else None
