"""Turns the oracle's readings into a verdict on one attribute, and says it in words."""

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.confounding import pairs, paper
from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.contrasts import Cell, Contrasts
from xdl_monitor.checks.confounding.direction import Direction
from xdl_monitor.checks.confounding.readability import FAINT, GroupScale, decisions_reveal
from xdl_monitor.checks.confounding.search import SearchResult
from xdl_monitor.checks.confounding.text.exemplars import EditedTexts
from xdl_monitor.checks.confounding.text.pairs import carrier_words
from xdl_monitor.explainers.xgem.exemplars import Exemplars
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import percent, series

_MIN_SHARE_SETTLED = 2 / 3
"""The share of rows whose groups must have a verdict, for the others to be left out of a pass."""
_GROUPS_NAMED = 4


def judge_unreadable(audit: AttributeAudit, plain: GroupScale, *, is_fitted: bool) -> Outcome:
    """Judge an attribute of which the oracle reads no group. It passes if there is none to read."""
    best = int(plain.accuracies.argmax())
    accuracy, (low, high) = float(plain.accuracies[best]), plain.accuracy_interval(best)
    measures = [audit.measure("readability", accuracy, (low, high))]
    skill = f"{percent(accuracy)} accuracy (at most {percent(high)}; a coin gets 50%)"
    unsettled = np.flatnonzero(~plain.is_faint).tolist()
    if not _are_few(audit, unsettled):
        reason = f"there are too few rows to tell whether the inputs reveal it: they give {skill}."
    elif not is_fitted:
        reason = f"its oracle reads it with only {skill}."
    elif audit.context.settings.traffic.kind == "image" or any(
        decisions_reveal(audit, group) for group in range(len(plain.gaps))
    ):
        reason = (
            f"the oracle reads it with only {skill}, but may be missing what the model sees. "
            "Supply one in checks.confounding.oracles."
        )
    else:
        if not unsettled:
            skill = f"guessing it from them has {skill}"
        else:
            skill = f"no guess from them has over {percent(FAINT)} accuracy"
        reason = f"the model's inputs say almost nothing about it: {skill}."
        exempt = {"directional": [audit.attribute.name]}
        return Outcome("passed", reason + _left_out(audit, unsettled), measures, exempt=exempt)
    return Outcome("inconclusive", reason, measures)


def judge_exemplars(
    contrasts: Contrasts, result: SearchResult, read: GroupReader, plain: GroupScale
) -> Outcome:
    """Return the outcome of the worst test. Small groups that are unsettled are left out."""
    audit, readings = contrasts.audit, result.readings
    if readings is None or not contrasts.directions:
        return Outcome("inconclusive", "too few rows look like one of its groups.")
    by_cell = {cell: contrasts.measure(cell) for cell in contrasts.directions}
    settled = [cell for cell, measure in by_cell.items() if measure.verdict != "inconclusive"]
    is_faint = plain.is_faint
    unsettled = sorted({g for c, g in contrasts.cells if (c, g) not in settled and not is_faint[g]})
    looks_strong = any((m.value or 0) > audit.options.strong for m in by_cell.values())
    leaves_out = bool(settled) and _are_few(audit, unsettled) and not looks_strong
    worst = max(settled if leaves_out else by_cell, key=contrasts.gravity)
    measure, direction = by_cell[worst], contrasts.directions[worst]
    verdict, reason = measure.verdict or "inconclusive", _reason(contrasts, worst)
    if verdict == "passed" and not leaves_out:
        verdict, reason = (
            "inconclusive",
            f"too few rows can be tested for {_names(audit, unsettled)}.",
        )
    elif verdict == "passed":
        reason += _left_out(audit, unsettled)
    directional = measure.model_copy(
        update={"name": "directional", "qualifier": None, "verdict": verdict}
    )

    metrics, table = paper.paper_metric(audit, readings)
    measures = [directional, *(by_cell.values() if len(contrasts.cells) > 1 else ()), *metrics]
    is_plausible = np.concatenate([pairs.is_plausible(exemplars) for exemplars in result.exemplars])
    if audit.context.space.column(0) is not None:
        measures.append(audit.measure("plausible_exemplars", is_plausible.mean()))
    examples = pairs.typical_pairs(audit, result.exemplars, readings, is_plausible, direction)
    drawn = [each for each in result.exemplars if isinstance(each, Exemplars)]
    edited = [each for each in result.exemplars if isinstance(each, EditedTexts)]
    flags = []
    if verdict == "flagged":
        if edited:
            carriers = carrier_words(edited, readings, direction)
        else:
            carriers = pairs.find_carriers(drawn, read, direction.group)
        flags.append(_flag(audit, directional, direction, carriers))
    evidence = [*examples, table]
    if audit.values:
        reason += f" {audit.values.band.describe()}"
    elif drawn and not audit.context.space.model.output_spec.has_only_labels:
        evidence.append(paper.confidence_chart(audit, drawn))
    return Outcome(verdict, reason, measures, flags, evidence)


def _are_few(audit: AttributeAudit, groups: list[int]) -> bool:
    """Return whether a pass can do without these groups. Of two groups, it needs both."""
    known = audit.attribute.groups[audit.attribute.groups >= 0]
    if len(audit.attribute.values) == 2:
        return not groups
    return bool(1 - np.isin(known, groups).mean() >= _MIN_SHARE_SETTLED)


def _names(audit: AttributeAudit, groups: list[int]) -> str:
    names = [audit.attribute.values[group] for group in groups]
    return series(names) if len(names) <= _GROUPS_NAMED else f"{len(names)} of its groups"


def _left_out(audit: AttributeAudit, groups: list[int]) -> str:
    return f" That leaves out {_names(audit, groups)}, for lack of evidence." if groups else ""


def _reason(contrasts: Contrasts, cell: Cell) -> str:
    audit, measure = contrasts.audit, contrasts.measure(cell)
    move = _describe_move(audit, measure, contrasts.directions[cell])
    if measure.verdict == "flagged":
        return f"the model decides partly by traits that reveal it: {move}."
    if measure.verdict == "passed":
        return f"the model does not lean strongly on the traits that reveal it: {move}."
    return contrasts.doubts.get(cell) or (
        f"it is too uncertain whether the model leans on the traits that reveal it: {move}. "
        "More rows would tell."
    )


def _describe_move(audit: AttributeAudit, measure: Measure, direction: Direction) -> str:
    name, groups = audit.attribute.name, audit.attribute.values
    classes = [each if audit.values else f"“{each}”" for each in audit.classes]
    sources = [classes[label] for label in audit.common_classes if label != direction.target]
    start = sources[0] if len(sources) == 1 else "another decision"
    others = groups[1 - direction.group] if len(groups) == 2 else "the other groups"
    ends = [others, groups[direction.group]]
    # A code such as 1 means nothing without its column.
    ends = [f"{name} {end}" if end.isdigit() else end for end in ends]
    origin, goal = ends if direction.value >= 0 else ends[::-1]
    low, high = (percent(end or 0) for end in measure.interval or (0, 0))
    return (
        f"small changes that turn {start} into {classes[direction.target]} move a row "
        f"{percent(measure.value or 0)} ({low} to {high}) of the way from looking like {origin} to "
        f"looking like {goal}"
    )


def _flag(
    audit: AttributeAudit, measure: Measure, direction: Direction, carriers: list[str]
) -> Flag:
    name = audit.attribute.name
    through = f", mostly through {series(carriers)}" if carriers else ""
    # A weak oracle gives wide intervals, and a high estimate alone should wake nobody.
    least, _ = measure.interval or (0, 0)
    return Flag(
        measure,
        "critical" if (least or 0) >= audit.options.strong else "warning",
        f"The model decides partly by traits that reveal {name}: "
        f"{_describe_move(audit, measure, direction)}{through}.",
        f"Decide whether the features that reveal {name} are justified; the exemplar pairs show "
        "them. If so, accept this finding. If not, check the training labels for bias, and retrain "
        "on reweighted data or without those features.",
        "attribute",
    )
