"""Says, for each kind of finding, what it means for a row to be affected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.disparity import Disparity
from xdl_monitor.checks.disparity.selections import selections
from xdl_monitor.checks.inputs import InputFaults
from xdl_monitor.checks.inputs.faults import EVERY_VALUE, quoted, rows_with
from xdl_monitor.checks.inputs.marginal import cells_of
from xdl_monitor.checks.inputs.media.judge import rows_of
from xdl_monitor.checks.inputs.profile import respelled_rows
from xdl_monitor.checks.replay.check import Replay, file_answers
from xdl_monitor.checks.shared.descriptions import Description
from xdl_monitor.checks.shared.groups import attributes, intersections
from xdl_monitor.checks.shared.logged import compare_with_log
from xdl_monitor.data.conditions import can_apply, rows_meeting
from xdl_monitor.data.sample import Floats, Mask, Sample
from xdl_monitor.errors import InputError
from xdl_monitor.impact.erasure import erased_together
from xdl_monitor.impact.removal import Removal, decided_otherwise, features_named, names_behind
from xdl_monitor.modalities.table.space import REPLACEMENTS
from xdl_monitor.results import Affected, Condition, Finding
from xdl_monitor.results.wording import number, series


@dataclass(frozen=True)
class Definition:
    """Which rows a finding affects.

    Attributes
    ----------
    words
        Completes "the rows ...".
    ids_in
        Returns the affected ids of any rows, given the model's scores for them if it asks for any.
    queries
        The most model queries that a row takes. With 0, the scores are empty.
    note
        What else to know about these rows.
    reads_files
        Whether `ids_in` needs the images that the rows point to, even without queries.
    """

    words: str
    ids_in: Callable[[Sample, Floats], Sequence[str]]
    queries: int = 0
    note: str = ""
    reads_files: bool = False


def refuse_if_without_rows(finding: Finding) -> None:
    """Raise `InputError` for a finding that singles out no rows. This needs nothing loaded."""
    named = f"The {finding.kind} finding {finding.id}"
    if finding.kind == Disparity.name and not (finding.affected and finding.affected.values):
        raise InputError(f"{named} was stored without its group. Audit the window again.")
    if finding.measure == "broken_ties":
        raise InputError(
            f"{named} has no rows of its own: each value of {finding.subject} looks sound by "
            "itself, so any row may have another's."
        )
    if finding.about == "input" and finding.affected is None:
        raise InputError(
            f"{named} has no rows of its own: it rests on how many rows look changed, or could not "
            "be read, and not on a sign that each of them has."
        )
    has_rows = (
        finding.about not in ("model", "attribute")
        or finding.conditions
        or finding.kind in (Replay.name, Disparity.name)
        or finding.measure in ("joint_flip_rate", "direct_flip_rate")
    )
    if not has_rows:
        raise InputError(
            f"{named} is about the model as a whole, and has no rows of its own. Ask for those of "
            "a finding about a feature, a segment or a group."
        )


def define(finding: Finding, audited: Context) -> Definition:
    """Return the definition for a finding, given the sample of the audit that raised it."""
    if conditions := finding.conditions:
        return _segment(conditions, audited)
    if finding.kind == Replay.name:
        return _other_answers(audited)
    if finding.kind == Disparity.name:
        return _groups(finding, audited)
    if finding.about == "input":
        return _with_sign(finding, audited)
    if finding.kind == InputFaults.name:
        return _broken_values(finding)
    return _changed_decisions(finding, audited)


def _where(words: str, marks: Callable[[Sample], Mask], note: str = "") -> Definition:
    """Define rows by their cells alone."""
    return Definition(words, lambda rows, _: list(compress(rows.ids, marks(rows))), note=note)


def _segment(conditions: Sequence[Condition], audited: Context) -> Definition:
    space, words = audited.space, f"where {' and '.join(Condition.phrases(conditions))}"
    if not audited.traffic.has_traits:
        return _where(words, lambda rows: rows_meeting(conditions, rows.features))
    description = Description.of(space, conditions)
    if not can_apply(conditions, description.columns(audited.traffic)):
        raise InputError(f"The log no longer holds rows {words}.")

    def marks(rows: Sample) -> Mask:
        unscored = space.for_sample(rows.features, np.zeros((len(rows), space.scores.shape[1])))
        part = Cohort(rows, unscored, np.full(len(rows), np.nan))
        return rows_meeting(conditions, description.columns(part))

    return replace(_where(words, marks), reads_files=True)


def _changed_decisions(finding: Finding, audited: Context) -> Definition:
    space, settings, names = audited.space, audited.settings, names_behind(finding, audited)
    if not (features := features_named(space, names)):
        raise InputError(f"{finding.subject!r} is no feature of the rows that the log now holds.")
    removal = Removal.of(space, names, settings.seed)

    def ids_in(rows: Sample, scores: Floats) -> list[str]:
        if removal:
            return list(compress(rows.ids, removal.changed(rows.features, scores)))
        # Words and regions are taken out of each row in its own way.
        without = erased_together(space.for_sample(rows.features, scores), features, settings.seed)
        return list(compress(rows.ids, decided_otherwise(space.model, scores, without)))

    labels = series(audited.subject_label(audited.name(feature)) for feature in features)
    is_words = all(space.about(feature) in ("word", "concept", "pattern") for feature in features)
    what = "decision" if space.model.output_spec.classes else "value, by a clear margin,"
    return Definition(
        f"whose {what} changes without {labels}",
        ids_in,
        1 + (len(removal.stand_ins) if removal else 1 if is_words else REPLACEMENTS),
    )


def _other_answers(audited: Context) -> Definition:
    def ids_in(rows: Sample, scores: Floats) -> list[str]:
        assert rows.served is not None
        if rows.served.is_missing.all():
            return []
        part = audited.space.for_sample(rows.features, scores)
        _, _, differs = compare_with_log(part, rows.served, file_answers(audited, part))
        return list(compress(rows.ids, differs))

    return Definition("whose logged answer is not the audited model's", ids_in, 1)


def _groups(finding: Finding, audited: Context) -> Definition:
    assert finding.affected is not None
    policy, groups = audited.settings.policy, finding.affected.values

    def marks(rows: Sample) -> Mask:
        singles = attributes(rows, policy, like=audited.traffic.sample)
        by_name = {each.name: each for each in (*singles, *intersections(singles, policy))}
        attribute = by_name[finding.subject]
        wanted = [index for index, name in enumerate(attribute.values) if name in groups]
        return np.isin(attribute.groups, wanted)

    names = " or ".join(map(str, groups))
    note = "That is everyone in the group, whatever their decision."
    is_named = audited.settings.checks.tables.get(Disparity.name, {}).get("favourable")
    if not is_named and finding.measure.endswith("impact_ratio"):
        space = audited.space
        assumed = next(s for s in selections(space, None) if s.selects(space.answers).any())
        note += (
            f" It is the group that seldom gets {assumed.name}. If people hope for another "
            "decision, set checks.disparity.favourable and audit again."
        )
    is_band = names.startswith(f"{finding.subject} ")  # such as "age under 30"
    return _where(
        f"with {names}" if is_band else f"whose {finding.subject} is {names}", marks, note
    )


def _with_sign(finding: Finding, audited: Context) -> Definition:
    """Define the broken texts or images by the sign that the finding counted."""
    kind, sign = audited.settings.traffic.kind, finding.affected
    assert sign is not None

    def ids_in(rows: Sample, _: Floats) -> list[str]:
        (named,) = (each for each in rows_of(rows, kind) if each.subject == finding.subject)
        return list(compress(rows.ids, named.marked(sign)))

    words = f"whose {finding.subject} has the sign that the finding describes"
    note = "Any that would have been so without the fault are among them."
    # Only rows that are scored have their files read.
    return Definition(words, ids_in, int(audited.modality.has_image_files), note)


def _broken_values(finding: Finding) -> Definition:
    name, broken = finding.subject, finding.affected
    if finding.measure == "refused_rows":
        words = f"that get no answer because of their {name}"
        return Definition(words, lambda rows, _: rows.refused.get(name, ()), 1)
    if finding.measure == "swapped_values":
        (other,) = finding.related
        return _where(
            f"where {name} and {other} differ, so that swapping them matters",
            lambda rows: cells_of(rows.features[name]) != cells_of(rows.features[other]),
        )
    if broken is None:
        words = f"where {name} is logged in a case or spacing that the model does not know"
        return _where(words, lambda rows: respelled_rows(rows, name))
    could_be_sound = finding.measure in ("missing_values", "filled_values")
    return _where(
        f"where {name} {_in_words(broken)}",
        lambda rows: rows_with(broken, cells_of(rows.features[name])),
        "Any that would have been so without the fault are among them." if could_be_sound else "",
    )


def _in_words(broken: Affected) -> str:
    if broken.ranges == EVERY_VALUE.ranges:
        return "has none of its usual values" if broken.sound else "has any value"
    values = ["missing" if value is None else quoted(value) for value in broken.values]
    for low, high in broken.ranges:
        ends = {"over": low, "under": high}
        limits = (f"{word} {number(end)}" for word, end in ends.items() if end is not None)
        values.append(" and ".join(limits))
    return f"is {' or '.join(values)}"
