"""Tests whether having a known outcome depends on the model's answer (selective labels).

If only approved loans can be repaid, the labelled rows are not a fair sample of the traffic.
Accuracy and error rates on them then say little about the model's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from xdl_monitor.data.sample import Mask
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results.wording import percent

_MIN_COVERAGE_RATIO = 0.8
_ALPHA = 0.001
_SCORE_BANDS = 10


@dataclass(frozen=True)
class CoverageGap:
    """A stratum of rows that is labelled more often, or less often, than the rest."""

    stratum: str
    coverage: float
    coverage_elsewhere: float

    def __str__(self) -> str:
        return (
            f"Outcomes are known for {percent(self.coverage)} of the rows {self.stratum}, and for "
            f"{percent(self.coverage_elsewhere)} of the others."
        )


def find_coverage_gap(space: Space, is_labelled: Mask, is_counted: Mask) -> CoverageGap | None:
    """Return the most significant gap between decisions or, failing that, between score bands.

    Scores matter too, as production may use another cut-off than the audit. `is_counted` selects
    the rows to test, which must be independent.
    """
    spec = space.model.output_spec
    by_decision = {
        f"for which the model predicts {spec.class_label(name)}": space.answers == index
        for index, name in enumerate(spec.classes)
    }
    scores = space.scores.max(axis=1) if space.scores.shape[1] > 2 else space.scores[:, -1]
    by_score = {}
    for band in range(1, _SCORE_BANDS):
        rows = scores <= np.quantile(scores, band / _SCORE_BANDS)
        by_score[f"among the {percent(rows.mean())} with the lowest scores"] = rows
    alpha = _ALPHA / (len(by_decision) + len(by_score))
    for strata in (by_decision, by_score):
        tests = [
            _test_gap(name, rows[is_counted], is_labelled[is_counted])
            for name, rows in strata.items()
        ]
        if p_values := {gap: p_value for gap, p_value in filter(None, tests) if p_value < alpha}:
            return min(p_values, key=lambda gap: (p_values[gap], gap.coverage))
    return None


def _test_gap(stratum: str, rows: Mask, is_labelled: Mask) -> tuple[CoverageGap, float] | None:
    """Return the gap and its p-value by Fisher's exact test, unless it is too small to matter."""
    if rows.all() or not rows.any():
        return None
    inside, outside = float(is_labelled[rows].mean()), float(is_labelled[~rows].mean())
    if min(inside, outside) >= _MIN_COVERAGE_RATIO * max(inside, outside):
        return None
    sparser = rows if inside < outside else ~rows
    tail = hypergeom.cdf(is_labelled[sparser].sum(), len(rows), is_labelled.sum(), sparser.sum())
    return CoverageGap(stratum, inside, outside), 2 * float(tail)
