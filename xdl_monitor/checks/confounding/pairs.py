"""Compares rows with their exemplars, to show examples and name what carries the attribute."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np

from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.direction import Direction
from xdl_monitor.checks.confounding.readability import GroupScale
from xdl_monitor.checks.confounding.search import ExemplarSet, Readings
from xdl_monitor.checks.confounding.text.exemplars import EditedTexts
from xdl_monitor.checks.confounding.text.pairs import changed_words
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.data.sample import Floats, Inputs, Mask
from xdl_monitor.explainers.xgem.exemplars import Exemplars
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.results import Evidence, ExemplarPair, PairEvidence
from xdl_monitor.results.wording import cell, count, in_scale, percent

_CELLS_SHOWN = 8
_CARRIERS_NAMED = 3
_MAX_CATEGORIES = 50
_MAX_COLUMNS_PAIRED = 30

_Line = tuple[str, str, str]
"""A label, with its text for the real row and for the exemplar."""


def is_plausible(exemplars: ExemplarSet) -> Mask:
    """Return which exemplars hold only pairs of categories that occur together in the sample."""
    if isinstance(exemplars, EditedTexts):
        return np.ones(len(exemplars.rows), bool)
    sample, drawn = exemplars.manifold.space.inputs, exemplars.decode(exemplars.ends)
    categorical = [
        name
        for name, column in sample.items()
        if not column.is_numeric and len(column.values) <= _MAX_CATEGORIES
    ]
    is_seen = np.ones(len(exemplars.rows), bool)
    for first, second in combinations(categorical[:_MAX_COLUMNS_PAIRED], 2):
        together = np.zeros((len(sample[first].values), len(sample[second].values)), bool)
        together[sample[first].codes, sample[second].codes] = True
        is_seen &= together[drawn[first].codes, drawn[second].codes]
    return is_seen


def find_carriers(exemplar_sets: list[Exemplars], read: GroupReader, group: int) -> list[str]:
    """Name the features whose change, when undone, most often restores the apparent group."""
    restored: Counter[str] = Counter()
    for exemplars in exemplar_sets:
        before, after = exemplars.decode(exemplars.starts), exemplars.decode(exemplars.ends)
        if len(before) == 1:  # such as an image
            continue
        original = read(before, exemplars.rows)[:, group]
        changed = read(after, exemplars.rows)[:, group] != original
        for name, column in before.items():
            undone = read({**after, name: column}, exemplars.rows)[:, group]
            restored[name] += int(np.sum(changed & (undone == original)))
    ranked = restored.most_common(_CARRIERS_NAMED)
    return [name for name, times in ranked if times > ranked[0][1] / 2]


def typical_pairs(
    audit: AttributeAudit,
    exemplar_sets: list[ExemplarSet],
    readings: Readings,
    is_eligible: Mask,
    direction: Direction,
) -> list[Evidence]:
    """Show a pair that gains the class and one that loses it, from inside and outside the group.

    Each moves the oracle by the median of its kind, whatever the verdict is. The mean would often
    be a rare case, between the many rows that change group and the many that do not.
    """
    if len(audit.attribute.values) == 2 and direction.value < 0:  # name the group that gains
        direction = replace(direction, group=1 - direction.group, value=-direction.value)
    starts, ends = (
        chances[..., direction.group].mean(axis=1)
        for chances in (readings.chances.before, readings.chances.after)
    )
    moves, is_member = ends - starts, starts > 0.5
    gains, loses = readings.targets == direction.target, readings.decisions == direction.target
    shown = []
    for kind in (gains & ~is_member, loses & is_member, gains & is_member, loses & ~is_member):
        if len(entries := np.flatnonzero(kind & is_eligible)):
            entry = int(entries[np.abs(moves[entries] - np.median(moves[kind])).argmin()])
            exemplars = exemplar_sets[readings.generators[entry]]
            shown.append(_show_pair(audit, exemplars, readings, entry, direction))
    name = audit.attribute.name
    lead = (
        "Each real row is changed just enough to change the model's answer: if the oracle, which "
        f"guesses {name}, moves one way with one answer and back with the other, the model leans "
        f"on what reveals {name}. These are typical of {count(len(moves), 'pair')}: the middle "
        "case for each direction and starting group."
    )
    title = f"Real rows and their exemplars, for {name}"
    block = PairEvidence(title=title, note=lead, subject=audit.attribute.name, pairs=tuple(shown))
    return [block] if shown else []


def _show_pair(
    audit: AttributeAudit,
    exemplars: ExemplarSet,
    readings: Readings,
    entry: int,
    direction: Direction,
) -> ExemplarPair:
    space, chances = audit.context.space, readings.chances
    rows, pair = readings.rows[[entry]], readings.pairs[[entry]]
    real, end = audit.population.inputs(rows), exemplars.ends[pair]
    if isinstance(exemplars, EditedTexts):
        exemplar, cells = exemplars.decode(end), []
        passages = changed_words(exemplars.lexicon, str(exemplars.starts[pair][0]), str(end[0]))
    else:
        exemplar, passages = exemplars.manifold.decode(end, rows), ()
        cells = _changed_cells(real, exemplar, chances.scale, direction.group)
    looks = chances.before[entry].mean(axis=0), chances.after[entry].mean(axis=0)
    hidden = len(cells) - _CELLS_SHOWN
    return ExemplarPair(
        caption=f"Row {audit.context.traffic.sample.ids[rows[0]]}",
        answers=(
            *_model_answers(audit, readings, entry, exemplar, direction.target),
            *_oracle_answers(audit.attribute, *looks, direction.group),
        ),
        cells=tuple(cells[:_CELLS_SHOWN]),
        pictures=space.display.change(real, exemplar),
        passages=passages,
        note=f"Not shown: {count(hidden, 'more change')}, with less effect on the oracle."
        if hidden > 0
        else "",
    )


def _changed_cells(real: Inputs, exemplar: Inputs, scale: GroupScale, group: int) -> list[_Line]:
    """List the cells that differ, starting with those that move the oracle most."""

    def chance(inputs: Inputs) -> float:
        return float(scale.chances(inputs)[0, :, group].mean())

    effects, reached = {}, chance(exemplar)
    for name, column in real.items():
        if column.values.ndim == 1 and column.codes[0] != exemplar[name].codes[0]:
            effects[name] = abs(reached - chance({**exemplar, name: column}))
    return [
        (name, cell(real[name].cells()[0]), cell(exemplar[name].cells()[0]))
        for name in sorted(effects, key=lambda name: -effects[name])
    ]


def _model_answers(
    audit: AttributeAudit, readings: Readings, entry: int, exemplar: Inputs, target: int
) -> list[_Line]:
    space, row = audit.context.space, readings.rows[entry]
    if values := audit.values:
        ends = values.predicted[row], values.model.score(exemplar)[0, 0]
        start, end = (in_scale(value, values.band.spread) for value in ends)
        return [("The model predicts", start, end)]
    start, end = audit.classes[readings.decisions[entry]], audit.classes[readings.targets[entry]]
    lines = [("The model decides", start, end)]
    if not space.model.output_spec.has_only_labels:
        ends = space.scores[row, target], space.model.score(exemplar)[0, target]
        lines.append((f"Its probability of {audit.classes[target]}", *_percents(*ends)))
    return lines


def _oracle_answers(attribute: Attribute, before: Floats, after: Floats, group: int) -> list[_Line]:
    groups = attribute.values
    # Each group is read against all the rest, so the chances of several groups do not compare.
    rest = groups[1 - group] if len(groups) == 2 else f"not {groups[group]}"
    start, end = (groups[group] if chances[group] > 0.5 else rest for chances in (before, after))
    return [
        ("The oracle guesses", start, end),
        (f"Its probability of {groups[group]}", *_percents(before[group], after[group])),
    ]


def _percents(before: float, after: float) -> tuple[str, str]:
    return percent(before), percent(after)
