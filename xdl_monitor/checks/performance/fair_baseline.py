"""Chooses what a window is compared with, when the reference may flatter the model."""

import math
from dataclasses import replace

from xdl_monitor.checks.baseline import Baseline
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.performance.class_mix import class_losses
from xdl_monitor.checks.performance.comparison import Judge, LossComparison, without_reference
from xdl_monitor.checks.performance.control import fit_control
from xdl_monitor.checks.performance.gauges import SUBJECT, read_gauges
from xdl_monitor.checks.performance.measures import metrics
from xdl_monitor.checks.performance.memorising import is_real_fall, loss_if_memorised
from xdl_monitor.checks.performance.optimism import beats_control, loss_on_new_rows, with_loss
from xdl_monitor.checks.performance.population import loss_curve
from xdl_monitor.checks.performance.predictions import MIN_EVENTS, Predictions
from xdl_monitor.results import Profile, Statistics
from xdl_monitor.seeds import stream

CHECK = "performance"
# The control confirms a rise if its own, on a log scale, is at least this share of the model's.
_SHARE_BORNE_OUT = 0.6
_MAX_CLASSES_FITTED = 10


def window_statistics(rows: Predictions) -> Statistics:
    """Return the statistics that are taken alike of today's window and of the baseline's."""
    return metrics(rows) | read_gauges(rows) | loss_curve(rows) | class_losses(rows)


def has_few_classes(context: Context) -> bool:
    """Return whether outcomes can be fitted to columns. With many classes, that is slow."""
    return len(context.space.model.output_spec.classes) <= _MAX_CLASSES_FITTED


def compare_fairly(
    context: Context, judge: Judge, rows: Predictions, today: Statistics
) -> LossComparison | None:
    """Compare today's statistics with the baseline's, or return None if there is no baseline.

    A reference that flatters the model gives way to the model's early audits. Until there are any,
    an estimate of the held-out loss on the reference stands in.
    """
    labelled = context.labelled_reference
    if labelled is not None and labelled.is_selective:
        labelled = None
    baseline = _baseline(context, labelled)
    comparison = judge.compare(today, baseline)
    is_with_reference = SUBJECT in baseline.reference
    if not (comparison and labelled and is_with_reference) or comparison.verdict == "passed":
        return comparison
    reference = Predictions(labelled.tested)
    if context.modality.name == "table" and has_few_classes(context):
        stand_in = _by_control(context, judge, reference, rows)
        if stand_in and _bears_out(stand_in, comparison):
            return comparison
    elif rows.cohort.has_traits:
        stand_in = _by_memory(comparison, judge, reference, rows, today)
    else:
        loss = loss_on_new_rows(reference)
        stand_in = _against_loss(loss, baseline, judge, today) if loss is not None else None
    if stand_in is None:
        return comparison
    if with_early_audits := judge.compare(today, without_reference(baseline)):
        return replace(with_early_audits, basis="early audits")
    return replace(stand_in, basis="stand-in")


def _by_control(
    context: Context, judge: Judge, reference: Predictions, rows: Predictions
) -> LossComparison | None:
    """Compare the control's loss today with its own on the reference, if the model beats it."""
    control = fit_control(reference, rows, stream(context.settings.seed, CHECK))
    if not beats_control(reference, rows, control):
        return None
    baseline = _baseline(context, Labelled(control.reference.cohort, control.reference.cohort))
    return judge.compare(window_statistics(control.today), baseline)


def _bears_out(control: LossComparison, model: LossComparison) -> bool:
    """Return whether the control has suffered much as the model has, which flattery cannot do."""
    of_control, of_model = (math.log1p(one.squared.absolute.value) for one in (control, model))
    return control.verdict == "flagged" and of_control >= _SHARE_BORNE_OUT * of_model


def _by_memory(
    usual: LossComparison,
    judge: Judge,
    reference: Predictions,
    rows: Predictions,
    today: Statistics,
) -> LossComparison | None:
    """Allow for memorised texts or images, unless something else shows that the fall is real."""
    if (loss := loss_if_memorised(reference, rows)) is None:
        return None
    stand_in = _against_loss(loss, usual.baseline, judge, today)
    is_excused = usual.verdict == "flagged" and not (stand_in and stand_in.verdict == "flagged")
    # Most references could have been memorised. That alone is no reason to set one aside.
    is_suspect = is_excused or loss_on_new_rows(reference) is not None
    return stand_in if is_suspect and not is_real_fall(reference, rows) else None


def _against_loss(
    loss: float, baseline: Baseline, judge: Judge, today: Statistics
) -> LossComparison | None:
    """Compare today's loss with an honest one, in place of the reference's."""
    honest = {SUBJECT: with_loss(baseline.reference[SUBJECT], loss)}
    return judge.compare(today, replace(without_reference(baseline), reference=honest))


def _baseline(context: Context, reference: Labelled | None) -> Baseline:
    context = replace(context, labelled_reference=reference)
    return context.baseline(CHECK, _profile, with_outcomes=True)


def _profile(cohort: Cohort) -> Profile:
    rows = Predictions(cohort)
    return {SUBJECT: window_statistics(rows)} if rows.events >= MIN_EVENTS else {}
