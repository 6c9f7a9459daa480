"""Explains an audit's rows, picks a few for its report, and gives those their contributions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.shapley_budget import queries_for_pick
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.explainers.base import Explainer, LocalModel
from xdl_monitor.explainers.pick import pick_explanations
from xdl_monitor.explainers.shapley.attribution import Attributor
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.perturbation.capabilities import SupportsPicks
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Attribution
from xdl_monitor.seeds import stream

# The share by which picks that are chosen in advance may add to the explainer's queries.
_EXTRA_FOR_PICKS = 0.2
_MOST_TIMES = 4


@dataclass(frozen=True)
class Picks:
    """The local models of the picked rows, by their positions in `cohort`."""

    cohort: Cohort
    local_models: Mapping[int, LocalModel] = field(default_factory=dict)


def picks_in_advance(space: Space, plan: WorkPlan, explainer: Explainer) -> bool:
    """Return whether the space makes its own picks, before any row is explained."""
    budget, rows = plan.explain.picks, min(plan.explain.rows, len(space.scores))
    # Anchors need the first rows explained, and an explainer that learns needs the whole sample.
    has_room = rows == len(space.scores) or rows - budget >= max(budget, plan.anchors.rows or 0)
    return bool(has_room and budget) and isinstance(space, SupportsPicks) and not explainer.learns


def explain_and_pick(inputs: AuditInputs) -> tuple[list[LocalModel], Picks]:
    """Return the local models of the sample's first rows, and the picks.

    Picks from further on in the sample take the places of the last rows that would be explained.
    """
    traffic, plan = inputs.traffic, inputs.plan
    ids, rng = traffic.sample.ids[: plan.explain.rows], stream(inputs.settings.seed, "explain")
    cohort = inputs.larger or traffic
    rows = []
    if picks_in_advance(traffic.space, plan, inputs.explainer):
        assert isinstance(cohort.space, SupportsPicks)
        rows = cohort.space.picks(plan.explain.picks)
    if not rows:
        first = inputs.explainer.explain(traffic.space, ids, rng)
        picked = pick_explanations([local.explanation for local in first], plan.explain.picks)
        return first, Picks(traffic, {row: first[row] for row in map(ids.index, picked)})

    row_of = {cohort.sample.ids[row]: row for row in rows}
    while len({*ids, *row_of}) > plan.explain.rows and len(ids) > (plan.anchors.rows or 0):
        ids = ids[:-1]
    by_id = dict(zip(ids, inputs.explainer.explain(traffic.space, ids, rng), strict=True))
    explainer = _explainer_of_picks(inputs, len(rows))
    if left := [row for row in row_of if row not in by_id or explainer is not inputs.explainer]:
        others = cohort.take(np.array([row_of[row] for row in left]))
        by_id |= zip(left, explainer.explain(others.space, left, rng), strict=True)
    picks = Picks(cohort, {row: by_id[row_id] for row_id, row in row_of.items()})
    return [by_id[row_id] for row_id in ids], picks


def _explainer_of_picks(inputs: AuditInputs, picks: int) -> Explainer:
    """Give the picks more perturbations, and all of them. People read every weight, not five."""
    plan = inputs.plan.explain
    times = min(_MOST_TIMES, 1 + int(_EXTRA_FOR_PICKS * plan.rows / picks))
    if times == 1:
        return inputs.explainer
    thorough = {"samples": times * plan.samples, "stop_early": False}
    return type(inputs.explainer)(plan.model_copy(update=thorough))


def attribute_picks(inputs: AuditInputs, picks: Picks) -> tuple[Attribution, ...]:
    """Attribute the picked rows' scores. A row with too many parts for the budget is left out."""
    if not (rows := picks.local_models):
        return ()
    space, ids = picks.cohort.space, picks.cohort.sample.ids
    queries = queries_for_pick(inputs.settings, inputs.plan, space, len(rows))
    attributor = Attributor(space, np.arange(len(ids)), queries, inputs.settings.seed)
    found = (attributor.attribute(row, ids[row]) for row in rows)
    return tuple(attribution for attribution in found if attribution.base is not None)
