"""Ways to turn a score for each token into weights. Gates choose tokens, and need not sum to 1."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import entmax
from torch import Tensor
from torch.nn.functional import softplus

Kind = Literal["softmax", "entmax", "sparsemax", "uniform", "bernoulli", "hardkuma"]

_NEVER = -1e4
_STRETCH = 0.1


class Weights(NamedTuple):
    """`chances` are those of each gate being open, and None for attention."""

    weights: Tensor
    chances: Tensor | None = None


def weigh(kind: Kind, scores: Tensor, mask: Tensor, draws: Tensor) -> Weights:
    """`scores` has two for each token. `draws` are uniform in training, and 0.5 afterwards."""
    if kind in GATES:
        weights, chances = GATES[kind](scores, draws)
        return Weights(weights * mask, chances * mask)
    return Weights(DISTRIBUTIONS[kind](scores[..., 0].masked_fill(~mask, _NEVER), mask) * mask)


def _bernoulli(scores: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Lei and others (2016), with the gradient passed straight through the draw."""
    chances = scores[..., 0].sigmoid()
    return (chances > draws) + (chances - chances.detach()), chances


def _hard_kuma(scores: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Bastings and others (2019): a Kumaraswamy draw, stretched past 0 and 1 and cut back."""
    a, b = (0.05 + softplus(scores)).unbind(-1)
    drawn = (1 - draws ** (1 / b)).clamp(min=1e-6) ** (1 / a)
    shut_below = _STRETCH / (1 + 2 * _STRETCH)
    return ((1 + 2 * _STRETCH) * drawn - _STRETCH).clamp(0, 1), (1 - shut_below**a) ** b


DISTRIBUTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "softmax": lambda scores, mask: scores.softmax(-1),
    "entmax": lambda scores, mask: entmax.entmax15(scores, 1),
    "sparsemax": lambda scores, mask: entmax.sparsemax(scores, 1),
    "uniform": lambda scores, mask: (scores * ~mask).softmax(-1),
}
GATES = {"bernoulli": _bernoulli, "hardkuma": _hard_kuma}
