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
from xdl_monitor.results.wording import class_label, likely, percent, series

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
        reason = f"the oracle that you supplied guesses it with only {skill}."
    elif audit.context.settings.traffic.kind == "image" or any(
        decisions_reveal(audit, group) for group in range(len(plain.gaps))
    ):
        reason = (
            f"the audit can guess it from the inputs with only {skill}, but may be missing what "
            "the model sees. Supply a classifier for it in checks.confounding.oracles."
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
        return Outcome("inconclusive", "too few rows are typical of one of its groups to test it.")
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
    direction = contrasts.directions[cell]
    if measure.verdict == "flagged":
        lean = _describe_lean(audit, measure, direction)
        return f"the model decides partly by traits that reveal it. {lean}"
    first, second = _sides(audit, direction)
    size = (
        f"Changing a row's decision shifts those traits by {_share(measure)} of the real "
        f"difference between {first} and {second}. The limit is "
        f"{percent(audit.options.threshold)}, and over {percent(audit.options.strong)} is strong."
    )
    if measure.verdict == "passed":
        return f"the model does not lean strongly on traits that reveal it. {size}"
    return contrasts.doubts.get(cell) or (
        f"it is not clear whether the model leans on traits that reveal it. {size} "
        "More rows would tell: lengthen traffic.window, or raise traffic.sample."
    )


def _sides(audit: AttributeAudit, direction: Direction) -> tuple[str, str]:
    """Name the two sets of rows that are compared, first the one that the class goes with."""
    names = [class_label(group, audit.attribute.name) for group in audit.attribute.values]
    own = names[direction.group]
    others = names[1 - direction.group] if len(names) == 2 else "the other groups"
    return (own, others) if direction.value >= 0 else (others, own)


def _share(measure: Measure) -> str:
    return percent(measure.value or 0) + likely(measure.interval)


def _describe_lean(audit: AttributeAudit, measure: Measure, direction: Direction) -> str:
    label = str if audit.values else audit.context.space.model.output_spec.class_label
    classes = [label(each) for each in audit.classes]
    sources = [classes[index] for index in audit.common_classes if index != direction.target]
    start = sources[0] if len(sources) == 1 else "another decision"
    first, second = _sides(audit, direction)
    return (
        f"Small changes that turn {start} into {classes[direction.target]} make a row more "
        f"typical of {first}, and changes the other way more typical of {second}. That swing is "
        f"{_share(measure)} of the real difference between the groups."
    )


def _flag(
    audit: AttributeAudit, measure: Measure, direction: Direction, carriers: list[str]
) -> Flag:
    """A lean of any size is a warning: a true predictor can reveal a group, so a person decides."""
    name = audit.attribute.name
    through = f" It runs mostly through {series(carriers)}." if carriers else ""
    return Flag(
        measure,
        "warning",
        f"The model decides partly by traits that reveal {name}. "
        f"{_describe_lean(audit, measure, direction)}{through}",
        "Decide whether those traits are a justified basis for decisions; the report shows rows "
        "before and after such changes. If so, accept this finding. If not, check the training "
        "labels for bias, and retrain on reweighted data or without those features.",
        "attribute",
    )
