"""Measures ranking, errors and calibration, and counts the confusion matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results import Measure
from xdl_monitor.results.validation import CalibrationBand, Confusion, Performance
from xdl_monitor.stats.metrics import auc, kolmogorov_smirnov
from xdl_monitor.stats.proportions import IntervalEstimate
from xdl_monitor.summaries.estimates import Rows, as_measure, commonest_classes, is_finite

MIN_ROWS = 30
"""The fewest independent rows to give results for. They are kept for good, so must hide a row."""
_MIN_CASES = 5

_Named = Iterator[tuple[str, IntervalEstimate]]


def rows_with_outcomes(cohort: Cohort, alpha: float) -> Rows:
    """Return the labelled rows. An outcome of a class that the model lacks is one of its errors."""
    has_classes = bool(cohort.space.model.output_spec.classes)
    return Rows(cohort, ~np.isnan(cohort.labels if has_classes else cohort.outcomes), alpha)


def performance(rows: Rows, *, in_full: bool = False) -> Performance | None:
    """Return the results on rows with outcomes, if enough. `in_full` adds the two tables."""
    if rows.independent < MIN_ROWS:
        return None
    cohort, classes = rows.cohort, rows.cohort.space.model.output_spec.classes
    predictions = Predictions(replace(cohort, labels=np.where(rows.chosen, cohort.labels, np.nan)))
    scored = rows.where(predictions.is_known)
    with np.errstate(over="ignore", invalid="ignore"):
        named = [*_of_scores(scored, predictions), *_of_decisions(rows)] if classes else []
        measures = [as_measure(*pair) for pair in named or _of_values(rows) if is_finite(pair[1])]
        bands = tuple(_calibration(scored, predictions)) if in_full else ()
    if len(classes) == 2 or (classes and in_full):
        measures += _by_class(rows)
    return Performance(
        rows=len(rows),
        is_weighted=bool((cohort.weights != 1).any()),
        measures=tuple(measures),
        calibration=bands,
        confusion=_confusion(rows) if classes and in_full else None,
    )


def _of_scores(rows: Rows, predictions: Predictions) -> _Named:
    if predictions.has_only_labels or len(rows) < MIN_ROWS:
        return
    weights, observed, events = predictions.weights, predictions.observed, predictions.events
    if len(predictions.classes) > 2:
        if predictions.auc:
            yield "auc", rows.bounded(predictions.auc, events)
    elif observed.sum(axis=0).min() >= _MIN_CASES:
        ranked = predictions.scores[:, 1], weights * observed[:, 1], weights * observed[:, 0]
        area = rows.bounded(auc(*ranked), events)
        low, high = area.interval
        yield "auc", area
        yield "gini", IntervalEstimate(2 * area.value - 1, (2 * low - 1, 2 * high - 1))
        yield "ks", rows.bounded(kolmogorov_smirnov(*ranked), events)
    if not predictions.gives_only_decisions:
        yield "brier_score", rows.normal(predictions.loss, 0, 1)


def _of_decisions(rows: Rows) -> _Named:
    cohort = rows.cohort
    yield "accuracy", rows.share(cohort.space.answers == cohort.labels)
    for commonest in commonest_classes(cohort.labels, cohort.weights * rows.chosen)[:1]:
        yield "constant_accuracy", rows.share(cohort.labels == commonest)


def _by_class(rows: Rows) -> Iterator[Measure]:
    cohort, classes = rows.cohort, rows.cohort.space.model.output_spec.classes
    for label in _classes_named(rows):
        is_outcome, is_answer = cohort.labels == label, cohort.space.answers == label
        shares = {
            "outcome_share": (rows, is_outcome),
            "recall": (rows.where(is_outcome), is_answer),
            "precision": (rows.where(is_answer), is_outcome),
        }
        for name, (among, values) in shares.items():
            if among.independent >= _MIN_CASES:
                yield as_measure(name, among.share(values), of_class=classes[label])


def _of_values(rows: Rows) -> _Named:
    outcomes, answers = rows.cohort.outcomes, rows.cohort.space.answers
    errors = answers - outcomes
    squared = rows.metric(np.square(errors))
    spread = rows.metric(np.square(outcomes - rows.metric(outcomes).value))
    if np.ptp(outcomes[rows.chosen]) and spread.value:
        yield "r_squared", rows.normal(squared.over(spread).complement(), most=1)
    yield "mean_absolute_error", rows.mean(np.abs(errors), least=0)
    mean_square = rows.normal(squared, least=0)
    root, low, high = np.sqrt([mean_square.value, *mean_square.interval]).tolist()
    yield "root_mean_squared_error", IntervalEstimate(root, (low, high))
    yield "mean_error", rows.mean(errors)
    yield "mean_outcome", rows.mean(outcomes)


def _calibration(rows: Rows, predictions: Predictions) -> Iterator[CalibrationBand]:
    if len(rows) < MIN_ROWS or predictions.gives_only_decisions:
        return
    predicted, observed = (_spread(pair, rows.chosen) for pair in predictions.calibration_pairs)
    bands = _spread(predictions.bands.astype(float), rows.chosen)
    for number in range(predictions.bands.max() + 1):
        band = rows.where(bands == number)
        outcome = band.share(observed) if predictions.classes else band.mean(observed)
        if is_finite(outcome) and is_finite(prediction := band.mean(predicted)):
            yield CalibrationBand(
                rows=len(band),
                predicted=prediction.value,
                observed=outcome.value,
                interval=outcome.interval,
            )


def _confusion(rows: Rows) -> Confusion:
    cohort, named = rows.cohort, _classes_named(rows)
    outcomes, answers = (
        np.select([labels == k for k in named], list(range(len(named))), len(named))
        for labels in (cohort.labels[rows.chosen], cohort.space.answers[rows.chosen])
    )
    size = max(len(named), outcomes.max() + 1, answers.max() + 1)
    counts = np.bincount(size * outcomes + answers, cohort.weights[rows.chosen], size**2)
    classes = cohort.space.model.output_spec.classes
    return Confusion(
        classes=tuple(classes[k] for k in named), counts=counts.reshape(size, size).tolist()
    )


def _classes_named(rows: Rows) -> list[int]:
    """Return both of two classes. Of more, return the commonest outcomes and answers."""
    cohort, classes = rows.cohort, rows.cohort.space.model.output_spec.classes
    if len(classes) <= 2:
        return list(range(len(classes)))
    both = np.concatenate([cohort.labels, cohort.space.answers])
    return sorted(commonest_classes(both, np.tile(cohort.weights * rows.chosen, 2)))


def _spread(values: Floats, chosen: Mask) -> Floats:
    """Give the chosen rows their values, and all others NaN."""
    of_all_rows = np.full(len(chosen), np.nan)
    of_all_rows[chosen] = values
    return of_all_rows
