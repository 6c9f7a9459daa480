"""Splits a rise in loss between a different population and changed outcomes.

A profile holds a curve of the loss against the prediction. Read at today's predictions, the
baseline's curve gives the loss that today's rows would have had if outcomes had not changed. For a
regression the curve is of absolute errors, since a few huge squares would decide its shape.
"""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Estimate, Statistics

_MEAN, _PREDICTION, _EXCESS = "band_mean_loss", "band_prediction_", "band_excess_loss_"


def loss_curve(rows: Predictions) -> Statistics:
    """Return each band's mean prediction, and its loss beyond what the model claims.

    Beyond the outermost bands the excess is held level, and so the claim carries the curve on.
    """
    predicted = rows.calibration_pairs[0]
    excess = _losses(rows) - rows.claimed_losses
    points, heights = rows.by_band(predicted), rows.by_band(excess)
    # Interpolation bends the mean, which must be right on the rows that the curve comes from.
    heights += rows.mean(excess - np.interp(predicted, points, heights)).value
    return {_MEAN: Estimate(rows.mean(_losses(rows)).value)} | {
        f"{prefix}{band}": Estimate(float(value))
        for prefix, values in ((_PREDICTION, points), (_EXCESS, heights))
        for band, value in enumerate(values)
    }


def population_share(rows: Predictions, at_start: Sequence[Statistics]) -> float | None:
    """Return the share of the rise in loss that the baseline expects of rows like these.

    Return None if the loss did not rise.
    """
    before = float(np.mean([window[_MEAN].value for window in at_start]))
    if (now := rows.mean(_losses(rows)).value) <= before:
        return None
    expected = np.mean([_expected_loss(rows, window) for window in at_start])
    return float(np.clip((expected - before) / (now - before), 0, 1))


def _losses(rows: Predictions) -> Floats:
    return rows.losses(rows.residuals) if rows.classes else np.abs(rows.residuals[:, 0])


def _expected_loss(rows: Predictions, window: Statistics) -> float:
    bands = range(sum(name.startswith(_PREDICTION) for name in window))
    points, heights = (
        [window[f"{prefix}{band}"].value for band in bands] for prefix in (_PREDICTION, _EXCESS)
    )
    excess = np.interp(rows.calibration_pairs[0], points, heights)
    return rows.mean(rows.claimed_losses + excess).value
