"""Names the words that carry a concept, and reports each fault in a text model once."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.data.sample import Floats
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import SEVERITIES
from xdl_monitor.results.checks import VOCABULARY
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.results.wording import quoted_word, series, word_and_side

_MAX_NAMED = 6
# A word is named only if its part is at least this share of the largest word's.
_MIN_PART = 0.1
_MAX_WARNINGS = 5
# Shares a push evenly between words that only occur together.
_RIDGE = 1e-6


def member_effects(space: Space, concept: int, pushes: Floats) -> tuple[sparse.csc_array, Floats]:
    """Return which rows have each of a concept's words, and each word's signed part in `pushes`."""
    rows = list(space.members(concept).values())
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.ones(starts[-1]), np.concatenate(rows), starts
    has_word = sparse.csc_array(entries, (len(pushes), len(rows)))
    gram = (has_word.T @ has_word).toarray() + _RIDGE * np.eye(len(rows))
    return has_word, np.linalg.solve(gram, has_word.T @ pushes)


def describe_members(context: Context, feature: int) -> str:
    """Return a sentence on a concept's main words and their directions, or "" if it has none."""
    traffic, spec = context.traffic, context.space.model.output_spec
    if not (members := list(context.space.members(feature))):
        return ""
    pushes = traffic.space.scores - traffic.reliance.averaged_scores(feature)
    output = int(pushes.var(axis=0).argmax()) if pushes.shape[1] > 2 else -1
    has_word, effects = member_effects(context.space, feature, pushes[:, output])
    parts = np.abs(effects) * has_word.sum(axis=0)
    ranked = [i for i in np.argsort(-parts, kind="stable") if parts[i] > _MIN_PART * parts.max()]
    named = [i for i in ranked if _is_shared(traffic, members[i])][:_MAX_NAMED]
    if not named:
        return "Its words are each too rare to name."
    target = spec.class_label(spec.classes[output]) if spec.classes else "higher values"
    words = {i: quoted_word(word_and_side(context.name(members[i]))[0]) for i in named}
    clauses = [
        f"{series(own)} point{'s' * (len(own) == 1)} {way} {target}"
        for way, sign in (("to", 1), ("away from", -1))
        if (own := [words[i] for i in named if sign * effects[i] > 0])
    ]
    return f"For the model, {', while '.join(clauses)}."


def without_repeats(outcome: Outcome, context: Context) -> Outcome:
    """Keep a concept's flag or its words', and leave only the worst few as warnings.

    A subject whose finding is open keeps its flag, so that the finding goes on.
    """
    space = context.space
    if not outcome.flags or not space.text(0):
        return outcome
    flags = {space.features.index(flag.measure.subject): flag for flag in outcome.flags}
    is_open = {feature: context.name(feature) in context.history.watched for feature in flags}
    harms = {feature: _harm(flag, context.traffic, feature) for feature, flag in flags.items()}
    dropped: set[int] = set()
    for concept in flags:
        if words := [word for word in space.members(concept) if word in flags]:
            worst = max(words, key=harms.__getitem__)
            claims = {
                f: (min(1, SEVERITIES.index(flags[f].severity)), is_open[f], times * harms[f])
                for f, times in ((worst, 2), (concept, 1))
            }
            dropped.update([concept] if claims[worst] > claims[concept] else words)
    kept = [feature for feature in flags if is_open[feature] or feature not in dropped]
    warnings = [f for f in kept if flags[f].severity == "warning" and space.about(f) in VOCABULARY]
    for feature in sorted(warnings, key=lambda f: (not is_open[f], -harms[f]))[_MAX_WARNINGS:]:
        flags[feature] = replace(flags[feature], severity="info")
    return replace(outcome, flags=[flags[feature] for feature in kept])


def _harm(flag: Flag, traffic: Cohort, feature: int) -> float:
    """Return the loss that a feature adds or, if that is unknown, its share of the scores."""
    if flag.impact and flag.impact.loss_added is not None:
        return flag.impact.loss_added
    return traffic.reliance.strength(feature)


def _is_shared(cohort: Cohort, word: int) -> bool:
    return len(np.unique(cohort.clusters[cohort.space.levels(word) == 1])) >= MIN_SHARING
