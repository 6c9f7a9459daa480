"""Finds the groups whose values a regression puts too high or too low, beside the others'."""

from math import comb

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.disparity.large_gaps import clearest_gap, has_closed, large_and_certain
from xdl_monitor.checks.disparity.tables import disparity_flag, measures_by_group, row_label
from xdl_monitor.checks.disparity.wording import ERRORS_DIFFER, MEAN_ERRORS_ADVICE
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.results import Measure, TableEvidence, Verdict
from xdl_monitor.results.wording import in_scale, likely, with_interval
from xdl_monitor.stats.intervals import mean_error, normal_interval
from xdl_monitor.stats.proportions import IntervalEstimate, PairwiseGaps

_MEASURE = "mean_error_gap"
_LARGE_GAP = 0.2
"""In standard deviations of the outcome."""
_ALPHA_SHOWN = 0.05


def judge_mean_errors(cohort: Cohort, attribute: Attribute, alpha: float) -> Outcome:
    """Judge the groups' mean errors. Rows without an outcome must be in no group."""
    attribute = attribute.without_small_groups(MIN_ROWS, cohort.clusters)
    name, groups, is_known = attribute.name, list(attribute.values), attribute.groups >= 0
    if len(groups) < 2 or not (scale := float(cohort.outcomes[is_known].std())):
        return Outcome("skipped", "")
    residuals = cohort.space.answers - cohort.outcomes
    members = [attribute.groups == index for index in range(len(groups))]
    means = np.array([residuals[rows].mean() for rows in members])
    spread = (residuals - means[attribute.groups])[is_known].std()
    # A small group that drew none of the rare large errors would understate its own spread.
    errors = np.array(
        [
            max(mean_error(residuals[rows], cohort.clusters[rows]), spread / np.sqrt(rows.sum()))
            for rows in members
        ]
    )
    differences = (means[:, None] - means) / scale
    _, reach = normal_interval(0, 1 / scale, alpha / comb(len(groups), 2))
    margins = reach * np.hypot(errors[:, None], errors)
    gaps = PairwiseGaps(differences, differences - margins, differences + margins)
    found = clearest_gap(groups, gaps, large_and_certain(gaps, _LARGE_GAP))
    gap = found.size if found else gaps.of(gaps.clearest(differences >= 0))
    is_small = gaps.high[~np.eye(len(groups), dtype=bool)].max() <= _LARGE_GAP
    verdict: Verdict = "flagged" if found else "passed" if is_small else "inconclusive"
    measure = Measure(
        name=_MEASURE,
        subject=name,
        value=gap.value,
        interval=(max(0.0, gap.interval[0]), gap.interval[1]),
        threshold=_LARGE_GAP,
        verdict=verdict,
    )
    by_group = {
        group: IntervalEstimate(mean, normal_interval(mean, error, _ALPHA_SHOWN))
        for group, mean, error in zip(groups, means.tolist(), errors.tolist(), strict=True)
    }
    measures = [measure, *measures_by_group(name, None, {"mean_error": by_group})]
    tables = [_table(attribute, by_group, scale)]
    if not found:
        exempt = {_MEASURE: [name] if has_closed(differences.max(), _LARGE_GAP) else []}
        return Outcome("skipped", "", measures, evidence=tables, exempt=exempt)
    furthest, other = sorted((found.higher, found.lower), key=lambda g: -abs(by_group[g].value))
    first, second = (
        f"{_off_by(by_group[group].value, scale)} for rows with {attribute.group_label(group)}"
        for group in (furthest, other)
    )

    def in_units(size: float) -> str:
        return in_scale(size * scale, scale)

    reason = (
        f"On average the predicted {cohort.space.model.output_spec.outcome or 'value'} is {first}, "
        f"and {second}: a gap of {in_units(gap.value)}{likely(gap.interval, in_units)}."
    )
    summary = f"{ERRORS_DIFFER.format(attribute.label)} {reason}"
    flag = disparity_flag(measure, summary, [furthest], MEAN_ERRORS_ADVICE)
    return Outcome("flagged", reason, measures, [flag], tables)


def _off_by(error: float, scale: float) -> str:
    return f"{in_scale(abs(error), scale)} too {'high' if error > 0 else 'low'}"


def _table(
    attribute: Attribute, by_group: dict[str, IntervalEstimate], scale: float
) -> TableEvidence:
    return TableEvidence(
        title=f"Mean errors, by {attribute.label}",
        subject=attribute.name,
        note="Above 0, the model predicts too much. Likely ranges are in brackets.",
        columns=("Group", "Mean error"),
        rows=tuple(
            (
                row_label(attribute, group),
                with_interval(mean.value, mean.interval, lambda x: in_scale(x, scale, "+")),
            )
            for group, mean in by_group.items()
        ),
    )
