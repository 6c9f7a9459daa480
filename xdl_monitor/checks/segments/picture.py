"""The picture of a segment: predictions and outcomes inside it and outside, then and now."""

import numpy as np

from xdl_monitor.checks.segments.findings import Contradiction
from xdl_monitor.checks.segments.gaps import HIGHER, LOWER, MIN_SEGMENT_ROWS, Residuals
from xdl_monitor.data.conditions import rows_meeting
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results import OutcomeEvidence, OutcomePeriod, OutcomePoint
from xdl_monitor.stats.intervals import exact_interval, normal_interval

_ALPHA = 0.05
_NOTE = "“These rows” are those where {}. Where the model is right, the two marks meet."


def picture_of(found: Contradiction, reference: Residuals | None) -> OutcomeEvidence | None:
    """Return the picture, unless the gap is one that averages of values would hide."""
    rows, segment, shown = found.rows, found.segment, found.class_told
    if not rows.classes and segment.direction not in (HIGHER, LOWER):
        return None

    def period(name: str, rows: Residuals) -> OutcomePeriod:
        inside = rows_meeting(segment.conditions, rows.columns)
        points = (_point(rows, group, *_pairs(rows, shown)) for group in (inside, ~inside))
        return OutcomePeriod(name=name, points=tuple(points))

    window, outcome = rows.cohort.sample.window, rows.cohort.space.model.output_spec.outcome
    if rows.classes:
        outcome = "that the model finds likeliest" if shown is None else rows.class_label(shown)
    then = [period("Then: the reference", reference)] if reference else []
    now = period(f"Now: {window}" if window.until else "Now", rows)
    return OutcomeEvidence(
        title="What the model expects and what really happened, in these rows and the rest",
        note=_NOTE.format(found.premise),
        subject=found.subject,
        values=("These rows", "All other rows"),
        outcome=outcome or "outcome",
        is_share=bool(rows.classes),
        periods=(*(one for one in then if any(one.points)), now),
    )


def _pairs(rows: Residuals, shown: int | None) -> tuple[Floats, Floats]:
    """Return each row's prediction and outcome: its value, a class, or its likeliest class."""
    column = rows.predicted.argmax(axis=1) if shown is None else shown
    cells = np.arange(len(rows.weights)), column
    return rows.predicted[cells], rows.observed[cells]


def _point(rows: Residuals, group: Mask, predicted: Floats, actual: Floats) -> OutcomePoint | None:
    if (clusters := len(np.unique(rows.clusters[group]))) < MIN_SEGMENT_ROWS:
        return None
    shares = rows.weights * group / rows.weights[group].sum()
    mean = float(shares @ actual)
    error = rows.error(shares * (actual - mean))
    if rows.classes:
        mean = min(1.0, mean)
        interval = exact_interval(mean, error, clusters, _ALPHA)
    else:
        interval = normal_interval(mean, error, _ALPHA)
    return OutcomePoint(predicted=float(shares @ predicted), actual=mean, interval=interval)
