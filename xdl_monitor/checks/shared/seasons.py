"""Finds the features that a window is too short to judge, because they follow the calendar."""

from collections.abc import Iterable

from xdl_monitor.checks.cohort import Cohort

_MIN_DAYS = 30


def seasonal_features(
    features: Iterable[int], cohort: Cohort, reference: Cohort | None
) -> set[int]:
    """Return those whose value the day decides, if the cohort has too few days to compare.

    A week holds seven readings of the weather, however many rows it has. The reference is asked
    only where the cohort cannot tell, since a column that broke no longer follows the calendar.
    """
    if cohort.days is None:
        is_dated = cohort.sample.times is not None
        return {f for f in features if is_dated and reference and reference.follows_calendar(f)}
    if cohort.days.max() + 1 >= _MIN_DAYS:
        return set()
    return {feature for feature in features if cohort.follows_calendar(feature)}
