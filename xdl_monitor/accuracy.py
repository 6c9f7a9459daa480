"""How often the model is right, where outcomes are known."""

import numpy as np

from xdl_monitor.checks.context import Cohort
from xdl_monitor.checks.intervals import by_cluster, exact_interval, normal_interval
from xdl_monitor.results import Floats, Mask, Measure

_MOST_CLASSES = 20


def accuracy(cohort: Cohort, alpha: float) -> tuple[Measure, ...]:
    """The first is `accuracy` or `mean_absolute_error`, and the second that of a constant answer.

    Then comes each class's `recall`. Rows count by their weights, so all stand for the window.
    """
    outcomes, answers = cohort.outcomes, cohort.space.answers
    known, classes = ~np.isnan(outcomes), cohort.space.model.reading.classes

    def mean(name: str, subject: str, values: Floats | Mask, rows: Mask = known) -> Measure:
        weights, clusters = cohort.weights[rows] / cohort.weights[rows].sum(), cohort.clusters[rows]
        value = min(float(weights @ values[rows]), 1 if classes else np.inf)
        error = float(np.linalg.norm(by_cluster(weights * (values[rows] - value), clusters)))
        if classes:
            low, high = exact_interval(value, error, len(np.unique(clusters)), alpha)
        else:
            low, high = normal_interval(value, error, alpha)
        return Measure(name=name, subject=subject, value=value, interval=(max(0, low), high))

    if not classes:
        return (
            mean("mean_absolute_error", "model", np.abs(answers - outcomes)),
            mean("constant_error", "model", np.abs(np.nanmedian(outcomes) - outcomes)),
        )
    sizes = np.bincount(outcomes[known].astype(int), cohort.weights[known])
    commonest = [at for at in np.argsort(-sizes, kind="stable")[:_MOST_CLASSES] if sizes[at]]
    return (
        mean("accuracy", "model", answers == outcomes),
        mean("constant_accuracy", "model", outcomes == commonest[0]),
        *(mean("recall", classes[at], answers == at, outcomes == at) for at in sorted(commonest)),
    )
