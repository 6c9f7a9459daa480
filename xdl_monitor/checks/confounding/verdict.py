"""Turns the oracle's readings of the exemplars into a verdict on one attribute."""

from itertools import product

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.confounding import pairs, paper
from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.direction import Direction, measure_direction
from xdl_monitor.checks.confounding.search import SearchResult
from xdl_monitor.checks.shared.groups import contrasts
from xdl_monitor.data.sample import Mask
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.results import Measure, Verdict
from xdl_monitor.results.wording import series
from xdl_monitor.stats.intervals import at_most

_REASONS = {
    "flagged": "decisions and the look of the attribute change together.",
    "passed": "changing a decision favours no group's look.",
    "inconclusive": "the measure is too near its threshold to tell.",
}
_MILDEST_FIRST: list[Verdict | None] = ["passed", "inconclusive", "flagged"]


def judge_exemplars(
    audit: AttributeAudit, result: SearchResult, read: GroupReader, is_readable: Mask
) -> tuple[Outcome, Direction | None]:
    """Return the attribute's outcome, and the direction that it rests on, if there is one.

    Each class is set against the others, and so is each group that the oracle can read. The worst
    of those tests stands.
    """
    readings, group_names = result.readings, audit.attribute.values
    assert readings is not None
    cells = list(product(contrasts(audit.common_classes), contrasts(range(len(group_names)))))
    clusters, by_direction, untested = audit.context.traffic.clusters, {}, set()
    for target, group in cells:
        if is_readable[group] and (
            direction := measure_direction(readings, target, group, clusters)
        ):
            by_direction[direction] = _judge_direction(audit, direction, len(cells))
        else:
            untested.add(group)
    if not by_direction:
        return Outcome("inconclusive", "too few exemplars look like one of its groups."), None

    def gravity(direction: Direction) -> tuple[int, float]:
        return _MILDEST_FIRST.index(by_direction[direction].verdict), abs(direction.value)

    worst = max(by_direction, key=gravity)
    verdict = by_direction[worst].verdict or "inconclusive"
    reason = _REASONS[verdict]
    if untested:
        names = series(group_names[group] for group in sorted(untested))
        doubt = f"oracle cannot read, or too few exemplars look like, {names}."
        if verdict == "passed":
            verdict, reason = "inconclusive", f"the {doubt}"
        else:
            reason += f" The {doubt}"
    directional = by_direction[worst].model_copy(
        update={"name": "directional", "qualifier": None, "verdict": verdict}
    )

    metrics, table = paper.paper_metric(audit, readings)
    measures = [directional, *(by_direction.values() if len(cells) > 1 else ()), *metrics]
    is_plausible = np.concatenate([pairs.is_plausible(exemplars) for exemplars in result.exemplars])
    if audit.context.space.column(0) is not None:
        measures.append(audit.measure("plausible_exemplars", is_plausible.mean()))
    examples = pairs.typical_pairs(
        audit, result.exemplars, readings, is_plausible, worst, is_flagged=verdict == "flagged"
    )
    flags = []
    if verdict == "flagged":
        carriers = pairs.find_carriers(result.exemplars, read, worst.group)
        flags.append(_flag(audit, directional, worst, carriers))
    evidence = [*examples, table]
    if audit.values:
        reason += f" {audit.values.band.describe()}"
    elif not audit.context.space.model.output_spec.has_only_labels:
        evidence.append(paper.confidence_chart(audit, result.exemplars))
    return Outcome(verdict, reason, measures, flags, evidence), worst


def _judge_direction(audit: AttributeAudit, direction: Direction, tests: int) -> Measure:
    threshold = audit.options.threshold
    interval = direction.interval(threshold, audit.context.alpha / tests)
    name, cell = audit.attribute.name, audit.cell_name(direction.target, direction.group)
    return at_most(threshold, "directional_by_group", name, abs(direction.value), interval, cell)


def _flag(
    audit: AttributeAudit, measure: Measure, direction: Direction, carriers: list[str]
) -> Flag:
    name, groups, classes = audit.attribute.name, audit.attribute.values, audit.classes
    sources = [classes[label] for label in audit.common_classes if label != direction.target]
    start = sources[0] if len(sources) == 1 else "another decision"
    if len(groups) == 2:
        favoured = direction.group if direction.value > 0 else 1 - direction.group
        look = f"like {groups[favoured]} rather than {groups[1 - favoured]}"
    else:
        look = f"{'more' if direction.value > 0 else 'less'} like {groups[direction.group]}"
    through = f", mostly through {series(carriers)}" if carriers else ""
    return Flag(
        measure,
        "critical" if abs(direction.value) >= 2 * audit.options.threshold else "warning",
        f"The model is confounded with {name}: small changes that turn {start} into "
        f"{classes[direction.target]} tend to make a row look {look}{through}.",
        "Check the training labels for bias. Then retrain on reweighted data, or without the "
        f"features that stand in for {name}; the exemplar pairs show them.",
        "attribute",
    )
