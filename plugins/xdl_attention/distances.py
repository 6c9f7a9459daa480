"""Distances between distributions along the last axis, of NumPy arrays or of tensors."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

_TINY = 1e-12


def tvd(one: Any, other: Any) -> Any:
    """Total variation distance: the share of probability that moves, from 0 to 1."""
    return abs(one - other).sum(-1) / 2


def kl(one: "Tensor", other: "Tensor") -> "Tensor":
    return (one * ((one + _TINY).log() - (other + _TINY).log())).sum(-1)


def jsd(one: "Tensor", other: "Tensor") -> "Tensor":
    """Jensen–Shannon divergence, from 0 to ln 2 = 0.69 for weights that share no token."""
    middle = (one + other) / 2
    return (kl(one, middle) + kl(other, middle)) / 2
