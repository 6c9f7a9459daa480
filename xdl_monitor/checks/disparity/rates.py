"""Computes a selection rate or an error rate for each group, with Fairlearn."""

import numpy as np

from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Ints, Mask
from xdl_monitor.stats.intervals import exact_interval, mean_error
from xdl_monitor.stats.proportions import Rate

_ALPHA = 0.05


def rates_by_group(
    metric: str, attribute: Attribute, is_positive: Mask, selected: Mask, clusters: Ints
) -> dict[str, Rate]:
    """Return Fairlearn's `metric` for each group, with a 95% interval.

    A group is left out if too few of its rows are in the metric's denominator.
    """
    from fairlearn import metrics

    denominators = {"false_positive_rate": ~is_positive, "false_negative_rate": is_positive}
    is_counted = (attribute.groups >= 0) & denominators.get(metric, True)
    rate_of, rates = getattr(metrics, metric), {}
    for group in np.unique(attribute.groups[is_counted]):
        in_group = is_counted & (attribute.groups == group)
        if (independent := len(np.unique(clusters[in_group]))) >= MIN_ROWS:
            value = rate_of(1 * is_positive[in_group], 1 * selected[in_group], pos_label=1)
            error = mean_error(1.0 * selected[in_group], clusters[in_group])
            interval = exact_interval(value, error, independent, _ALPHA)
            rows = int(in_group.sum())
            rates[attribute.values[group]] = Rate(float(value), interval, rows, error, independent)
    return rates
