"""Writes a window's profile for the inputs check, and reads a column's past from profiles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.inputs.marginal import Marginal, cells_of
from xdl_monitor.checks.inputs.ties import Ties
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Mask, Sample
from xdl_monitor.results import Estimate, Profile, Statistics

REFUSED, RESPELLED = "refused", "respelled"
_TIE, _FOLLOWS_CALENDAR = "tie ", "follows_calendar"
_CONSTANT = 0.995
_MIN_SEASONAL_SHARE = 1 / 3
_MIN_SEASONAL_SWING = 0.25
_RECENT_WINDOWS = 4
_CALENDAR_WORDS = {"year", "yr", "quarter", "season", "month", "mnth", "week", "weekday", "weekend"}
_CALENDAR_WORDS |= {"day", "dow", "date", "holiday", "dayofweek", "dayofyear", "weekofyear"}
_MAX_CALENDAR_VALUES = 53


def profile_of(cohort: Cohort, names: Sequence[str]) -> Profile:
    """Return each column's distribution, its ties, and whether it follows the calendar."""
    if cohort.independent_rows < MIN_ROWS:
        return {}
    columns = {name: cohort.space.inputs[name] for name in names}
    ties, profile = Ties(columns, cohort.clusters), {}
    for name, column in columns.items():
        statistics = Marginal.of(cells_of(column), cohort.clusters).statistics()
        for partner, strength in ties.partners(name).items():
            statistics[_TIE + partner] = Estimate(round(strength, 3))
        if cohort.days is not None:
            follows = cohort.follows_calendar(cohort.space.features.index(name))
            statistics[_FOLLOWS_CALENDAR] = Estimate(float(follows))
        if share := refused_share(cohort.sample, name):
            statistics[REFUSED] = Estimate(share)
        if share := float(respelled_rows(cohort.sample, name).mean()):
            statistics[RESPELLED] = Estimate(share)
        profile[name] = statistics
    return profile


def refused_share(sample: Sample, name: str) -> float:
    """Return the share of the rows drawn that were dropped because of this column."""
    blamed = [rejection for rejection in sample.rows.rejections if rejection.feature]
    drawn = sample.rows.sampled + sum(rejection.count for rejection in blamed)
    return sum(rejection.count for rejection in blamed if rejection.feature == name) / drawn


def respelled_rows(sample: Sample, name: str) -> Mask:
    """Mark the rows in which a column was read in another case or spacing than the log has."""
    if name not in sample.as_logged:
        return np.zeros(len(sample), bool)
    return np.asarray(sample.as_logged[name].cells() != sample.features[name].cells())


@dataclass(frozen=True)
class ColumnHistory:
    """What a column held at the start, and in ordinary windows.

    Attributes
    ----------
    source
        The baseline, in words.
    at_start, ordinary
        The column's statistics in the baseline, and in each ordinary window, oldest first.
    is_current
        Whether the latest of those windows are earlier audits, and so lead up to today.
    """

    source: str
    at_start: Sequence[Statistics]
    ordinary: Sequence[Statistics]
    is_current: bool

    @cached_property
    def usual(self) -> Marginal:
        """The baseline's distribution."""
        return Marginal.pooled([Marginal.read(part) for part in self.at_start])

    @cached_property
    def windows(self) -> list[Marginal]:
        return [Marginal.read(window) for window in self.ordinary]

    @property
    def recent(self) -> list[Marginal]:
        return self.windows[-_RECENT_WINDOWS:]

    @cached_property
    def partners(self) -> dict[str, float]:
        """The columns that this one went with in most of the baseline, and how closely."""
        ties = [_ties_in(part) for part in self.at_start]
        names = dict.fromkeys(name for part in ties for name in part)
        strengths = {name: [part[name] for part in ties if name in part] for name in names}
        return {
            name: float(np.mean(found))
            for name, found in strengths.items()
            if 2 * len(found) >= len(ties)
        }

    @property
    def has_times(self) -> bool:
        return bool(_follow_calendar([*self.at_start, *self.ordinary]))

    def level(self, statistic: str) -> float:
        """Return the baseline's mean of a share, which a profile leaves out if it is 0."""
        return float(np.mean([part.get(statistic, Estimate(0)).value for part in self.at_start]))

    def weakest_tie(self, partner: str) -> float:
        """Return the least strength that a tie had in any ordinary window."""
        return min((_ties_in(window).get(partner, 0.0) for window in self.ordinary), default=0.0)

    def is_seasonal(self, name: str, today: Statistics) -> bool:
        """Return whether the column may take new values as time passes, with nothing wrong.

        A fault that began on one of today's days also follows the calendar. So `today` is asked
        only if no earlier window has times.
        """
        if _names_a_date(name) and self.usual.distinct <= _MAX_CALENDAR_VALUES:
            return True
        for windows in ([self.usual], self.windows):
            if _is_often([window.top_share >= _CONSTANT for window in windows]):
                return True
        verdicts = [_follow_calendar(self.at_start), _follow_calendar(self.ordinary)]
        if any(verdicts):
            return any(map(_is_often, verdicts))
        return any(_follow_calendar([today])) or self._swings_between_windows()

    def _swings_between_windows(self) -> bool:
        steps = [before.distance(after.synthetic) for before, after in pairwise(self.recent)]
        return _is_often([not step.is_within(_MIN_SEASONAL_SWING) for step in steps])


def _ties_in(statistics: Mapping[str, Estimate]) -> dict[str, float]:
    return {
        name.removeprefix(_TIE): estimate.value
        for name, estimate in statistics.items()
        if name.startswith(_TIE)
    }


def _follow_calendar(windows: Sequence[Statistics]) -> list[bool]:
    """Return whether the column followed the calendar, in each window that has times."""
    return [bool(part[_FOLLOWS_CALENDAR].value) for part in windows if _FOLLOWS_CALENDAR in part]


def _is_often(verdicts: Sequence[bool]) -> bool:
    return bool(verdicts) and sum(verdicts) >= _MIN_SEASONAL_SHARE * len(verdicts)


def _names_a_date(name: str) -> bool:
    """Return whether a name is like `arrival_month`, and unlike `hours_per_week`."""
    words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return bool(words & _CALENDAR_WORDS) and "per" not in words
