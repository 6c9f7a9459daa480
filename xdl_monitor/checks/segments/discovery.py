"""Proposes segments, and confirms each on rows that played no part in proposing it.

The labelled rows are halved. What the search finds in one half is tested on the other. Rules and
earlier findings are known beforehand, so they are tested on all rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.checks.segments.edges import refined
from xdl_monitor.checks.segments.gaps import ERRORS, MIN_SEGMENT_ROWS, SPREAD, Gap, Residuals
from xdl_monitor.data.conditions import overlap, rows_meeting
from xdl_monitor.data.sample import Mask
from xdl_monitor.explainers.slices import Slice, SliceFinder

SAME_SEGMENT = 0.5
"""The overlap from which two sets of conditions describe one segment."""
_UNMOVED = 0.85
"""The overlap from which a known segment keeps its wording."""
_ALMOST_ALL = 0.95
"""The overlap from which a segment is told without one of its conditions."""
# The gaps that a simple model always had must not crowd out a new one. Noise ends a search sooner.
_SLICES_PER_DIRECTION = 5
# In standard errors, on the half that found it. Weaker slices would only dilute the others' tests.
_MIN_STRENGTH_TO_TEST = 3.0
# A gap that falls on fewer days is an episode, such as a storm, and not a kind of row.
_MIN_DAYS = 2.5
# Where it is about as clear, a gap to one side says more than one of errors in general.
_DISCOUNT_FOR_ERRORS = 0.9


@dataclass(frozen=True)
class Segment:
    """A segment that was put to the test.

    Attributes
    ----------
    tested, gap, alpha
        The conditions that were tested, their gap on rows that did not choose them, and the chance
        of a false alarm that the test may take.
    conditions, rows
        The conditions to report, whose edges may since have moved, and the rows that meet them.
    """

    direction: str
    tested: Slice
    gap: Gap
    alpha: float
    conditions: Slice
    rows: Mask

    @property
    def interval(self) -> tuple[float, float]:
        return self.gap.interval(self.alpha)


class Discovery:
    """Tests the segments of one window. Gaps under `min_gap` do not matter."""

    def __init__(self, rows: Residuals, directions: Sequence[str], min_gap: float) -> None:
        self.rows, self.min_gap, self._directions = rows, min_gap, directions
        self._finder = SliceFinder(rows.columns, min_rows=MIN_SEGMENT_ROWS)

    def search(self, rng: np.random.Generator, alpha: float) -> list[Segment]:
        """Return the slices that either half suggests, each with its gap on the other half."""
        clusters = self.rows.clusters
        is_first = (rng.permutation(clusters.max() + 1) % 2 == 0)[clusters]
        tests = [
            Segment(direction, conditions, gap, alpha, conditions, rows)
            for half in (is_first, ~is_first)
            for direction, conditions, rows in self._proposals(half)
            if (gap := self.rows.gap(rows & ~half, direction))
        ]
        return [replace(test, alpha=alpha / len(tests)) for test in tests]

    def test(self, known: Sequence[Slice], alpha: float) -> list[Segment]:
        """Return each known segment that has enough rows, in the direction of its clearest gap."""
        tests = []
        for conditions in known:
            rows = rows_meeting(conditions, self.rows.columns)
            if clearest := self.clearest_gap(rows):
                direction, gap = clearest
                share = alpha / (len(known) * len(self._directions))
                tests.append(Segment(direction, conditions, gap, share, conditions, rows))
        return tests

    def clearest_gap(self, rows: Mask) -> tuple[str, Gap] | None:
        gaps = [(name, gap) for name in self._directions if (gap := self.rows.gap(rows, name))]
        # Any other gap also widens the errors, and says more.
        plain = [(name, gap) for name, gap in gaps if name != SPREAD and gap.value >= self.min_gap]
        return max(plain or gaps, key=_clarity, default=None)

    def is_confirmed(self, segment: Segment) -> bool:
        return (
            segment.gap.value >= self.min_gap
            and segment.interval[0] > 0
            and self.rows.days_with_gap(segment.rows, segment.direction) >= _MIN_DAYS
        )

    def with_best_edges(self, segment: Segment, *, is_known: bool) -> Segment:
        """Fit a confirmed segment's edges to all rows, unless that makes it another segment."""
        conditions = refined(self.rows, self._finder, segment.tested, np.ones_like(segment.rows))
        conditions = self._without_idle(conditions)
        rows = rows_meeting(conditions, self.rows.columns)
        shared, gap = overlap(rows, segment.rows), self.rows.gap(rows, segment.direction)
        is_same = shared >= SAME_SEGMENT and gap is not None and gap.value >= self.min_gap
        if not is_same or (is_known and shared >= _UNMOVED):
            return segment
        return replace(segment, conditions=conditions, rows=rows)

    def _without_idle(self, conditions: Slice) -> Slice:
        """Drop the conditions that leave out almost no rows, as they point to innocent columns."""
        columns = self.rows.columns
        inside = rows_meeting(conditions, columns)
        for condition in tuple(conditions):
            rest = tuple(other for other in conditions if other != condition)
            if rest and overlap(rows_meeting(rest, columns), inside) >= _ALMOST_ALL:
                conditions = rest
        return conditions

    def _proposals(self, half: Mask) -> Iterator[tuple[str, Slice, Mask]]:
        proposed: list[Mask] = []
        for name in self._directions:
            gaps, weights = self.rows.directions[name].usual, self.rows.weights * half
            for found in self._finder.search(gaps, weights, _SLICES_PER_DIRECTION):
                if not self._is_promising(rows_meeting(found, self.rows.columns) & half):
                    continue
                conditions = refined(self.rows, self._finder, found, half)
                if not self._is_promising(rows_meeting(conditions, self.rows.columns) & half):
                    conditions = found
                rows = rows_meeting(conditions, self.rows.columns)
                clearest = self.clearest_gap(rows & half)
                if clearest and all(overlap(rows, other) < _UNMOVED for other in proposed):
                    proposed.append(rows)
                    yield clearest[0], conditions, rows

    def _is_promising(self, rows: Mask) -> bool:
        if (clearest := self.clearest_gap(rows)) is None:
            return False
        return clearest[1].value >= self.min_gap and clearest[1].strength >= _MIN_STRENGTH_TO_TEST


def _clarity(named_gap: tuple[str, Gap]) -> float:
    direction, gap = named_gap
    return round(gap.strength, 6) * (_DISCOUNT_FOR_ERRORS if direction == ERRORS else 1)
