"""Fits the work to a table's width, and says what a very wide one had to give up."""

from dataclasses import replace

from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.table.space import TableSpace
from xdl_monitor.models.outputs.task import MANY_CLASSES

# Each of LIME's samples is also compared with every explained row, so it gets fewer.
_LIME_SHARE = 1 / 200
_MIN_SAMPLES = 1000
# Among few features, noise has few chances to pass for a weight.
_FEW_FEATURES, _SAMPLES_FOR_FEW = 24, 8192
_MAX_FEATURES_HELD = 100


def within_limits(plan: WorkPlan, space: TableSpace) -> WorkPlan:
    """Adjust the plan's defaults to the table's width. A user's own values stand."""
    explain, anchors, cuts = plan.explain, plan.anchors, []
    samples = max(_MIN_SAMPLES, int(_LIME_SHARE * space.query_limit))
    if "samples" not in explain.model_fields_set:
        if len(space.inputs) <= _FEW_FEATURES:
            explain = explain.model_copy(update={"samples": _SAMPLES_FOR_FEW})
        elif samples < explain.samples:
            explain = explain.model_copy(update={"samples": samples})
            cuts.append(f"explain.samples was lowered to {samples:,}")
    # A row near the boundary has an anchor only if a rule may hold every feature.
    can_hold_all = len(space.inputs) <= _MAX_FEATURES_HELD
    if can_hold_all and "max_conditions" not in anchors.model_fields_set:
        most_conditions = max(anchors.max_conditions, len(space.inputs))
        anchors = anchors.model_copy(update={"max_conditions": most_conditions})
    # A row for which this budget runs out says so itself.
    if space.query_limit < anchors.budget and "budget" not in anchors.model_fields_set:
        anchors = anchors.model_copy(update={"budget": space.query_limit})
    if (most := space.max_columns_tested) < len(space.inputs):
        cuts.append(f"the checks test only the forbidden features and the {most:,} most important")
    size = f"{len(space.inputs):,} features"
    if (classes := space.scores.shape[1]) > MANY_CLASSES:
        size += f" and {classes:,} classes"
    warning = f"To limit the time for {size}, {', and '.join(cuts)}."
    limited = replace(plan, explain=explain, anchors=anchors)
    return limited.with_warnings(warning) if cuts else limited
