"""Two models' metrics on the same labelled rows, with intervals for their differences."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.errors import InputError
from xdl_monitor.results import MetricGap
from xdl_monitor.stats.intervals import normal_interval, verdict_above, verdict_below
from xdl_monitor.stats.metrics import Metric

LOSS_MARGIN, AUC_MARGIN = 0.1, 0.02
# A nearly perfect model's loss counts as this share of a constant's, or one slip would fail it.
_LEAST_LOSS = 0.05


@dataclass(frozen=True)
class Margins:
    """How much worse a challenger may be: a share of the current loss, and a fall in AUC."""

    loss: float
    auc: float

    def __post_init__(self) -> None:
        if not 0 <= self.loss < math.inf:
            raise InputError("The loss margin must be a share of 0 or more, such as 0.1 for 10%.")
        if not 0 <= self.auc <= 0.5:
            raise InputError("The AUC margin must be from 0 to 0.5, such as 0.02.")


@dataclass(frozen=True)
class Pair:
    """Both models' predictions for the same rows, with the same outcomes and weights."""

    current: Predictions
    other: Predictions
    alpha: float

    def gaps(self, margins: Margins) -> tuple[MetricGap, ...]:
        """Return the metrics that both models have. Those with a `margin` decide the gate."""
        gaps = self._of_classes(margins) if self.current.classes else self._of_values(margins)
        return tuple(filter(None, gaps))

    def _of_classes(self, margins: Margins) -> list[MetricGap | None]:
        sides = self.current, self.other
        decided = [_as_decisions(rows) for rows in sides]
        errors = decided[0].loss, decided[1].loss
        has_scores = not any(rows.has_only_labels for rows in sides)
        ranked = sides if has_scores else decided
        name = "auc" if has_scores else "balanced_accuracy"
        ranking = self._gap(name, ranked[0].auc, ranked[1].auc, margins.auc, is_gain=True)
        if any(rows.gives_only_decisions for rows in sides):
            allowed = margins.loss * self._floored(errors[0])
            return [ranking, self._gap("error_rate", *errors, allowed)]
        allowed = margins.loss * self._floored(self.current.loss)
        return [
            ranking,
            self._gap("brier_score", self.current.loss, self.other.loss, allowed),
            self._calibration(),
            self._gap("error_rate", *errors),
        ]

    def _of_values(self, margins: Margins) -> list[MetricGap | None]:
        sides = self.current, self.other
        constant = self.current.constant_loss
        fits = [r.loss.over(constant).complement() if constant.value else None for r in sides]
        absolute = [rows.mean(np.abs(rows.residuals[:, 0])) for rows in sides]
        loss = self.current.loss.value
        highest = loss + margins.loss * self._floored(self.current.loss)
        allowed = math.sqrt(highest) - math.sqrt(loss)
        return [
            self._gap("r_squared", fits[0], fits[1], is_gain=True),
            self._gap(
                "root_mean_squared_error", _root(sides[0].loss), _root(sides[1].loss), allowed
            ),
            self._calibration(),
            self._gap("mean_absolute_error", absolute[0], absolute[1]),
        ]

    def _floored(self, loss: Metric) -> float:
        return max(loss.value, _LEAST_LOSS * self.current.constant_loss.value)

    def _calibration(self) -> MetricGap | None:
        """Compare calibration errors. Noise inflates each, and the interval allows for that."""
        ours, theirs = self.current.calibration_error, self.other.calibration_error
        gap = self._gap("calibration_error", ours, theirs)
        if gap is None or not (theirs - ours).influence.any():
            return gap
        low, high = gap.interval
        widened = low - _inflation(self.other), high + _inflation(self.current)
        return gap.model_copy(update={"interval": widened})

    def _gap(
        self,
        name: str,
        ours: Metric | None,
        theirs: Metric | None,
        margin: float | None = None,
        *,
        is_gain: bool = False,
    ) -> MetricGap | None:
        if ours is None or theirs is None:
            return None
        change = theirs - ours
        interval = normal_interval(change.value, self.current.error(change.influence), self.alpha)
        verdict = None
        if margin is not None:
            verdict = (
                verdict_below(interval, -margin) if is_gain else verdict_above(interval, margin)
            )
        return MetricGap(
            name=name,
            current=ours.value,
            other=theirs.value,
            difference=change.value,
            interval=interval,
            higher_is_better=is_gain,
            margin=margin,
            verdict=verdict,
        )


def _as_decisions(rows: Predictions) -> Predictions:
    """Return the model's decisions as scores of 0 and 1, whose loss is the error rate."""
    decided = Predictions(rows.cohort)
    decided.scores = rows.as_columns(rows.cohort.space.answers[rows.is_known])
    return decided


def _root(mean: Metric) -> Metric:
    root = math.sqrt(mean.value)
    return Metric(root, mean.influence / (2 * root or 1))


def _inflation(rows: Predictions) -> float:
    """Return about the most that noise in the bands adds to the calibration error."""
    predicted, observed = rows.calibration_pairs
    gaps, shares = observed - predicted, rows.weights / rows.weights.sum()
    inflation = 0.0
    for band, gap in enumerate(rows.by_band(gaps)):
        inside = shares * (rows.bands == band)
        if error := rows.error(inside * (gaps - gap)):
            # The mean of |gap + noise| less |gap|, at a gap one standard error nearer to 0.
            size = max(0.0, abs(gap) * inside.sum() / error - 1)
            inflation += 2 * error * float(norm.pdf(size) - size * norm.sf(size))
    return inflation
