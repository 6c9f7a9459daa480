"""Reduces the confirmed segments to those that tell of different rows, each under its own name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from xdl_monitor.checks.segments.discovery import Discovery
from xdl_monitor.checks.segments.findings import Contradiction
from xdl_monitor.checks.segments.naming import new_name
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import OpenSegment

_MAX_WARNINGS, _MAX_NOTES = 5, 3
# In standard errors: how clear a segment's gap must stay without the rows of those before it.
_MIN_OWN_STRENGTH = 3.0


def distinct(candidates: Sequence[Contradiction], discovery: Discovery) -> list[Contradiction]:
    """Keep each segment that those before it do not account for. Warnings come first."""
    rows = discovery.rows

    def rank(one: Contradiction) -> tuple[bool, float]:
        gaps = rows.directions[one.segment.direction].usual
        inside = one.segment.rows
        return one.severity == "info", -rows.mean_in(inside, gaps) * rows.mean(inside).value ** 0.5

    kept: list[Contradiction] = []
    covered = np.zeros(len(rows.outcomes), bool)
    for one in sorted(candidates, key=rank):
        inside = one.segment.rows
        if (inside & covered).any():
            gap = rows.gap(inside & ~covered, one.segment.direction)
            is_clear = gap and gap.value >= discovery.min_gap and gap.strength >= _MIN_OWN_STRENGTH
            if not is_clear or 2 * (inside & covered).sum() > inside.sum():
                continue
        is_note = one.severity == "info"
        alike = sum((other.severity == "info") == is_note for other in kept)
        if one.subject or alike < (_MAX_NOTES if is_note else _MAX_WARNINGS):
            kept.append(one)
            covered |= inside
    return kept


def named(
    found: Sequence[Contradiction], earlier: Sequence[OpenSegment], earlier_rows: Mapping[str, Mask]
) -> list[Contradiction]:
    """Give each segment a name of its own: that of the open finding it continues, or a new one."""
    claimed = {one.subject for one in found}
    result: list[Contradiction] = []
    for one in found:
        used, inside = {other.subject for other in result}, one.segment.rows
        # A fault that has grown, or is now seen more sharply, is still the same fault.
        nested = (
            segment.subject
            for segment in earlier
            if segment.is_warning and one.severity != "info"
            if segment.subject not in claimed | used
            and _is_nested(inside, earlier_rows[segment.subject])
        )
        subject = one.subject if one.subject not in used else ""
        subject = subject or next(nested, "")
        subject = subject or new_name(one.segment.conditions, {*used, *earlier_rows})
        result.append(replace(one, subject=subject))
    return result


def _is_nested(one: Mask, other: Mask) -> bool:
    return bool(2 * (one & other).sum() > min(one.sum(), other.sum()))
