"""Writes measures: in a table, or as the figure behind a finding."""

from collections.abc import Sequence
from itertools import compress

from xdl_monitor.results import (
    AuditResult,
    CheckResult,
    Condition,
    Finding,
    Measure,
    Sighting,
    plain_measures,
)
from xdl_monitor.results.wording import likely, number, percent

_ACCURACY_LABELS = {
    "accuracy": "Share of answers that were right",
    "constant_accuracy": "Share right if the commonest outcome were always answered",
    "recall": "Share right where the outcome was {}",
    "mean_absolute_error": "Average size of the error",
    "constant_error": "Average error if the median outcome were always answered",
}
_ABBREVIATIONS = {name.lower(): name for name in ("AUC", "CSR", "JSD", "nDCG", "TVD")}
_MEASURE_COLUMNS = ("Measure", "Subject", "Value", "Interval", "Threshold", "Verdict")


def evidence(finding: Finding) -> str:
    """Describe the measure that raised a finding, with its likely range and its limit.

    For example: "An AUC of 0.93 (likely 0.91 to 0.95), where the limit is 0.68".
    """
    spelled = plain_measures.speller(finding.measure, measure_value)
    text = _level(finding) + likely(finding.interval, spelled)
    limit = f", where the limit is {spelled(finding.threshold)}" if finding.threshold else ""
    return text[0].upper() + text[1:] + limit


def estimate_and_severity(finding: Finding | Sighting) -> str:
    """Say how bad a finding was, as in "12% of answers changed (critical)"."""
    return f"{_level(finding)} ({finding.severity})"


def _level(finding: Finding | Sighting) -> str:
    spelled = plain_measures.speller(finding.measure, measure_value)
    figure = "–" if finding.estimate is None else spelled(finding.estimate)
    name = _spelled(finding.measure.replace("_", " "))
    return plain_measures.phrase(finding.measure, figure) or f"{name} {figure}"


def measure_value(value: float | None) -> str:
    """Format a measure with two decimals, two significant digits if small, or none if large."""
    if value is None:
        return "–"
    size = abs(value)
    if 0 < size < 0.0001:
        return "≈0"
    if size >= 100 or (size > 1 and value == round(value)):
        spec = ",.0f"
    else:
        spec = ".2g" if size < 0.1 else ".2f"
    return format(value or 0, spec).replace("-", "−")  # `or 0` drops the sign of -0.0


def as_shown(check: CheckResult, result: AuditResult) -> CheckResult:
    """Name each segment by its conditions, and drop its threshold of 0, which is no limit."""
    if check.name != "segments":
        return check
    followed = result.inputs.segments if result.inputs else ()
    conditions = {segment.subject: segment.conditions for segment in followed}
    conditions |= {finding.subject: finding.conditions for finding in result.all_findings()}

    def shown(measure: Measure) -> Measure:
        name = " and ".join(Condition.phrases(conditions.get(measure.subject, ())))
        return measure.model_copy(update={"subject": name or measure.subject, "threshold": None})

    return check.model_copy(update={"measures": tuple(map(shown, check.measures))})


def measure_table(measures: Sequence[Measure]) -> tuple[Sequence[str], list[list[str]]]:
    """Return a table's headings and rows, with Threshold and Verdict only where they have a use."""
    has_verdicts = any(measure.verdict for measure in measures)
    has_thresholds = has_verdicts and any(measure.threshold is not None for measure in measures)
    is_shown = True, True, True, True, has_thresholds, has_verdicts
    rows = [list(compress(_measure_row(measure), is_shown)) for measure in measures]
    return tuple(compress(_MEASURE_COLUMNS, is_shown)), rows


def _measure_row(measure: Measure) -> list[str]:
    return [
        measure_name(measure.name),
        subject(measure),
        measure_value(measure.value),
        interval(measure),
        "" if measure.threshold is None else measure_value(measure.threshold),
        measure.verdict or "",
    ]


def accuracy_rows(result: AuditResult) -> list[list[str]]:
    """Return a table row for each measure of accuracy: its meaning, value and interval."""
    return [
        [
            _ACCURACY_LABELS[measure.name].format(measure.subject),
            accuracy_value(measure, measure.value),
            " to ".join(accuracy_value(measure, end) for end in measure.interval or ()),
        ]
        for measure in result.accuracy
    ]


def accuracy_value(measure: Measure, value: float | None) -> str:
    """Format a value of `measure`: a percentage, or an error in the outcome's units."""
    if value is None:
        return "–"
    return number(value, 3) if measure.name.endswith("error") else percent(value)


def interval(measure: Measure | Finding) -> str:
    if measure.interval is None:
        return ""
    low, high = measure.interval
    return (
        "unbounded"
        if low is None and high is None
        else f"{measure_value(low)} to {measure_value(high)}"
    )


def subject(measure: Measure | Finding) -> str:
    return f"{measure.subject} ({measure.qualifier})" if measure.qualifier else measure.subject


def measure_name(name: str) -> str:
    """Turn a measure's key into a label, such as "Impact ratio" for `impact_ratio`."""
    return _spelled(name.replace("_", " ").capitalize())


def _spelled(text: str) -> str:
    return " ".join(_ABBREVIATIONS.get(word.lower(), word) for word in text.split())
