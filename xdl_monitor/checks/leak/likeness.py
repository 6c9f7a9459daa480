"""Grades a column that looks like a copy of the outcome.

Its **likeness** is the share of a blind guess's error that is removed by taking it for the outcome.
"""

from collections.abc import Sequence

from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.stats.intervals import at_most

MAX_LIKENESS = 0.75
EXACT_LIKENESS = 0.98
_CRITICAL_LIKENESS = 0.85


def copy_clue(
    cases: Cases,
    features: Sequence[int],
    likeness: float,
    interval: tuple[float, float],
    claim: str,
    *,
    may_be_rule: bool = False,
) -> Clue:
    """Return a critical clue if the copy is close, and if a sound rule would not look the same."""
    measure = at_most(MAX_LIKENESS, "likeness", cases.name(features[0]), likeness, interval)
    is_certain = likeness >= _CRITICAL_LIKENESS and not may_be_rule
    return Clue(measure, tuple(features), claim, "critical" if is_certain else "warning")
