"""Counts the decisions that the challenger would change: in which direction, and for whom."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.audit.comparison.sides import Side, renumbered, shared_rows
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.descriptions import Description
from xdl_monitor.checks.shared.groups import attributes
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.config import PolicySettings
from xdl_monitor.data.conditions import rows_meeting
from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask
from xdl_monitor.errors import InputError
from xdl_monitor.explainers.slices import find_slices
from xdl_monitor.models.model import take
from xdl_monitor.results import ChangedDecisions, ChangedRows, Condition, Move
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import exact_interval, normal_interval
from xdl_monitor.stats.metrics import Metric, weighted_mean

_MAX_MOVES = 10
_MAX_GROUPS = 20


@dataclass(frozen=True)
class _Answers:
    """Both models' answers for the `cohort`'s rows, in the current model's order of classes."""

    cohort: Cohort
    before: Floats
    after: Floats
    changed: Mask
    alpha: float

    @property
    def classes(self) -> tuple[str, ...]:
        return self.cohort.space.model.output_spec.classes

    def share(self, marked: Mask, rows: Mask) -> tuple[float, tuple[float, float]]:
        """Return the share of these rows that is marked, and its interval."""
        mean = weighted_mean(marked, rows.astype(float))
        value, size = min(mean.value, 1.0), len(np.unique(self.cohort.clusters[rows]))
        return value, exact_interval(value, self.cohort.error(mean.influence), size, self.alpha)

    def among(self, rows: Mask, name: str, attribute: str | None = None) -> ChangedRows:
        share, interval = self.share(self.changed, rows)
        levels = {}
        if len(self.classes) <= 2:  # more classes have no one direction
            before, after = (self._level(answers, rows) for answers in (self.before, self.after))
            change = after - before
            ends = normal_interval(change.value, self.cohort.error(change.influence), self.alpha)
            if self.classes:  # two shares differ by 1 at most
                ends = max(ends[0], -1.0), min(ends[1], 1.0)
            levels = {"current": before.value, "other": after.value, "shift_interval": ends}
        fields = {"name": name, "attribute": attribute, "coverage": rows.mean()}
        return ChangedRows.model_validate(fields | {"share": share, "interval": interval} | levels)

    def _level(self, answers: Floats, rows: Mask) -> Metric:
        return weighted_mean(answers == 1 if self.classes else answers, rows.astype(float))


def changed_decisions(current: Side, other: Side) -> ChangedDecisions:
    """Compare the decisions on the window's rows that both models scored."""
    rows, other_rows = shared_rows(current.traffic, other.traffic)
    if not len(rows):
        raise InputError(f"{current.path} and {other.path} can score no row in common.")
    is_whole = len(rows) == len(current.traffic.sample)
    cohort = current.traffic if is_whole else current.traffic.take(rows)
    classes = other.result.model.classes, current.result.model.classes
    before = cohort.space.answers
    after = renumbered(other.traffic.space.answers[other_rows], *classes)
    changed = cohort.space.model.task.differ(before, after)
    answers = _Answers(cohort, before, after, changed, current.alpha)

    columns = _columns(other, other_rows) | _columns(current, rows)
    counts = current.result.rows
    overall = answers.among(np.ones(len(rows), bool), "all rows")
    return ChangedDecisions(
        rows=len(rows),
        in_window=counts.in_window,
        count=round(overall.share * counts.usable),
        overall=overall,
        moves=tuple(_moves(answers)),
        segments=tuple(_segments(answers, columns, stream(current.result.seed, "compare halves"))),
        groups=tuple(_groups(answers, current.inputs.settings.policy)),
        unscored_share=max(0.0, other.result.rows.lost_share - counts.lost_share),
    )


def _moves(answers: _Answers) -> Iterator[Move]:
    """Yield the commonest directions of change, the commonest first."""
    task, changed = answers.cohort.space.model.task, answers.changed
    before, after = answers.before, answers.after
    if not answers.classes:
        before, after = np.zeros(len(changed)), np.sign(after - before)
    pairs, sizes = np.unique(np.column_stack([before, after])[changed], axis=0, return_counts=True)
    for old, new in pairs[np.argsort(-sizes, kind="stable")[:_MAX_MOVES]]:
        moved = changed & (before == old) & (after == new)
        share, interval = answers.share(moved, np.ones(len(changed), bool))
        if answers.classes:
            names = str(task.prediction(old)), str(task.prediction(new))
            yield Move(before=names[0], after=names[1], share=share, interval=interval)
        else:
            direction = "higher" if new > 0 else "lower"
            yield Move(before=None, after=direction, share=share, interval=interval)


def _columns(side: Side, rows: Ints) -> dict[str, Column]:
    """Return those rows of a table's columns, or of what describes a text or an image."""
    space = side.traffic.space
    if side.traffic.has_traits:
        return dict(take(Description.of(space).columns(side.traffic), rows))
    if side.inputs.settings.traffic.kind != "table":
        return {}
    columns = {name: space.column(feature) for feature, name in enumerate(space.features)}
    return {name: column.take(rows) for name, column in columns.items() if column is not None}


def _segments(
    answers: _Answers, columns: Inputs, rng: np.random.Generator
) -> Iterator[ChangedRows]:
    """Search half of the rows for where changes gather, and yield what the other half confirms."""
    cohort, changed = answers.cohort, answers.changed
    if not columns:
        return
    is_searched = (rng.random(cohort.independent_rows) < 0.5)[cohort.clusters]
    found = find_slices(columns, changed.astype(float), is_searched.astype(float))
    for conditions in found:
        inside = rows_meeting(conditions, columns)
        tested, rest = inside & ~is_searched, ~inside & ~is_searched
        if len(np.unique(cohort.clusters[tested])) < MIN_ROWS or not rest.any():
            continue
        strict = replace(answers, alpha=answers.alpha / len(found))
        if strict.share(changed, tested)[1][0] > strict.share(changed, rest)[1][1]:
            segment = answers.among(tested, " and ".join(Condition.phrases(conditions)))
            yield segment.model_copy(update={"coverage": float(inside.mean())})


def _groups(answers: _Answers, policy: PolicySettings) -> Iterator[ChangedRows]:
    """Yield the largest groups of each protected attribute."""
    for attribute in attributes(answers.cohort.sample, policy):
        large = attribute.without_small_groups(MIN_ROWS, answers.cohort.clusters)
        sizes = np.bincount(large.groups[large.groups >= 0], minlength=len(large.values))
        for group in sorted(np.argsort(-sizes, kind="stable")[:_MAX_GROUPS]):
            yield answers.among(large.groups == group, large.values[group], attribute.name)
