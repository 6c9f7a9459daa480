"""Measures how often the model is right, on the rows whose outcomes are known."""

import numpy as np

from xdl_monitor.checks.cohort import Labelled
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import percent
from xdl_monitor.summaries.estimates import as_measure, commonest_classes
from xdl_monitor.summaries.performance import rows_with_outcomes

_MIN_ROWS = 30
_MIN_COVERAGE = 0.95


def accuracy(labelled: Labelled | None, alpha: float) -> tuple[Measure, ...]:
    """Return the model's accuracy, that of a constant answer, and each class's recall, in order.

    A regression gets the two mean absolute errors instead. Rows are weighted so that they represent
    the window. The result is empty if there are no outcomes, or they are not a fair sample.
    """
    if labelled is None or labelled.is_selective:
        return ()
    cohort, rows = labelled.tested, rows_with_outcomes(labelled.tested, alpha)
    answers, classes = cohort.space.answers, cohort.space.model.output_spec.classes
    if not classes:
        outcomes = cohort.outcomes
        return (
            as_measure("mean_absolute_error", rows.mean(np.abs(answers - outcomes), 0)),
            as_measure("constant_error", rows.mean(np.abs(np.nanmedian(outcomes) - outcomes), 0)),
        )
    commonest = commonest_classes(cohort.labels, cohort.weights)
    return (
        as_measure("accuracy", rows.share(answers == cohort.labels)),
        as_measure("constant_accuracy", rows.share(cohort.labels == commonest[0])),
        *(
            as_measure("recall", rows.where(cohort.labels == k).share(answers == k), classes[k])
            for k in sorted(commonest)
        ),
    )


def selective_label_warnings(labelled: Labelled | None) -> list[str]:
    """Explain why selective labels give no accuracy. Add a fully labelled decision's precision."""
    if labelled is None or labelled.coverage_gap is None:
        return []
    warning = f"{labelled.coverage_gap} Accuracy on those would mislead, so none is given."
    rows = labelled.matured
    spec = rows.space.model.output_spec
    classes = [spec.class_label(name) for name in spec.classes]
    if filled := labelled.filled:
        warning = (
            f"Every row scored from {filled.low:.2f} to {filled.high:.2f} has the outcome "
            f"{classes[filled.outcome]}, unlike the rows next to them. "
            f"Those outcomes seem to be filled in and not observed, and were left out. {warning}"
        )
    for label, name in enumerate(classes):
        labels = rows.labels[rows.space.answers == label]
        if len(labels) >= _MIN_ROWS and np.mean(~np.isnan(labels)) >= _MIN_COVERAGE:
            right = np.mean(labels[~np.isnan(labels)] == label)
            return [f"{warning} Where the model predicts {name}, {percent(right)} were right."]
    return [warning]
