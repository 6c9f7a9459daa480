"""Splits the gap in scores between two groups among the features, and judges each one's part."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xdl_monitor.checks.proxy.gaps import Gap, ScoreGap
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Verdict
from xdl_monitor.stats.intervals import verdict_above

# A part is material from this share of the gap, and from this share of the least gap that matters.
_MIN_SHARE_OF_GAP, _MIN_SHARE_OF_LIMIT = 0.1, 0.5
# A gap that other features cancel does less harm, so it must be this much wider.
_OWN_GAP_FACTOR = 2.0


class Part(NamedTuple):
    """What one feature does to the gaps between groups.

    Attributes
    ----------
    gap
        Its part of the widest gap in scores.
    share, share_interval
        That as a share of the gap, or None if the groups' scores do not clearly differ.
    own, own_at_most
        The widest gap that it opens by itself between any two groups, and the most that may be.
    """

    gap: Gap
    share: float | None
    share_interval: tuple[float, float] | None
    own: Gap
    own_at_most: float


@dataclass(frozen=True)
class Split:
    """The `whole` gap and its parts. `limit` is the widest gap that does not matter."""

    whole: ScoreGap
    parts: Mapping[int, Part]
    limit: float

    @classmethod
    def of(
        cls, whole: ScoreGap, contributions: Mapping[int, Floats], max_gap: float, alpha: float
    ) -> "Split":
        """Split a gap, given what each feature adds to each row's score."""
        alpha /= whole.choices * max(1, len(contributions))
        parts = {f: _part(whole, values, alpha) for f, values in contributions.items()}
        by_size = sorted(parts, key=lambda feature: -parts[feature].gap.size)
        return cls(whole, {feature: parts[feature] for feature in by_size}, max_gap * whole.spread)

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the whole gap matters."""
        return verdict_above((self.whole.gap.interval[0], self.whole.at_most), self.limit)

    @property
    def least_part(self) -> float:
        return max(_MIN_SHARE_OF_GAP * self.whole.gap.size, _MIN_SHARE_OF_LIMIT * self.limit)

    @property
    def least_own_gap(self) -> float:
        return _OWN_GAP_FACTOR * self.limit

    @property
    def is_unexplained(self) -> bool:
        """Whether the gap matters, and it takes more rows to tell if any feature carries it."""
        verdicts = set(map(self.verdict_on, self.parts))
        return (
            self.verdict == "flagged" and "inconclusive" in verdicts and "flagged" not in verdicts
        )

    def verdict_on(self, feature: int) -> Verdict:
        """Flag a feature that surely carries a material part of a gap that surely matters."""
        if self.verdict == "passed":
            return "passed"
        verdict = verdict_above(self.parts[feature].gap.interval, self.least_part)
        return self.verdict if verdict == "flagged" else verdict

    @cached_property
    def terms(self) -> list[int]:
        """The features whose parts add up. In a table, a word's part is within its column's."""
        space = self.whole.groups.cohort.space
        columns = [feature for feature in self.parts if space.column(feature) is not None]
        return columns or [feature for feature in self.parts if space.about(feature) == "word"]


def _part(whole: ScoreGap, contributions: Floats, alpha: float) -> Part:
    groups, pair = whole.groups, whole.gap.pair
    gap, own = groups.gap(contributions, pair, alpha), groups.widest(contributions, alpha)
    if not whole.is_clear:
        return Part(gap, None, None, *own)
    share = gap.metric.over(whole.gap.metric)
    return Part(gap, share.value, groups.interval(share, pair, alpha), *own)
