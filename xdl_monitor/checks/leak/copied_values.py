"""Finds the true value among the model's inputs: as it is, rescaled, with noise, or in parts.

Predicting it well is not enough. A column that a formula turns into the value is no copy.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.stats import rankdata

from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.checks.leak.likeness import EXACT_LIKENESS, MAX_LIKENESS, copy_clue
from xdl_monitor.data.sample import Floats
from xdl_monitor.results.wording import number
from xdl_monitor.stats.folds import explained_share
from xdl_monitor.stats.intervals import mean_error, normal_interval

# Sound pairs, such as a flight's distance and its time in the air, come close to this in rank.
_MIN_RESCALED_LIKENESS = 0.9
_MIN_SQUARED_CORRELATION = 0.85
_FORECAST_ALPHA = 0.02
_MAX_PARTS = 8
_MAX_VARIANCE_LEFT_BY_PART = 0.95
_EXPLAINING_COLUMNS = 5
_MAX_NOISE_EXPLAINED = 0.2


def find_copied_values(cases: Cases, columns: Sequence[int], alpha: float) -> list[Clue]:
    """Return a clue for each column, or sum of columns, that looks like the true value."""
    numbers = {f: values for f in columns if (values := cases.numbers(f)) is not None}
    clues = _sum_of_parts(cases, numbers, alpha)
    for feature, values in numbers.items():
        others = [other for other in columns if other != feature]
        copies = [
            clue
            for clue, errors in _readings(cases, feature, values, alpha)
            if _is_noise(cases, errors, others)
        ]
        clues += sorted(copies, key=lambda clue: clue.measure.value or 0)[-1:]
    return clues


def _readings(
    cases: Cases, feature: int, values: Floats, alpha: float
) -> Iterator[tuple[Clue, Floats]]:
    """Yield a clue, and each row's error, for each way in which the column is like the outcome."""
    name = cases.name(feature)
    likeness, interval = _likeness(cases, values, cases.outcomes, alpha)
    if likeness > MAX_LIKENESS:
        if _is_forecast(cases, values, likeness):
            return
        claim = f"{name} equals the outcome"
        if likeness < EXACT_LIKENESS:
            claim += f", give or take {number((1 - likeness) * float(cases.outcomes.std()), 2)}"
        yield copy_clue(cases, [feature], likeness, interval, f"{claim}."), values - cases.outcomes
    ranks = rankdata(values)
    correlation = np.corrcoef(ranks, cases.ranks)[0, 1] if np.ptp(ranks) else 0
    if likeness >= EXACT_LIKENESS or correlation**2 < _MIN_SQUARED_CORRELATION:
        return
    # The ranks that the column would have as a logarithm or a band of the outcome.
    ideal = np.empty(len(ranks))
    ideal[np.argsort(np.sign(correlation) * cases.ranks, kind="stable")] = np.sort(ranks)
    likeness, interval = _likeness(cases, ranks, ideal, alpha)
    if likeness >= _MIN_RESCALED_LIKENESS:
        claim = f"{name} is the outcome on another scale (rank correlation {correlation:.3f})."
        yield copy_clue(cases, [feature], likeness, interval, claim), ranks - ideal


def _is_forecast(cases: Cases, values: Floats, likeness: float) -> bool:
    """Return whether the outcome is the column plus noise, rather than the other way round.

    A forecast, a list price or last month's value falls short of the extremes. The slope of its
    errors on the outcome is minus their share of its variance, where a noisy copy's is 0.
    """
    errors, outcomes = values - cases.outcomes, cases.outcomes - cases.outcomes.mean()
    terms = (errors - errors.mean()) * outcomes / outcomes.var()
    slope = float(terms.mean())
    error = mean_error(terms - slope * outcomes**2 / outcomes.var(), cases.clusters)
    _, high = normal_interval(slope, error, _FORECAST_ALPHA)
    # A slope that is far steeper than that is a copy on a smaller scale.
    return -2 * (1 - likeness) ** 2 < high < 0


def _is_noise(cases: Cases, errors: Floats, others: Sequence[int]) -> bool:
    """Return whether the other columns fail to explain the errors. In a formula, they would."""
    fits = [explained_share(cases.levels(f), errors[:, None], cases.clusters)[0] for f in others]
    return sum(sorted(fits)[-_EXPLAINING_COLUMNS:]) <= _MAX_NOISE_EXPLAINED


def _sum_of_parts(cases: Cases, numbers: Mapping[int, Floats], alpha: float) -> list[Clue]:
    """Add and subtract columns, the most helpful first, to see if they make up the outcome."""
    signs: dict[int, int] = {}
    rest = cases.outcomes
    for _ in range(min(_MAX_PARTS, len(numbers))):
        variance, feature, sign = min(
            (float(np.var(rest - sign * values)), feature, sign)
            for feature, values in numbers.items()
            for sign in (1, -1)
            if feature not in signs
        )
        if variance >= _MAX_VARIANCE_LEFT_BY_PART * np.var(rest):
            break
        signs[feature], rest = sign, rest - sign * numbers[feature]
    likeness, interval = _likeness(cases, cases.outcomes - rest, cases.outcomes, alpha)
    if len(signs) < 2 or likeness < EXACT_LIKENESS:
        return []
    # The table's order does not change between windows, so the finding keeps its subject.
    parts = sorted(signs)
    added, subtracted = ([cases.name(f) for f in parts if signs[f] == sign] for sign in (1, -1))
    formula = " - ".join([" + ".join(added), *subtracted]).strip()
    return [copy_clue(cases, parts, likeness, interval, f"{formula} equals the outcome.")]


def _likeness(
    cases: Cases, copy: Floats, original: Floats, alpha: float
) -> tuple[float, tuple[float, float]]:
    """Return 1 minus the copy's root mean squared error in standard deviations, and an interval."""
    errors, totals = (copy - original) ** 2, (original - original.mean()) ** 2
    ratio = float(errors.sum() / totals.sum())
    error = mean_error(errors - ratio * totals, cases.clusters) / float(totals.mean())
    low, high = normal_interval(ratio, error, 2 * alpha)
    return 1 - ratio**0.5, (1 - high**0.5, 1 - max(0, low) ** 0.5)
