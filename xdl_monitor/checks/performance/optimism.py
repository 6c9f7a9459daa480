"""Recognises a reference that the model was trained on, where it does better than it ever will."""

import math

from xdl_monitor.checks.performance.control import Control
from xdl_monitor.checks.performance.gauges import SQUARED
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.results import Estimate, Statistics
from xdl_monitor.stats.metrics import Metric

# The model's loss on the reference, as a share of the control's or of its own claim.
_BETTER, _FAR_BETTER = 0.87, 0.7
_MIN_STANDARD_ERRORS = 3.0
# A loss under this share of a constant's leaves nothing to set against the claim.
_PERFECT = 0.005
# A model that fits noise also carries it to new rows, which its claim says nothing of.
_ALLOWANCE_FOR_NOISE = 2.0


def beats_control(reference: Predictions, today: Predictions, control: Control) -> bool:
    """Return whether the model does suspiciously well on the reference, beside the control.

    A model may beat the control because it had more rows to learn from. But then it is seldom
    better than it claims as well, and it has no reason to lose just that lead on rows that are no
    harder for the control. And no classifier is overconfident about its own training rows.
    """
    loss, claimed = reference.loss.value, claimed_loss(reference).value
    honest = control.reference.loss.value
    if reference.gives_only_decisions:
        return loss < _BETTER * honest
    if reference.classes and _BETTER * loss > claimed:
        return False
    lost_only_its_lead = _BETTER * max(today.loss.value, control.today.loss.value) <= honest
    is_doubtful = lost_only_its_lead or loss < _BETTER * claimed
    return loss < (_BETTER if is_doubtful else _FAR_BETTER) * honest


def loss_on_new_rows(reference: Predictions) -> float | None:
    """Return a high estimate of the loss on new rows, or None if the model does as it claims.

    A model that has moved a share h of the way to each training row's outcome has (1 - h)² of the
    honest loss there, and claims 1 - h² of it.
    """
    loss, claimed = reference.loss.value, claimed_loss(reference)
    constant = reference.constant_loss.value
    if loss < _PERFECT * constant:
        return constant
    gap, error = reference.estimate(claimed - reference.loss)
    if loss >= _BETTER * claimed.value or gap < _MIN_STANDARD_ERRORS * error:
        return None
    honest = (loss + claimed.value) ** 2 / (4 * loss)
    return max(loss, min(_ALLOWANCE_FOR_NOISE * honest, constant))


def with_loss(statistics: Statistics, loss: float) -> Statistics:
    """Return only the main gauge of a window, as it would be with this loss."""
    shift = math.log(loss) - statistics[SQUARED.absolute].value
    return {
        name: Estimate(statistics[name].value + shift, statistics[name].error) for name in SQUARED
    }


def claimed_loss(rows: Predictions) -> Metric:
    """Return the loss that the model would have if it were calibrated."""
    if rows.classes:
        return rows.mean(rows.claimed_losses)
    return rows.constant_loss - rows.mean(rows.losses(rows.centred(rows.predicted)))
