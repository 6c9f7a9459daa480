"""Finds values that give a class away: a range, a category, or having any value at all.

It takes more to open a finding than to keep one that `is_open`, so that it does not flap.
"""

import numpy as np
from scipy.stats import binom

from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results import Measure, Severity
from xdl_monitor.results.wording import cell, likely, percent, subject_label
from xdl_monitor.stats.folds import held_out_sums
from xdl_monitor.stats.intervals import at_most, share_interval, verdict_below

_MIN_ROWS_PER_LEVEL = 12
_MAX_IMPURITY = 0.02
# A level is proved impure if a pure one would hold so many other rows less often than this.
_IMPURE_BY_CHANCE = 0.05

_MIN_ROWS_PER_CATEGORY = 30
_MAX_CODES = 12
"""A number with no more values than this is taken for a category's code."""
_TELLING_SHARE = 0.9
_MAX_CATEGORY_SHARE = 0.75
_MAX_USUAL_SHARE = 0.6

_MIN_AMOUNTS = 5
_MIN_SHARE_PRESENT = 0.1
_TELLING_PRESENCE = 0.05
_MIN_STRAY_PRESENCE = 0.2
_ALARMING_SHARE_PRESENT = 0.25


def certain_share(cases: Cases, feature: int, limit: float, alpha: float) -> Clue:
    """Measure the largest share of a class that lies in levels which hold almost no other class."""
    levels, clusters, weights = cases.levels(feature), cases.clusters, cases.weights
    level_weights = held_out_sums(levels, weights, clusters)
    is_large = held_out_sums(levels, np.ones(len(levels)), clusters) >= _MIN_ROWS_PER_LEVEL
    is_certain: dict[int, Mask] = {}
    possible_share = 0.0
    for label, members in cases.members.items():
        # If the other outcomes are rare, 2% of them is no purer than the traffic as a whole.
        impurity = min(_MAX_IMPURITY, np.average(~members, weights=weights) / 10)
        class_weights = held_out_sums(levels, members * weights, clusters)
        is_pure = is_large & (class_weights >= (1 - impurity) * level_weights)
        # Small levels can be pure by luck. The held-out rows then include other classes.
        is_pure &= weights[is_pure & ~members].sum() <= 2 * impurity * weights[is_pure].sum()
        is_certain[label] = is_pure[members]
        may_be_pure = is_large & _may_be_pure(levels, members, weights, impurity)
        possible_share = max(possible_share, float(may_be_pure[members].mean()))
    label = max(is_certain, key=lambda label: is_certain[label].mean())
    certain = is_certain[label].astype(float)
    low, high = share_interval(certain, clusters[cases.members[label]], 2 * alpha)
    # In a small sample, one stray row makes a whole level look impure. That must not clear it.
    interval = low, max(high, possible_share) if possible_share > limit else high
    name, about, share = cases.name(feature), cases.space.about(feature), float(certain.mean())
    what = subject_label(name, about)
    what = what if about in ("feature", "region") else f"having or lacking {what}"
    claim = (
        f"By itself, {what} picks out {percent(share)} of the rows whose "
        f"outcome is {cases.class_label(label)}{likely(interval)}, and almost no others."
    )
    # A sound column can do this on an easy table. A single word hardly can.
    severity: Severity = "warning" if cases.space.column(feature) is None else "info"
    return Clue(at_most(limit, "certain_share", name, share, interval), (feature,), claim, severity)


def _may_be_pure(levels: Ints, members: Mask, weights: Floats, impurity: float) -> Mask:
    """Return which rows lie in a level whose other classes are too few to prove it impure."""
    odds = impurity / (1 - impurity) * _weight_ratio(members, weights)
    sizes, others = np.bincount(levels), np.bincount(levels, ~members)
    # Levels that are too small to prove it alone may prove it together, so the purest are pooled.
    order = np.argsort(others / np.maximum(sizes, 1), kind="stable")
    chances = binom.sf(others - 1, sizes, odds / (1 + odds))
    pooled = binom.sf(others[order].cumsum() - 1, sizes[order].cumsum(), odds / (1 + odds))
    chances[order] = np.minimum(chances[order], pooled)
    return np.asarray(chances > _IMPURE_BY_CHANCE)[levels]


def _weight_ratio(members: Mask, weights: Floats) -> float:
    """Return the factor that turns a class's odds in a stratified sample into those in traffic."""
    return float(weights[members].mean() / weights[~members].mean())


def telling_category(cases: Cases, feature: int, alpha: float, *, is_open: bool) -> Clue | None:
    """Find a category in which nearly every row has a class that is not the rule overall."""
    column, name = cases.column(feature), cases.name(feature)
    counts = column.counts()
    is_category = counts >= _MIN_ROWS_PER_CATEGORY
    if column.is_numeric and np.count_nonzero(counts) > _MAX_CODES:
        is_category &= column.is_missing
    unusual = {
        label: members
        for label, members in cases.members.items()
        if np.average(members, weights=cases.weights) <= _MAX_USUAL_SHARE
    }
    clues = []
    for code in np.flatnonzero(is_category & (counts < len(cases))):
        rows = column.codes == code
        for label, members in unusual.items():
            share = float(np.average(members[rows], weights=cases.weights[rows]))
            if share < (_MAX_CATEGORY_SHARE if is_open else _TELLING_SHARE):
                continue
            elsewhere = float(np.average(members[~rows], weights=cases.weights[~rows]))
            ratio = _weight_ratio(members, cases.weights)
            in_sample = share_interval(members[rows].astype(float), cases.clusters[rows], 2 * alpha)
            low, high = (ratio * end / (ratio * end + 1 - end) for end in in_sample)
            measure = at_most(_MAX_CATEGORY_SHARE, "category_share", name, share, (low, high))
            claim = (
                f"Where {name} is {cell(column.values[code])}, the outcome is "
                f"{cases.class_label(label)} in {percent(share)} of rows{likely((low, high))}, "
                f"against {percent(elsewhere)} elsewhere."
            )
            clues.append((low, Clue(measure, (feature,), claim)))
    return max(clues, key=lambda item: item[0])[1] if clues else None


def telling_presence(cases: Cases, feature: int, alpha: float, *, is_open: bool) -> Clue | None:
    """Find an amount or a date that is blank or zero unless the row has one class."""
    is_present, name = ~cases.is_blank(feature), cases.name(feature)
    if len(np.unique(cases.column(feature).codes[is_present])) < _MIN_AMOUNTS:
        return None
    label, members = max(cases.members.items(), key=lambda item: is_present[item[1]].mean())
    share, elsewhere = (float(is_present[rows].mean()) for rows in (members, ~members))
    most = _MIN_STRAY_PRESENCE if is_open else _TELLING_PRESENCE
    if share < _MIN_SHARE_PRESENT or elsewhere > most * share:
        return None
    (low, high), (low_elsewhere, high_elsewhere) = (
        share_interval(is_present[rows].astype(float), cases.clusters[rows], 2 * alpha)
        for rows in (members, ~members)
    )
    interval = low_elsewhere / high, high_elsewhere / low
    measure = Measure(
        name="stray_presence",
        subject=name,
        value=elsewhere / share,
        interval=interval,
        threshold=_MIN_STRAY_PRESENCE,
        verdict=verdict_below(interval, _MIN_STRAY_PRESENCE),
    )
    claim = (
        f"{name} has a value in {percent(share)} of the rows whose outcome is "
        f"{cases.class_label(label)}{likely((low, high))}, but is blank or zero in "
        f"{percent(1 - elsewhere)} of the others."
    )
    is_alarming = interval[1] < _TELLING_PRESENCE and share >= _ALARMING_SHARE_PRESENT
    return Clue(measure, (feature,), claim, "warning" if is_alarming else "info")
