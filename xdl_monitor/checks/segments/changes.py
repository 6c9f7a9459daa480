"""Decides whether a confirmed segment is worse than it was at the baseline.

The best witness is the labelled reference, on which any segment can be measured. Earlier audits
keep no rows: they know only the segments that they reported, and how wide their widest gap was.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.performance.rare_words import is_held_out
from xdl_monitor.checks.segments.discovery import Segment
from xdl_monitor.checks.segments.gaps import SPREAD, Residuals
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.conditions import rows_meeting
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import Profile, Statistics
from xdl_monitor.stats.yardstick import Yardstick

CHECK = "segments"
WIDEST = "any segment"
"""The subject, and the statistic, under which a profile keeps its window's widest ordinary gap."""
_MAX_REFERENCE_WINDOWS = 13
# A segment's rows in the reference: enough for a rough gap, and too many to be lacking by chance.
_MIN_REFERENCE_ROWS, _EXPECTED_REFERENCE_ROWS = 5, 20
# Under this share of today's loss, the reference may be the rows that the model was trained on.
_FLATTERING = 0.75
# A gross gap: in standard deviations of the outcomes or, for classes, also as a probability.
_GROSS_SPREADS, _GROSS_PROBABILITY = 0.6, 0.2
# The least share of the outcomes' variance that it makes up, which takes more of a small segment.
_GROSS_VARIANCE = 0.015

Status = Literal["worse", "as before", "unclear", "no baseline"]


@dataclass(frozen=True)
class Change:
    """How a segment compares with the baseline.

    `before` is its own gap in the `source`, if that is known. `is_gross` is whether today's gap is
    too wide for a sound model, whatever the baseline. For texts and images, `whole_before` is its
    gap in the reference with nothing taken off, and `wrong_before` its error rate in a fair one.
    """

    status: Status
    is_gross: bool
    source: str = ""
    before: float | None = None
    whole_before: float | None = None
    wrong_before: float | None = None


def profile_key(subject: str) -> str:
    """Return the key of a segment in a profile, which holds only what counts as ordinary."""
    return f"segment with {subject}"


def gaps_of(rows: Residuals, segment: Mask) -> Statistics:
    gaps = {name: rows.gap(segment, name) for name in rows.directions}
    return {name: gap.estimate for name, gap in gaps.items() if gap}


class Changes:
    """Compares the `confirmed` segments of today's `rows` with the baseline."""

    def __init__(
        self, context: Context, rows: Residuals, confirmed: Sequence[Segment], min_gap: float
    ) -> None:
        self._rows, self._confirmed, self._min_gap = rows, confirmed, min_gap
        self._baseline = context.baseline(
            CHECK, self._profile, with_outcomes=True, max_windows=_MAX_REFERENCE_WINDOWS
        )
        labelled = context.labelled_reference
        self._reference = reference = rows.alike(labelled.tested) if labelled else None
        self._is_flattered = bool(
            reference
            and self._baseline.reference
            and self._flatters(reference)
            and not is_held_out(reference, rows)
        )
        self._reference_rows = len(reference.outcomes) if reference else 0

    def of(self, index: int, subject: str) -> Change:
        """Compare the confirmed segment at this index, which goes by the name `subject`."""
        segment, yardstick = self._confirmed[index], self._baseline.yardstick
        is_gross = self._is_gross(segment)
        in_reference = yardstick(str(index), segment.direction)
        in_audits = yardstick(profile_key(subject), segment.direction)
        # Training rows hide a model's ordinary gaps, so they can show only a gross one to be new.
        is_trusted = is_gross or not self._is_flattered
        if in_reference and is_trusted:
            return self._against(in_reference, segment)
        if in_audits:
            return self._against(in_audits, segment)
        if in_reference:
            change = self._against(in_reference, segment)
            return replace(change, status="unclear") if change.status == "worse" else change
        if widest := yardstick(WIDEST, WIDEST):
            is_wider = self._against(widest, segment).status == "worse"
            is_new = is_gross or (is_wider and segment.direction != SPREAD)
            return Change("worse" if is_new else "unclear", is_gross, widest.source)
        expected = self._reference_rows * self._rows.mean(segment.rows).value
        if is_gross and expected >= _EXPECTED_REFERENCE_ROWS:  # such rows are new
            return Change("worse", is_gross, "the reference")
        return Change("no baseline", is_gross)

    def _against(self, yardstick: Yardstick, segment: Segment) -> Change:
        # A confirmed gap is the widest of many, so it has to answer for all of them here too.
        rise, (least, _) = yardstick.change(segment.gap.estimate, 2 * segment.alpha)
        status: Status = "as before"
        if rise >= min(self._min_gap, segment.gap.value / 2):  # it grew by `min_gap`, or doubled
            status = "worse" if least > 0 else "unclear"
        change = Change(status, self._is_gross(segment), yardstick.source, yardstick.level.value)
        then = self._reference
        if not (then and yardstick.is_reference and then.classes and then.cohort.has_traits):
            return change
        if not (inside := rows_meeting(segment.conditions, then.columns)).any():
            return change
        whole = then.mean_in(inside, then.directions[segment.direction].promised)
        is_fair = not self._is_flattered and inside.sum() >= _EXPECTED_REFERENCE_ROWS
        wrong = then.mean_in(inside, then.answers != then.outcomes) if is_fair else None
        return replace(change, whole_before=whole, wrong_before=wrong)

    def _is_gross(self, segment: Segment) -> bool:
        rows = self._rows
        spreads = max(_GROSS_SPREADS, (_GROSS_VARIANCE / rows.mean(segment.rows).value) ** 0.5)
        limit = max(spreads * rows.outcome_spread, _GROSS_PROBABILITY if rows.classes else 0)
        if rows.gives_only_decisions:
            limit /= 2  # its gap starts only where half of its answers are wrong
        is_wide = segment.gap.value >= limit and segment.interval[0] >= limit / 3
        return is_wide and segment.direction != SPREAD  # a value promises no size of error

    def _profile(self, cohort: Cohort) -> Profile:
        rows = self._rows.alike(cohort)
        if not self._confirmed or len(rows.outcomes) < MIN_ROWS or not rows.events:
            return {}
        gaps = (
            rows.gap(rows_meeting(one.tested, rows.columns), one.direction, _MIN_REFERENCE_ROWS)
            for one in self._confirmed
        )
        return {
            str(index): {self._confirmed[index].direction: gap.estimate}
            for index, gap in enumerate(gaps)
            if gap
        }

    def _flatters(self, reference: Residuals) -> bool:
        """Return whether the model does far better on the reference even outside the segments."""
        losses = []
        for rows in (reference, self._rows):
            inside = [rows_meeting(segment.tested, rows.columns) for segment in self._confirmed]
            if (is_inside := np.any(inside, axis=0)).all():
                return True
            losses.append(rows.mean_in(~is_inside, rows.losses(rows.residuals)))
        return losses[0] < _FLATTERING * losses[1]
