"""The disparity check's tables by group."""

from collections.abc import Mapping, Sequence

from xdl_monitor.checks.disparity.rates import Estimate, Rate
from xdl_monitor.checks.groups import Attribute
from xdl_monitor.results import TableEvidence
from xdl_monitor.results.wording import with_interval

ERRORS = {"false_positive_rate": "Selected wrongly", "false_negative_rate": "Passed over wrongly"}
_SMALL_SHOWN = 20


def rate_table(
    attribute: Attribute, selection: str, rates: dict[str, Rate], ratios: dict[str, Estimate]
) -> TableEvidence:
    rows: list[Sequence[str]] = [
        (
            group,
            f"{rate.rows:,}",
            _cell(rate),
            with_interval(ratios[group].value, ratios[group].interval, "{:.2f}".format),
        )
        for group, rate in rates.items()
    ]
    rows += [
        (group, f"{n:,}", "too small", "")
        for group, n in list(attribute.too_small.items())[:_SMALL_SHOWN]
    ]
    return TableEvidence(
        title=f"Who gets {selection}, by {attribute.name}",
        note="Intervals are in brackets. The ratio is to the group with the highest rate.",
        columns=("Group", "Rows", "Selection rate", "Impact ratio"),
        rows=(*map(tuple, rows), ("Unknown", f"{attribute.unknown:,}", "", "")),
    )


def error_table(
    attribute: Attribute,
    selection: str,
    rates: dict[str, dict[str, Rate]],
    gaps: dict[str, dict[str, Estimate]],
) -> TableEvidence:
    columns: list[Mapping[str, Estimate]] = [
        own.get(kind, {}) for kind in ERRORS for own in (rates, gaps)
    ]
    return TableEvidence(
        title=f"Errors about {selection}, by {attribute.name}",
        note="On rows whose outcome is known. A gap is to the group with the lowest rate.",
        columns=("Group", *(text for title in ERRORS.values() for text in (title, "Gap"))),
        rows=tuple(
            (group, *(_cell(own.get(group)) for own in columns)) for group in attribute.values
        ),
    )


def _cell(rate: Estimate | None) -> str:
    return with_interval(rate.value, rate.interval) if rate else "too few"
