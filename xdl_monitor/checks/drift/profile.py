"""Measures what the drift check compares: each feature's reliance, missing rate and flip rate."""

from collections.abc import Sequence

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.names import is_missing
from xdl_monitor.data.sample import Floats
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.results import Estimate, Measure, Profile
from xdl_monitor.results.wording import cell
from xdl_monitor.stats.intervals import mean_error, normal_interval

MIN_FLIP_RATE_SHIFT = 0.01
"""The smallest change in a flip rate that matters."""
IS_MARK = "is_mark"
"""The statistic that only a mark has. It tells a tag from the region whose name it takes."""

_SHOWN_ALPHA = 0.05


def measure_profile(features: Sequence[int], cohort: Cohort) -> Profile:
    """Measure each feature's reliance, missing rate and flip rate."""

    def mean(values: Floats, error_factor: float = 1) -> Estimate:
        error = cohort.error((values - values.mean()) / len(values))
        least_error = error_factor * mean_error(values, cohort.clusters)
        return Estimate(float(values.mean()), max(error, least_error))

    profile: Profile = {}
    for feature in features:
        # Each row is both replaced and used as a replacement, which doubles the error of reliance.
        statistics = {"reliance": mean(cohort.reliance.sizes(feature), error_factor=2)}
        if (column := cohort.space.column(feature)) is not None:
            is_blank = column.is_missing
            if not column.is_numeric:  # a model may have a category of its own for it, such as `?`
                is_blank = is_blank | [is_missing(cell(value)) for value in column.values]
            statistics["missing_rate"] = mean(is_blank[column.codes].astype(float))
        statistics["flip_rate"] = Estimate(cohort.reliance.flip_rate(feature))
        if isinstance(cohort.space, SupportsMarks) and cohort.space.is_mark(feature):
            statistics[IS_MARK] = Estimate(1.0)
        profile[cohort.space.features[feature]] = statistics
    return profile


def as_measures(profile: Profile) -> list[Measure]:
    return [
        Measure(
            name=name,
            subject=subject,
            value=value,
            interval=None if name == "flip_rate" else normal_interval(value, error, _SHOWN_ALPHA),
        )
        for subject, statistics in profile.items()
        for name, (value, error) in statistics.items()
        if name != IS_MARK
    ]


def estimate_of(profile: Profile, name: str, statistic: str) -> Estimate:
    """Return a feature's statistic, which is 0 if the model does not take the feature."""
    return profile.get(name, {}).get(statistic, Estimate(0.0))
