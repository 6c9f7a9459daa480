"""Turns the time allowed for an audit of a slow model into queries, and shares those out.

Time itself never stops a step, or the result would depend on how busy the machine was.
"""

import math
from dataclasses import dataclass, replace
from time import perf_counter

from xdl_monitor.config import Section, Settings
from xdl_monitor.data.sample import Inputs, count_rows
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.backends.endpoints.meter import DEFAULT_QUERIES
from xdl_monitor.models.model import batches
from xdl_monitor.results.history import AuditHistory

BUDGET_SETTINGS = frozenset({"budget.time", "budget.queries"})

# The rest of the time goes to reading, statistics and reports, and to a machine that gets busier.
_SHARE_OF_TIME_FOR_QUERIES = 0.7
# The explanations get the rest. While that is too little for their rows, the anchors give way to
# a third of their share, and then the checks to what is enough for each sample.
_CHECKS_SHARE, _ANCHORS_SHARE = 0.45, 0.25
_ENOUGH_FOR_CHECKS = 10_000
# Counts are rounded down to these steps, so that two timings of one model mostly give the same.
_STEPS_PER_DOUBLING = 4
_TRIAL_SECONDS = 1.0
_QUERIES_IF_TRIAL_FAILS = 10_000
_ENDPOINT_QUERIES_IF_TRIAL_FAILS = 100_000
# An endpoint's cap also covers faithfulness, canaries and retries, which are not planned here.
_SHARE_OF_CAP_PLANNED = 0.7
_UNLIMITED = 2**62
_MIN_ROWS = 50
# Anchors get the budget of at least this many rows. Rows share one budget, and a small set has no
# cheap rows to leave draws for the hard ones.
_MIN_ROWS_BUDGETED = 10
_MAX_SAMPLE_BYTES = 300_000_000


@dataclass(frozen=True)
class Workload:
    """The work that a modality does when there is time for it, and what one row costs."""

    explained_rows: int
    perturbations: int
    anchored_rows: int
    draws_per_anchor: int
    max_conditions: int
    min_check_queries_per_row: int
    max_check_queries_per_row: int
    min_perturbations: int = 200
    min_anchor_queries: int = 0
    """Fewer would seldom certify a rule, and go to the explanations."""
    bytes_per_row: int = 0
    xgem_queries: int = 0


def affordable_queries(
    backend: Backend, trial: Inputs, settings: Settings, history: AuditHistory
) -> int:
    """Return how many queries fit in `budget.time`, by timing the model on the `trial` rows.

    An earlier audit's count is kept while it is about right, so that a repeat is the same audit.
    An endpoint gets no more than its default cap.
    """
    if settings.budget.queries is not None:
        return settings.budget.queries
    seconds = _SHARE_OF_TIME_FOR_QUERIES * settings.budget.time.total_seconds()
    try:
        queries = max(1.0, seconds / _seconds_per_query(backend, trial))
    except Exception:  # validating the sample comes next, finds the rows at fault and says why
        fallback = (
            _ENDPOINT_QUERIES_IF_TRIAL_FAILS if settings.model.url else _QUERIES_IF_TRIAL_FAILS
        )
        return history.query_budgets.get(backend.identity.sha256) or fallback
    if settings.model.url and queries >= DEFAULT_QUERIES:
        return DEFAULT_QUERIES
    # An endpoint's identity is known only once it has been asked.
    earlier = history.query_budgets.get(backend.identity.sha256)
    if earlier is not None and 1 / 3 < earlier / queries < 4 / 3:
        return min(earlier, DEFAULT_QUERIES) if settings.model.url else earlier
    return int(2 ** (math.floor(_STEPS_PER_DOUBLING * math.log2(queries)) / _STEPS_PER_DOUBLING))


def plan_within_budget(settings: Settings, workload: Workload, queries: int, rows: int) -> WorkPlan:
    """Scale the workload down to `queries`, for a sample of `rows`. A user's own values stand."""
    planned = int(_SHARE_OF_CAP_PLANNED * queries) if settings.model.url else queries
    plan = _share_out(settings, workload, planned, rows)
    if plan == _share_out(settings, workload, _UNLIMITED, rows):
        return plan
    return replace(plan, queries=queries).with_warnings(
        f"The budget allows about {queries:,} queries of this model, so the audit samples "
        f"{min(rows, plan.sample):,} rows, explains {plan.explain.rows:,} with "
        f"{plan.explain.samples:,} perturbations each, and seeks rules for "
        f"{plan.anchors.rows:,}. Raise budget.{'queries' if settings.budget.queries else 'time'} "
        "for more."
    )


def attributes_searched(settings: Settings) -> int:
    """Count the protected attributes and intersections, each of which xGEM searches by itself."""
    policy, only = settings.policy, settings.checks.only
    if only is not None and "confounding" not in only:
        return 0
    pairs = math.comb(len(policy.protected), 2)
    crossed = pairs if policy.intersections is None else len(policy.intersections)
    has_oracles = "oracles" in settings.checks.tables.get("confounding", ())
    return max(len(policy.protected) + crossed, int(has_oracles))


def _share_out(settings: Settings, workload: Workload, queries: int, rows: int) -> WorkPlan:
    # A rerun has every amount set, and must give the checks the same. So these ignore what is set.
    for_anchors = int(queries * _ANCHORS_SHARE)
    least_for_anchors = for_anchors // 3
    spare = queries - min(rows, workload.explained_rows) * workload.min_perturbations
    # The checks' share is split between the traffic, the reference, the labelled rows and xGEM.
    sample_count = 1 + (settings.reference.source is not None) + (settings.labels.delay is not None)
    uses = sample_count + (workload.xgem_queries > 0)
    for_checks = max(_ENOUGH_FOR_CHECKS, (spare - least_for_anchors) // uses)
    for_checks = min(for_checks, int(queries * _CHECKS_SHARE) // uses)
    fit_in_memory = _MAX_SAMPLE_BYTES // max(1, workload.bytes_per_row)
    affordable = min(fit_in_memory, for_checks // workload.min_check_queries_per_row)
    sample = settings.traffic.sample
    if _user_value(settings.traffic, "sample") is None:
        lowered = min(sample, max(_MIN_ROWS, affordable))
        # Another sample may have more rows than this one, so it needs the limit too.
        sample = lowered if lowered < rows or sample_count > 1 else sample
    rows = min(rows, sample)
    useful = max(rows * workload.max_check_queries_per_row, workload.xgem_queries)
    query_limit = max(rows, min(for_checks - rows, useful))
    spent = uses * min(for_checks, query_limit + (rows if sample_count == 1 else sample))

    if _user_value(settings.anchors, "rows") is None:
        for_anchors = min(for_anchors, max(least_for_anchors, spare - spent))
    if for_anchors < workload.min_anchor_queries:
        workload = replace(workload, anchored_rows=0)
    if _anchor_amounts(settings, workload, for_anchors, rows)["rows"]:
        spent += for_anchors
    explain = _explain_amounts(settings, workload, queries - spent, rows)
    anchors = _anchor_amounts(settings, workload, for_anchors, explain["rows"])
    return WorkPlan(
        sample=sample,
        explain=settings.explain.model_copy(update=explain),
        anchors=settings.anchors.model_copy(update=anchors),
        queries=settings.budget.queries,
        query_limit=query_limit,
    )


def _explain_amounts(
    settings: Settings, workload: Workload, queries: int, rows: int
) -> dict[str, int]:
    explained = _user_value(settings.explain, "rows")
    samples = _user_value(settings.explain, "samples")
    if samples is None:
        wanted = min(rows, workload.explained_rows if explained is None else explained)
        # Perturbations give way first, since more rows tell more about the model as a whole.
        affordable = queries // max(1, wanted)
        samples = max(workload.min_perturbations, min(workload.perturbations, affordable))
    if explained is None:
        explained = max(1, min(workload.explained_rows, rows, queries // samples))
    return {"rows": explained, "samples": samples}


def _anchor_amounts(
    settings: Settings, workload: Workload, queries: int, explained: int
) -> dict[str, int]:
    rows = _user_value(settings.anchors, "rows")
    if rows is None:
        # An ordinary row needs about half of what it is allowed.
        affordable = max(1, round(2 * queries / workload.draws_per_anchor))
        rows = min(workload.anchored_rows, explained, affordable)
    draws = min(queries, max(rows, _MIN_ROWS_BUDGETED) * workload.draws_per_anchor)
    defaults = {"budget": max(1, draws), "max_conditions": workload.max_conditions, "beam": 1}
    amounts = {key: _user_value(settings.anchors, key) or value for key, value in defaults.items()}
    return {"rows": rows, **amounts}


def _user_value(section: Section, key: str) -> int | None:
    """Return the value that the user set, or None if the key has its default."""
    return getattr(section, key) if key in section.model_fields_set else None


def _seconds_per_query(backend: Backend, trial: Inputs) -> float:
    """Time a few rounds and take the quickest, as the first also warms the model up."""
    backend.predict(batches(trial, 1)[0])
    rounds: list[float] = []
    while len(rounds) < 3 and sum(rounds) < _TRIAL_SECONDS:
        started = perf_counter()
        backend.predict(trial)
        rounds.append(perf_counter() - started)
    return min(rounds) / count_rows(trial)
