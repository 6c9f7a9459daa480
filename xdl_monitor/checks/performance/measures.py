"""The measures that the report shows, and their definitions."""

import math

from xdl_monitor.checks.performance.comparison import LossComparison
from xdl_monitor.checks.performance.gauges import SUBJECT
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.results import Measure, Statistics
from xdl_monitor.stats.intervals import normal_interval

GLOSSARY = {
    "loss_rise": "How much the prediction error (the Brier score, or the squared error) has risen "
    "since the baseline, as a share. It is flagged only if the model's lead over a constant answer "
    "has shrunk too. Where only the ranking has got worse, this is the rise in 1 - AUC, or in 1 - "
    "balanced accuracy. High is bad.",
    "auc": "The chance that the model ranks a case of a class above another row: 1 is always, and "
    "0.5 is luck. With several classes, it is their mean. Low is bad.",
    "balanced_accuracy": "For a model that gives only labels: the mean of the shares that it gets "
    "right among a class's cases and among the other rows. 0.5 is luck. Low is bad.",
    "error_rate": "For a model that gives only labels: the share of wrong ones. High is bad.",
    "brier_score": "The mean squared gap between the probabilities and the outcomes: 0 is perfect. "
    "For a model without probabilities, it is the share of wrong decisions. High is bad.",
    "brier_skill": "The share of a constant answer's Brier score that the model saves. Low is bad.",
    "r_squared": "The share of a constant answer's squared error that the model saves. Low is bad.",
    "mean_squared_error": "The mean squared gap between the prediction and the outcome. High is "
    "bad.",
    "calibration_error": "The mean gap between what the model predicts and what comes of it, over "
    "ten bands of its predictions. Chance alone keeps it above 0. High is bad.",
    "population_share": "The share of the rise in error that the baseline expects of rows with "
    "today's predictions. The rest is from changed outcomes. It is for information.",
}

_YOUDEN = "informedness"
_RANGES = {
    "balanced_accuracy": (0.0, 1.0),
    "error_rate": (0.0, 1.0),
    "auc": (0.0, 1.0),
    "r_squared": (-math.inf, 1.0),
    "mean_squared_error": (0.0, math.inf),
    "brier_score": (0.0, 1.0),
    "brier_skill": (-math.inf, 1.0),
    "calibration_error": (0.0, math.inf),
}


def metrics(rows: Predictions) -> Statistics:
    """Return the metrics that suit the model, by the names of their measures."""
    skill = rows.loss.over(rows.constant_loss).complement()
    if rows.has_only_labels:
        # Brier skill is unfair to hard labels, so use Youden's J, which is 0 for any constant.
        informedness = rows.auc - rows.auc.complement() if rows.auc else skill
        named = {"balanced_accuracy": rows.auc, "error_rate": rows.loss, _YOUDEN: informedness}
    elif rows.classes:
        named = {"auc": rows.auc, "brier_score": rows.loss, "brier_skill": skill}
    else:
        named = {"r_squared": skill, "mean_squared_error": rows.loss}
    if not rows.gives_only_decisions:
        named["calibration_error"] = rows.calibration_error
    return {name: rows.estimate(metric) for name, metric in named.items() if metric}


def skill_name(statistics: Statistics) -> str:
    """Return the name of the share of a constant's loss that the model saves."""
    return next(name for name in ("r_squared", _YOUDEN, "brier_skill") if name in statistics)


def metric_measures(statistics: Statistics, alpha: float) -> list[Measure]:
    measures = []
    for name, (least, most) in _RANGES.items():
        if estimate := statistics.get(name):
            low, high = normal_interval(*estimate, alpha)
            interval = max(least, low), min(most, high)
            measures.append(
                Measure(name=name, subject=SUBJECT, value=estimate.value, interval=interval)
            )
    return measures


def rise_measure(comparison: LossComparison, limit: float) -> Measure:
    value, low, high = comparison.decisive.absolute
    return Measure(
        name="loss_rise",
        subject=SUBJECT,
        value=value,
        interval=(low, high),
        threshold=limit,
        verdict=comparison.verdict,
    )
