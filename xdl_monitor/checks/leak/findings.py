"""Turns clues into findings: one for each group of features, and few questions at a time."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.results import SEVERITIES
from xdl_monitor.results.wording import series, subject_label

_MAX_QUESTIONS = 2


def clues_to_raise(clues: Sequence[Clue], cases: Cases, questioned: Collection[int]) -> list[Clue]:
    """Merge the flagged clues about like features, and return those to tell a person now."""
    flagged = [clue for clue in clues if clue.measure.verdict == "flagged"]
    flagged.sort(key=lambda clue: -SEVERITIES.index(clue.severity))
    merged: list[Clue] = []
    for clue in flagged:
        same = (n for n, earlier in enumerate(merged) if _is_same_cause(cases, earlier, clue))
        if (index := next(same, None)) is None:
            merged.append(clue)
        elif (earlier := merged[index]).severity == clue.severity:
            features = tuple(dict.fromkeys([*earlier.features, *clue.features]))
            merged[index] = replace(earlier, features=features)
    merged = [_with_questioned_subject(clue, cases, questioned) for clue in merged]
    alarms = [clue for clue in merged if clue.severity != "info"]
    # A model that is fed its outcome must be retrained, so questions about it can wait.
    if any(clue.severity == "critical" for clue in alarms):
        return alarms
    questions = [clue for clue in merged if clue.severity == "info"]
    questions.sort(key=lambda clue: clue.features[0] not in questioned)
    return [*alarms, *questions[:_MAX_QUESTIONS]]


def _is_same_cause(cases: Cases, earlier: Clue, later: Clue) -> bool:
    subject = later.features[0]
    return subject in earlier.features or cases.go_together(earlier.features[0], subject)


def _with_questioned_subject(clue: Clue, cases: Cases, questioned: Collection[int]) -> Clue:
    """Name the clue after a feature with an open finding, so that the finding keeps its id."""
    features = tuple(sorted(clue.features, key=lambda feature: feature not in questioned))
    measure = clue.measure.model_copy(update={"subject": cases.name(features[0])})
    return replace(clue, measure=measure, features=features)


def as_flag(clue: Clue, cases: Cases) -> Flag:
    """Word a clue as a question, a warning or a verdict, by its severity."""
    if cases.space.column(clue.features[0]) is None:
        advice = "If it tells where the texts came from, and not what they say, retrain without it."
        feature = clue.features[0]
        if isinstance(cases.space, SupportsMarks):
            advice = (
                "If it tells where the images came from, and not what they show, retrain without "
                "it. If the model is right to use it, set policy.known_in_time = "
                f"{json.dumps([cases.name(feature)])}."
            )
        label = subject_label(cases.name(feature), cases.space.about(feature), starts=True)
        summary = f"{label} may give the answer away. {clue.claim}"
        return Flag(clue.measure, clue.severity, summary, advice)
    names = [cases.name(feature) for feature in clue.features]
    verb, it = ("are", "them") if names[1:] else ("is", "it")
    subjects, entries = series(names), json.dumps(names, ensure_ascii=False)
    if clue.severity == "info":
        summary = f"{verb.capitalize()} {subjects} known when the model decides? {clue.claim}"
        advice = (
            f"If {'they are' if names[1:] else 'it is'} known by then, set "
            f'policy.known_in_time = {entries}, or ["*"] if every feature is. If not, the '
            f"model's accuracy is an illusion: list {it} in policy.known_later, and retrain "
            f"without {it}."
        )
    else:
        gives = "may give" if clue.severity != "critical" else "give" if names[1:] else "gives"
        summary = f"{subjects} {gives} the model the answer. {clue.claim}"
        advice = (
            f"Find out when {subjects} {verb} recorded. If that is after the decision, the "
            f"model's accuracy is an illusion: retrain without {it}. If it is before, set "
            f"policy.known_in_time = {entries}."
        )
    return Flag(clue.measure, clue.severity, summary, advice, related=names[1:])
