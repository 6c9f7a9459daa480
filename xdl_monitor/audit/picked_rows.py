"""Explains an audit's rows, picks a few for its report, and gives those their contributions."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.shapley_budget import queries_for_pick
from xdl_monitor.explainers.base import Explainer, LocalModel
from xdl_monitor.explainers.pick import pick_explanations
from xdl_monitor.explainers.shapley.attribution import Attributor
from xdl_monitor.perturbation.capabilities import SupportsPicks
from xdl_monitor.results import Attribution
from xdl_monitor.seeds import stream

# The share by which picks that are chosen in advance may add to the explainer's queries.
_EXTRA_FOR_PICKS = 0.2
_MOST_TIMES = 4


def explain_and_pick(inputs: AuditInputs) -> tuple[list[LocalModel], dict[int, LocalModel]]:
    """Return the local models of the sample's first rows, and those of the picks by their row.

    Picks from further on in the sample take the places of the last rows that would be explained.
    """
    traffic, rng = inputs.traffic, stream(inputs.settings.seed, "explain")
    count, picks = _pick_in_advance(inputs)
    ids = traffic.sample.ids[:count]
    first = inputs.explainer.explain(traffic.space, ids, rng)
    if not picks:
        explanations = [local.explanation for local in first]
        picks = list(map(ids.index, pick_explanations(explanations, inputs.settings.explain.picks)))
        return first, {row: first[row] for row in picks}
    by_row, explainer = dict(enumerate(first)), _explainer_of_picks(inputs, len(picks))
    if left := [row for row in picks if row >= count or explainer is not inputs.explainer]:
        others = traffic.take(np.array(left))
        by_row |= zip(left, explainer.explain(others.space, others.sample.ids, rng), strict=True)
    return [by_row[row] for row in range(count)], {row: by_row[row] for row in picks}


def _explainer_of_picks(inputs: AuditInputs, picks: int) -> Explainer:
    """Give the picks more perturbations, unless the user set those. People read every weight."""
    plan = inputs.plan.explain
    times = min(_MOST_TIMES, 1 + int(_EXTRA_FOR_PICKS * plan.rows / picks))
    if times == 1 or "samples" in inputs.settings.explain.model_fields_set:
        return inputs.explainer
    return type(inputs.explainer)(plan.model_copy(update={"samples": times * plan.samples}))


def _pick_in_advance(inputs: AuditInputs) -> tuple[int, list[int]]:
    """Return how many first rows to explain, and the space's own picks if they have room."""
    space, budget = inputs.traffic.space, inputs.settings.explain.picks
    rows = min(inputs.plan.explain.rows, len(space.scores))
    anchored = inputs.plan.anchors.rows or 0
    # Anchors need the first rows explained, and an explainer that learns needs the whole sample.
    has_room = rows == len(space.scores) or rows - budget >= max(budget, anchored)
    if not (has_room and budget and isinstance(space, SupportsPicks)) or inputs.explainer.learns:
        return rows, []
    picks, count = space.picks(budget), rows
    while count + sum(row >= count for row in picks) > rows:
        count -= 1
    return count, picks


def attribute_picks(inputs: AuditInputs, picks: Sequence[int]) -> tuple[Attribution, ...]:
    """Attribute the picked rows' scores. A row with too many parts for the budget is left out."""
    if not picks:
        return ()
    space, ids = inputs.traffic.space, inputs.traffic.sample.ids
    queries = queries_for_pick(inputs.settings, inputs.plan, space, len(picks))
    attributor = Attributor(space, np.arange(len(ids)), queries, inputs.settings.seed)
    found = (attributor.attribute(row, ids[row]) for row in picks)
    return tuple(attribution for attribution in found if attribution.base is not None)
