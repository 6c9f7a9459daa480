"""Shares out the queries that a table's endpoint may be sent.

The cap protects production, so it overrides even the amounts that the audit file asks for.
"""

import numpy as np

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Sample
from xdl_monitor.modalities.budget import attributes_searched
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.table.effects import has_many_categories
from xdl_monitor.modalities.table.space import REPLACEMENTS, affordable_columns

# Faithfulness takes a quarter as much as reliance. What is left goes to canaries and retries.
_RELIANCE_SHARE, _EXPLAIN_SHARE, _ERASURE_SHARE, _ANCHORS_SHARE = 0.64, 0.03, 0.04, 0.1
_XGEM_SHARE = 0.25
_XGEM_SHARE_FROM_RELIANCE = 0.8 * _XGEM_SHARE  # the rest comes from faithfulness
_XGEM_QUERIES_NEEDED = 20_000
_MIN_SAMPLES, _MAX_SAMPLES = 200, 8192
_ERASURE_QUERIES_PER_ROW = 7 * REPLACEMENTS
_DRAWS_PER_ANCHOR = 2500
# Each row is also scored as it is, twice more to see that it repeats, and once repaired.
_OTHER_QUERIES_PER_ROW = 4
_ROWS_INSPECTED = 200
# A little above where the outcomes get a sample of their own, since few rows are inspected.
_COMMON_OUTCOME, _WELL_LABELLED = 0.2, 0.95


def plan_for_endpoint(settings: Settings, sample: Sample, queries: int) -> WorkPlan:
    """Fit the work to `queries`. A rerun with the recorded amounts gets the same plan."""
    searches = attributes_searched(settings)
    for_xgem = int(_XGEM_SHARE * queries) // max(1, searches)
    runs_xgem = searches > 0 and for_xgem >= _XGEM_QUERIES_NEEDED
    for_reliance = int(queries * (_RELIANCE_SHARE - runs_xgem * _XGEM_SHARE_FROM_RELIANCE))
    query_limit = for_reliance // _samples_measured(settings, is_stratified=True)
    samples = _samples_measured(settings, is_stratified=_may_be_stratified(sample))
    affordable = for_reliance // (samples * _queries_per_row(settings, sample, query_limit))
    explain, anchors = settings.explain, settings.anchors
    pool = max(_MIN_SAMPLES, min(_MAX_SAMPLES, int(_EXPLAIN_SHARE * queries)))
    explained = max(1, int(_ERASURE_SHARE * queries) // _ERASURE_QUERIES_PER_ROW)
    draws = min(anchors.budget, max(1, int(_ANCHORS_SHARE * queries)))
    anchored = anchors.rows and min(anchors.rows, max(1, draws // _DRAWS_PER_ANCHOR))
    plan = WorkPlan(
        sample=min(settings.traffic.sample, max(1, affordable)),
        explain=explain.model_copy(
            update={"rows": min(explain.rows, explained), "samples": min(explain.samples, pool)}
        ),
        anchors=anchors.model_copy(update={"rows": anchored, "budget": draws}),
        queries=queries,
        query_limit=query_limit,
        xgem_limit=for_xgem,
    )
    if plan.sample >= len(sample):
        return plan
    return plan.with_warnings(
        f"The endpoint is sent at most {queries:,} rows, so the audit samples {plan.sample:,} "
        f"and explains {min(plan.sample, plan.explain.rows):,}. Raise budget.queries for more."
    )


def _samples_measured(settings: Settings, *, is_stratified: bool) -> int:
    """Count the samples on which reliance is measured. Distilling a tree costs as much as one.

    The reference's labelled rows are left out, as they are measured only for features in doubt.
    """
    has_outcomes = settings.traffic.label is not None
    has_reference = settings.reference.source is not None
    by_outcome = has_outcomes * (is_stratified or settings.labels.delay is not None)
    return 1 + by_outcome + has_reference + (settings.summaries.tree_depth > 0)


def _may_be_stratified(sample: Sample) -> bool:
    """Tell whether outcomes are so few or so rare that they may get a sample of their own."""
    if sample.labels is None:
        return True
    labels = sample.labels.take(slice(_ROWS_INSPECTED))
    counts = labels.counts()[~labels.is_missing]
    counts = counts[counts > 0]
    is_well_labelled = counts.sum() >= _WELL_LABELLED * len(labels)
    return not (
        is_well_labelled and len(counts) > 1 and counts.min() >= _COMMON_OUTCOME * len(labels)
    )


def _queries_per_row(settings: Settings, sample: Sample, query_limit: int) -> int:
    """Return the most queries that one row can take, if the costliest columns are tested."""
    costs = np.sort(
        [
            min(REPLACEMENTS, len(column.values) - 1) + has_many_categories(column)
            for column in sample.features.values()
        ]
    )
    together = REPLACEMENTS * bool(settings.policy.forbidden)
    return int(costs[-affordable_columns(query_limit) :].sum()) + together + _OTHER_QUERIES_PER_ROW
