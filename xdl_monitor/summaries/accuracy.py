"""Measures how often the model is right, on the rows whose outcomes are known."""

import numpy as np

from xdl_monitor.checks.cohort import Labelled
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import percent
from xdl_monitor.stats.intervals import by_cluster, exact_interval, normal_interval
from xdl_monitor.stats.metrics import weighted_mean

_MAX_CLASSES = 20
_MIN_ROWS = 30
_MIN_COVERAGE = 0.95


def accuracy(labelled: Labelled | None, alpha: float) -> tuple[Measure, ...]:
    """Return the model's accuracy, that of a constant answer, and each class's recall, in order.

    A regression gets the two mean absolute errors instead. Rows are weighted so that they represent
    the window. The result is empty if there are no outcomes, or they are not a fair sample.
    """
    if labelled is None or labelled.is_selective:
        return ()
    cohort = labelled.tested
    answers, classes = cohort.space.answers, cohort.space.model.output_spec.classes
    # An outcome of a class that the model does not have is one that it gets wrong.
    outcomes = cohort.labels if classes else cohort.outcomes
    known = ~np.isnan(outcomes)

    def measure(name: str, subject: str, values: Floats | Mask, rows: Mask = known) -> Measure:
        mean, clusters = weighted_mean(values[rows], cohort.weights[rows]), cohort.clusters[rows]
        value = min(mean.value, 1 if classes else np.inf)
        error = float(np.linalg.norm(by_cluster(mean.influence, clusters)))
        if classes:
            low, high = exact_interval(value, error, len(np.unique(clusters)), alpha)
        else:
            low, high = normal_interval(value, error, alpha)
        return Measure(name=name, subject=subject, value=value, interval=(max(0, low), high))

    if not classes:
        return (
            measure("mean_absolute_error", "model", np.abs(answers - outcomes)),
            measure("constant_error", "model", np.abs(np.nanmedian(outcomes) - outcomes)),
        )
    is_a_class = np.isfinite(outcomes)
    sizes = np.bincount(outcomes[is_a_class].astype(int), cohort.weights[is_a_class])
    by_size = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES]
    commonest = [label for label in by_size if sizes[label]]
    return (
        measure("accuracy", "model", answers == outcomes),
        measure("constant_accuracy", "model", outcomes == commonest[0]),
        *(
            measure("recall", classes[label], answers == label, outcomes == label)
            for label in sorted(commonest)
        ),
    )


def selective_label_warnings(labelled: Labelled | None) -> list[str]:
    """Explain why selective labels give no accuracy. Add a fully labelled decision's precision."""
    if labelled is None or labelled.coverage_gap is None:
        return []
    warning = f"{labelled.coverage_gap} Accuracy on those would mislead, so none is given."
    rows = labelled.matured
    classes = rows.space.model.output_spec.classes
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
            return [f"{warning} Where the model decided {name}, {percent(right)} were right."]
    return [warning]
