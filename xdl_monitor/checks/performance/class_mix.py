"""Tells whether a rise in loss is only another mix of classes, some of which were always harder.

A class gives rise to its texts or images, so the loss within it stays as its share changes. That is
not so of a table, whose outcomes follow from its columns.
"""

import math

import numpy as np

from xdl_monitor.checks.performance.comparison import LossComparison
from xdl_monitor.checks.performance.gauges import RANKING, SUBJECT
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.results import Statistics
from xdl_monitor.stats.metrics import weighted_mean

_LOSS_OF_CLASS = "loss_of_class_"
# A class's loss is stored for good, so it must not give away a few rows.
_MIN_ROWS = 10
_MIN_RISE_FROM_MIX = 0.05
_STANDARD_ERRORS = 2.5


def class_losses(rows: Predictions) -> Statistics:
    """Return the loss among the texts or images of each class that has enough."""
    if not rows.cohort.has_traits or not rows.classes:
        return {}
    losses = rows.losses(rows.residuals)
    return {
        _LOSS_OF_CLASS + name: rows.estimate(weighted_mean(losses, rows.weights * is_of_class))
        for name, is_of_class in zip(rows.classes, rows.observed.T, strict=True)
        if is_of_class.sum() >= _MIN_ROWS
    }


def is_another_mix(rows: Predictions, comparison: LossComparison, limit: float) -> bool:
    """Return whether today's mix raises the baseline's loss, and leaves no clear rise over."""
    ignores_mix = comparison.decisive.gauge == RANKING and len(rows.classes) == 2
    if not rows.cohort.has_traits or not rows.classes or ignores_mix:
        return False
    yardstick = comparison.baseline.yardstick
    if not (overall := yardstick(SUBJECT, "error_rate" if rows.has_only_labels else "brier_score")):
        return False
    levels = [(yardstick(SUBJECT, _LOSS_OF_CLASS + name) or overall).level for name in rows.classes]
    shares = np.average(rows.observed, axis=0, weights=rows.weights)
    losses, errors = np.array(levels).T
    expected = float(shares @ losses)
    if expected <= (1 + _MIN_RISE_FROM_MIX) * overall.level.value:
        return False
    today = rows.estimate(rows.loss)
    error = math.hypot(today.error, float(np.linalg.norm(shares * errors)))
    return today.value - expected < max(limit * expected, _STANDARD_ERRORS * error)
