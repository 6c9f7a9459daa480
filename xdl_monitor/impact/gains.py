"""Sets the scores of a retrained model, and of each stopgap, against the outcomes."""

import math
from typing import Any

import numpy as np

from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.impact.retraining import Retrained
from xdl_monitor.impact.trial import Trial
from xdl_monitor.results import Stopgap
from xdl_monitor.stats.intervals import normal_interval
from xdl_monitor.stats.metrics import Metric, weighted_mean

# How far real retraining strays from the prediction even where nothing takes over.
_LOSS_DOUBT, _AUC_DOUBT = 0.01, 0.003


def of_retraining(rows: Predictions, retrained: Retrained, alpha: float) -> dict[str, Any]:
    """Return the fields of `Impact` that say what retraining would change."""
    after, today = rows.rescored(retrained.scores), rows.loss
    ratio = Metric(after.loss.value + retrained.noise, after.loss.influence).over(today)
    error = math.hypot(rows.error(ratio.influence), retrained.doubt / today.value, _LOSS_DOUBT)
    fields: dict[str, Any] = {
        "loss_change": ratio.value - 1,
        "loss_change_interval": _change_interval(ratio.value, error, alpha),
    }
    if rows.auc and after.auc and not rows.has_only_labels:
        change = after.auc - rows.auc
        error = math.hypot(rows.error(change.influence), _AUC_DOUBT)
        fields["auc_change"] = change.value
        fields["auc_change_interval"] = normal_interval(change.value, error, alpha)
    return fields


def best_stopgap(trial: Trial, alpha: float) -> Stopgap | None:
    """Choose a stand-in on half of the rows, and measure it on the other half."""
    rows = trial.rows
    losses = {
        stand_in.label: rows.losses(rows.rescored(scores).residuals)
        for stand_in, scores in zip(trial.removal.stand_ins, trial.scores, strict=True)
        if stand_in.label is not None
    }
    # A cluster stays in one half, so that its rows do not vouch for each other.
    chooses = np.unique(rows.cohort.clusters[rows.is_known], return_inverse=True)[1] % 2 == 0

    def mean(values: Floats, half: Mask) -> Metric:
        return weighted_mean(values, rows.weights * half)

    today = mean(rows.losses(rows.residuals), ~chooses)
    if not losses or not today.value:
        return None
    value = min(losses, key=lambda label: mean(losses[label], chooses).value)
    return stopgap_of(value, rows, mean(losses[value], ~chooses).over(today), alpha)


def stopgap_of(value: str, rows: Predictions, ratio: Metric, alpha: float) -> Stopgap:
    """Describe a stopgap, given the `ratio` of the loss with it to today's."""
    interval = _change_interval(ratio.value, rows.error(ratio.influence), alpha)
    return Stopgap(value=value, loss_change=ratio.value - 1, loss_change_interval=interval)


def _change_interval(ratio: float, error: float, alpha: float) -> tuple[float, float]:
    low, high = normal_interval(ratio - 1, error, alpha)
    return max(-1.0, low), high
