"""Moves a segment's edges to where the outcomes stop behaving as they do inside it.

The search favours the rows with the widest gaps, and so cuts a segment short. Here the outcomes
inside get a small model of their own, and a row belongs if that fits it better than the usual one.
"""

import numpy as np

from xdl_monitor.checks.segments.gaps import MIN_SEGMENT_ROWS, Residuals
from xdl_monitor.checks.segments.recalibration import fitted_line
from xdl_monitor.data.conditions import rows_meeting
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.explainers.slices import Slice, SliceFinder

_ROUNDS, _FITTING_STEPS = 3, 20
_TAIL_DEGREES = 4
# No single row may decide an edge.
_MAX_GAIN = 5.0


def refined(rows: Residuals, finder: SliceFinder, segment: Slice, is_used: Mask) -> Slice:
    """Return the segment with the edges that the used rows make likeliest."""
    log_ratios = _class_log_ratios if rows.classes else _value_log_ratios
    for _ in range(_ROUNDS):
        inside = rows_meeting(segment, rows.columns) & is_used
        if inside.sum() < MIN_SEGMENT_ROWS:
            break
        gains = np.clip(log_ratios(rows, inside), -_MAX_GAIN, _MAX_GAIN)
        moved = finder.refine(segment, gains * rows.weights / rows.weights.mean(), is_used)
        if moved == segment:
            break
        segment = moved
    return segment


def _class_log_ratios(rows: Residuals, inside: Mask) -> Floats:
    """Take the outcomes inside as a mixture: as predicted, against that, or of a fixed class."""
    chances = (rows.expected * rows.observed).sum(axis=1)
    against = (1 - chances) / (len(rows.classes) - 1)
    parts = np.column_stack([chances, against, rows.observed])
    own, weights = parts[inside], rows.weights[inside] / rows.weights[inside].mean()
    mixture = np.full(parts.shape[1], 1 / parts.shape[1])
    for _ in range(_FITTING_STEPS):
        counts = mixture * ((weights / (own @ mixture)) @ own) + 1 / len(mixture)
        mixture = counts / counts.sum()
    return np.asarray(np.log(parts @ mixture) - np.log(np.maximum(chances, 1e-9)))


def _value_log_ratios(rows: Residuals, inside: Mask) -> Floats:
    """Give the errors inside and outside each a Student's t distribution around a line."""
    outside = ~inside if (~inside).sum() >= MIN_SEGMENT_ROWS else np.ones_like(inside)
    return _log_densities(rows, inside) - _log_densities(rows, outside)


def _log_densities(rows: Residuals, fitted_to: Mask) -> Floats:
    values, errors = rows.predicted[:, 0], rows.residuals[:, 0]
    x, y, scales, weights = (a[fitted_to] for a in (values, errors, rows.scales, rows.weights))
    intercept, slope = float(np.median(y)), 0.0
    factor = max(1.0, float(np.median(np.abs(y - intercept) / scales)))
    for _ in range(_FITTING_STEPS // 2):
        squares = ((y - intercept - slope * x) / scales) ** 2
        trust = weights * (_TAIL_DEGREES + 1) / (_TAIL_DEGREES + squares / factor**2)
        factor = max(0.5, float(np.sqrt(trust @ squares / weights.sum())))
        intercept, slope = fitted_line(x, y, trust / scales**2)
    squares = ((errors - intercept - slope * values) / (factor * rows.scales)) ** 2
    return np.asarray(-np.log(factor) - (_TAIL_DEGREES + 1) / 2 * np.log1p(squares / _TAIL_DEGREES))
