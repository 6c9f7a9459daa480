"""Looks for the usual reasons why the logged decisions differ from the audited file's."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.groups import attributes
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.quoting import quoted_if_shared
from xdl_monitor.data.sample import Column, Floats
from xdl_monitor.models.outputs.cut_off import best_cut_off, has_cut_off, holds_scores
from xdl_monitor.models.outputs.labels import UNMATCHED
from xdl_monitor.results.wording import percent, series

_MAX_OVERRIDE_SHARE = 0.1
_MAX_GROUPS = 12
# The share of neighbouring rows that may be out of order. Another model's values have about half.
_MAX_OUT_OF_ORDER = 0.01
_MIN_DISTINCT_VALUES = 10


@dataclass(frozen=True)
class Cause:
    text: str
    advice: str


def find_causes(context: Context, served: Column, logged: Floats) -> list[Cause]:
    """Return the causes that fit the log. `logged` has the class of each of the `served` cells."""
    output_spec = context.space.model.output_spec
    if not output_spec.classes:
        return _find_transformation(context.space.answers, logged)
    if holds_scores(served, output_spec):
        return []
    causes = []
    if (is_unmatched := logged == UNMATCHED).any():
        share = percent(is_unmatched.sum() / (~np.isnan(logged)).sum())
        causes.append(
            Cause(
                f"In {share} of rows, the log holds a value that is none of the model's classes"
                f"{quoted_if_shared(served, is_unmatched)}.",
                "Log the model's own answer in traffic.prediction, before any review.",
            )
        )
    if has_cut_off(output_spec) and (rule := _find_decision_rule(context, logged)):
        causes.append(rule)
    return causes


def _find_transformation(values: Floats, logged: Floats) -> list[Cause]:
    """Find that the logged values are a fixed, increasing function of the model's."""
    is_known = np.isfinite(logged)
    steps = np.diff(logged[is_known][np.argsort(values[is_known], kind="stable")])
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if rises < _MIN_DISTINCT_VALUES or falls > _MAX_OUT_OF_ORDER * rises:
        return []
    return [
        Cause(
            "The logged values are a fixed, increasing function of the audited model's.",
            "Production seems to transform the model's value, as with expm1 for a model trained "
            "on log1p(y). Save that step with the model, as TransformedTargetRegressor does. "
            "Until then, outcomes are probably on another scale than the audited values too.",
        )
    ]


def _find_decision_rule(context: Context, logged: Floats) -> Cause | None:
    """Find a way to decide from the file's scores that fits the log far better than the audit's."""
    probabilities, rows = context.space.scores[:, 1], np.isfinite(logged).sum()
    audit_errors = (np.isfinite(logged) & (logged != context.space.answers)).sum()
    rarer_class_rows = min((logged == 0).sum(), (logged == 1).sum())
    max_errors = min(_MAX_OVERRIDE_SHARE * rows, rarer_class_rows / 2, audit_errors / 2)
    cut, errors = best_cut_off(probabilities, logged)
    if cause := _find_group_cut_offs(context, logged, min(max_errors, errors / 4)):
        return cause
    if errors < max_errors:
        overrides = " The rest may be overrides." if errors else ""
        return Cause(
            f"A cut-off of {cut:g} gives {percent(1 - errors / rows)} of the logged decisions."
            + overrides,
            "Set model.threshold to that cut-off. Log the model's own answer, or allow for "
            "overrides in checks.replay.tolerance.",
        )
    cut, errors = best_cut_off(probabilities, 1 - logged)
    if errors < max_errors:
        return Cause(
            f"The log has the two classes the other way round, at a cut-off of {cut:g}.",
            "If the log holds another thing, such as approval for a model of default, log the "
            "model's class. Otherwise check the order of model.classes, and production's code.",
        )
    return None


def _find_group_cut_offs(context: Context, logged: Floats, max_errors: float) -> Cause | None:
    """Find a protected attribute whose groups each have a cut-off of their own in the log."""
    probabilities, traffic = context.space.scores[:, 1], context.traffic
    for attribute in attributes(traffic.sample, context.settings.policy):
        attribute = attribute.without_small_groups(MIN_ROWS, traffic.clusters)
        if not 2 <= len(attribute.values) <= _MAX_GROUPS:
            continue
        # Rows in no group (−1) get a cut-off too, so that their errors count. It is not shown.
        members = [attribute.groups == group for group in (*range(len(attribute.values)), -1)]
        fits = [best_cut_off(probabilities[rows], logged[rows]) for rows in members]
        if sum(errors for _, errors in fits) < max_errors:
            named_fits = zip(attribute.values, fits, strict=False)
            label = attribute.group_label
            cuts = series(f"{cut:g} for {label(value)}" for value, (cut, _) in named_fits)
            return Cause(
                f"The log follows a cut-off for each group of {attribute.name}: {cuts}.",
                f"Find out why production's rule depends on {attribute.name}.",
            )
    return None
