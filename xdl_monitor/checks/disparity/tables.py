"""Builds the disparity check's tables, its measures by group and its flags."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.disparity.selections import Selection
from xdl_monitor.checks.disparity.wording import DECISIONS_ADVICE
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.results import Affected, Measure, TableEvidence
from xdl_monitor.results.wording import with_interval
from xdl_monitor.stats.proportions import IntervalEstimate, Rate

ERROR_RATES = "false_positive_rate", "false_negative_rate"
"""Fairlearn's name for each error rate."""
MAX_CLASSES_SHOWN = 5
"""Each class gets a table. Of more than this, only those with the surest disparities do."""
_MAX_SMALL_GROUPS_SHOWN = 20


def row_label(attribute: Attribute, group: str) -> str:
    """Name a group in a table whose title names the attribute."""
    return attribute.group_label(group) if attribute.parts else group


def rate_table(
    attribute: Attribute,
    selection: str,
    rates: dict[str, Rate],
    ratios: dict[str, IntervalEstimate],
) -> TableEvidence:
    rows: list[Sequence[str]] = [
        (
            row_label(attribute, group),
            f"{rate.rows:,}",
            _format_rate(rate),
            with_interval(ratios[group].value, ratios[group].interval, "{:.2f}".format),
        )
        for group, rate in rates.items()
    ]
    rows += [
        (row_label(attribute, group), f"{size:,}", "too small", "")
        for group, size in list(attribute.too_small.items())[:_MAX_SMALL_GROUPS_SHOWN]
    ]
    return TableEvidence(
        title=f"Who gets {selection}, by {attribute.label}",
        subject=attribute.name,
        note="Likely ranges are in brackets. A ratio of 1 is as often as the group that gets it "
        "most often, and 0.5 is half as often.",
        columns=("Group", "Rows", "Share that gets it", "Ratio to the highest"),
        rows=(*map(tuple, rows), ("Unknown", f"{attribute.unknown:,}", "", "")),
    )


def error_table(
    attribute: Attribute,
    selection: Selection,
    rates: dict[str, dict[str, Rate]],
    gaps: dict[str, dict[str, IntervalEstimate]],
) -> TableEvidence:
    columns: list[Mapping[str, IntervalEstimate]] = [
        estimates.get(metric, {}) for metric in ERROR_RATES for estimates in (rates, gaps)
    ]
    positive, negative = (f"Wrongly given {each}" for each in (selection.label, selection.opposite))
    return TableEvidence(
        title=f"Errors about {selection.label}, by {attribute.label}",
        subject=attribute.name,
        note=f"The false positive rate, then the false negative rate, where {selection.label} "
        "counts as positive. Each is a share of the rows known to have the other outcome. A gap is "
        "to the group with the lowest rate.",
        columns=("Group", positive, "Gap", negative, "Gap"),
        rows=tuple(
            (row_label(attribute, group), *(_format_rate(column.get(group)) for column in columns))
            for group in attribute.values
        ),
    )


def measures_by_group(
    subject: str, class_name: str | None, estimates: Mapping[str, Mapping[str, IntervalEstimate]]
) -> list[Measure]:
    """Flatten `estimates`, which are keyed by the measure's name and then by group."""
    return [
        Measure(
            name=name,
            subject=subject,
            qualifier=qualifier_of(class_name, group),
            value=rate.value,
            interval=rate.interval,
        )
        for name, by_group in estimates.items()
        for group, rate in by_group.items()
    ]


def qualifier_of(class_name: str | None, group: str) -> str:
    return f"{class_name}, {group}" if class_name else group


def with_limit(
    measures: Iterable[Measure], name: str, limit: float, flagged: Collection[str]
) -> list[Measure]:
    """Judge each group's measure of this name, so that the store sees any one group worsen."""

    def judged(measure: Measure) -> Measure:
        verdict = "flagged" if measure.qualifier in flagged else None
        return measure.model_copy(update={"threshold": limit, "verdict": verdict})

    return [judged(measure) if measure.name == name else measure for measure in measures]


def disparity_flag(
    measure: Measure, summary: str, groups: Iterable[str], advice: str = DECISIONS_ADVICE
) -> Flag:
    """Flag a measure by which these `groups` are clearly worse off."""
    affected = Affected(values=tuple(dict.fromkeys(groups)))
    return Flag(measure, "warning", summary, advice, "attribute", affected=affected)


def _format_rate(rate: IntervalEstimate | None) -> str:
    return with_interval(rate.value, rate.interval) if rate else "too few"
