"""Holds the rule book against outcomes: how often is what each rule predicts right?"""

from dataclasses import replace

import numpy as np

from xdl_monitor.checks.cohort import Labelled
from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.data.conditions import can_apply, rows_meeting
from xdl_monitor.explainers.anchors import Anchors
from xdl_monitor.results import Anchor
from xdl_monitor.stats.intervals import exact_interval
from xdl_monitor.stats.metrics import weighted_mean

# The rule book is stored for good, and the share of a few rows would give away their outcomes.
_MIN_ROWS = 5


def with_accuracy(anchors: Anchors, labelled: Labelled | None, alpha: float) -> Anchors:
    """Add its accuracy to each anchor of the rule book whose conditions compare columns."""
    if labelled is None:
        return anchors
    known, in_book = KnownOutcomes(labelled.tested), set(anchors.rule_book.rows)
    measured = (_measured(a, known, alpha) if a.row in in_book else a for a in anchors.anchors)
    return replace(anchors, anchors=tuple(measured))


def _measured(anchor: Anchor, known: KnownOutcomes, alpha: float) -> Anchor:
    columns = known.cohort.space.inputs
    if not can_apply(anchor.conditions, columns):
        return anchor
    rows = rows_meeting(anchor.conditions, columns)[known.is_known]
    update: dict[str, object] = {"labelled_rows": int(rows.sum())}
    if (clusters := len(np.unique(known.cohort.clusters[known.is_known][rows]))) >= _MIN_ROWS:
        if anchor.band:
            is_right = (known.outcomes >= anchor.band[0]) & (known.outcomes <= anchor.band[1])
        else:
            is_class = np.array([name == anchor.prediction for name in known.classes])
            is_right = is_class[known.outcomes.astype(int)]
        share = weighted_mean(is_right, known.weights * rows)
        value = float(np.clip(round(share.value, 12), 0, 1))
        interval = exact_interval(value, known.error(share.influence), clusters, alpha)
        update |= {"accuracy": value, "accuracy_interval": interval}
    return anchor.model_copy(update=update)
