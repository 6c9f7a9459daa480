"""What a check measured in one window, kept so that later audits can compare with it."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """A measured `value`, and its standard `error`."""

    value: float
    error: float = 0.0


Statistics = dict[str, Estimate]
"""One subject's estimates, by the name of the statistic."""

Profile = dict[str, Statistics]
"""A window's statistics, by subject. It is never erased, so it must hold no rare value."""
