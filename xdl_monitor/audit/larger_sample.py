"""Draws a larger sample of the window, for work that needs many rows but few queries of each."""

from collections.abc import Sequence
from dataclasses import replace

from xdl_monitor.audit.cohorts import CohortBuilder
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.traffic.reservoir import RowFinder
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.spec import SourceSpec

_TIMES_THE_SAMPLE = 4
_MAX_ROWS, _MAX_CELLS = 40_000, 1_000_000
_LEAST_GROWTH = 1.25
"""Fewer further rows than this gives are not worth another pass over the log."""
_SHARE_OF_EXPLAINING = 0.1


def load_larger_sample(
    builder: CohortBuilder,
    source: TrafficSource,
    spec: SourceSpec,
    traffic: Cohort,
    plan: WorkPlan,
    size: int,
    row_ids: Sequence[str] | None = None,
) -> Cohort | None:
    """Return a uniform sample of up to `size` rows that holds the traffic's, if it can be had.

    With `row_ids`, as a rerun has, the sample is those rows.
    """
    size = size if row_ids is None else len(row_ids)
    if not size:
        return None
    spec, sampler = replace(spec, sample=size), RowFinder(row_ids) if row_ids else None
    try:
        sample = builder.draw(source, spec, traffic.sample.window.until, sampler)
        return builder.cohort_like(traffic, builder.score(sample, spec, replace(plan, sample=size)))
    except InputError:  # such as a limit on size, which the ordinary sample is within
        return None


def size_for_checks(traffic: Cohort, plan: WorkPlan) -> int:
    """Return how many rows to draw, or 0. Where queries are rationed, none are left for this."""
    fit_in_memory = _MAX_CELLS // len(traffic.space.inputs)
    size = min(_TIMES_THE_SAMPLE * plan.sample, _MAX_ROWS, fit_in_memory)
    is_worthwhile = min(size, traffic.sample.rows.in_window) >= _LEAST_GROWTH * plan.sample
    return size if is_worthwhile and plan.queries is None else 0


def size_for_picks(traffic: Cohort, plan: WorkPlan) -> int:
    """Return how many rows to pick from, or 0 for the sample. They cost little beside explaining.

    The whole window is always worth reading, since every seed then gives the same picks.
    """
    affordable = int(_SHARE_OF_EXPLAINING * plan.explain.rows * plan.explain.samples)
    fit_in_memory = _MAX_CELLS // traffic.space.scores.shape[1]
    size = min(_TIMES_THE_SAMPLE * plan.sample, _MAX_ROWS, fit_in_memory, affordable)
    window = traffic.sample.rows.in_window
    return size if window > plan.sample and size >= min(window, _LEAST_GROWTH * plan.sample) else 0
