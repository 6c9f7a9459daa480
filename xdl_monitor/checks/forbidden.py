"""Does the model rely on a feature that policy forbids, or on an identifier or a timestamp?"""

import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor import spelling
from xdl_monitor.checks.check import (
    FLIP_RATE,
    ONE_SIDED,
    Check,
    Flag,
    Outcome,
    combined,
    severity_of,
    status_of,
)
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.identifiers import looks_like
from xdl_monitor.checks.intervals import at_most, share_interval
from xdl_monitor.config import Section, Settings
from xdl_monitor.errors import listing, nearest
from xdl_monitor.results import Column, Floats, Inputs, Measure, TableEvidence
from xdl_monitor.results.wording import cell, percent
from xdl_monitor.seeds import stream

# Closer than `race` is to `rate`, which is rightly no input of most models.
_SLIP = 0.85
_ROUNDING = 1e-5
_EXAMPLE_ROWS = 5
_UNASKED_TOLERANCE = 0.01


class ForbiddenOptions(Section):
    tolerance: float = Field(0.002, ge=0, lt=1)


class Forbidden(Check[ForbiddenOptions]):
    name = "forbidden"
    question = "Does the model rely on a feature that policy forbids?"
    glossary: ClassVar = {
        "flip_rate": FLIP_RATE,
        "joint_flip_rate": "The same, when all the forbidden features are replaced together.",
    }
    alarm_share = 0.05
    Options = ForbiddenOptions

    def run(self, context: Context) -> Outcome:
        names = set(forbidden_features(context.settings, context.space.inputs))
        forbidden = [feature for feature in context.features if context.name(feature) in names]
        others = {f: context.name(f) for f in context.features if f not in forbidden}
        looks = {f: looks_like(name, context.space.inputs[name]) for f, name in others.items()}
        suspects = {feature: look for feature, look in looks.items() if look}
        alpha = context.alpha / (len(forbidden) + len(suspects) + 1)
        parts = [self._by_policy(context, forbidden, alpha)]
        for feature, look in suspects.items():
            parts.append(_unasked(context, feature, look, alpha))
        return combined(parts)

    def _by_policy(self, context: Context, features: list[int], alpha: float) -> Outcome:
        if not context.settings.policy.forbidden:
            return Outcome("skipped", "policy.forbidden names no feature.")
        tolerance, reliance = self.options.tolerance, context.traffic.reliance
        singly = [_flip_rate(context, feature, tolerance, alpha) for feature in features]
        flags = [_flag(measure) for measure in singly if measure.verdict == "flagged"]
        flips = reliance.flips_together(features, stream(context.settings.seed, self.name))
        jointly = []
        if len(features) > 1 and flips.any():
            interval = share_interval(flips, context.traffic.clusters, alpha)
            joint = at_most(tolerance, "joint_flip_rate", "model", float(flips.mean()), interval)
            # It is a finding of its own only where no single feature is.
            if flags:
                joint = joint.model_copy(update={"verdict": None})
            elif joint.verdict == "flagged":
                flags.append(_flag(joint, " and ".join(map(context.name, features)) + " together"))
            jointly = [joint]
        verdicts = [measure.verdict for measure in singly]
        verdicts += ["inconclusive"] * len(_misspelt(context))
        return Outcome(
            "flagged" if flags else status_of(verdicts),
            _reason(context, singly, jointly),
            singly + jointly,
            flags,
            [_examples(context, features, flips)] if flags else [],
            {"joint_flip_rate": [] if jointly or flips.any() else ["model"]},
        )


def forbidden_features(settings: Settings, features: Inputs) -> list[str]:
    taken = {name for p in settings.policy.forbidden for name in _matching(p, settings, features)}
    return [name for name in features if name in taken]


def _matching(pattern: str, settings: Settings, features: Inputs) -> list[str]:
    """Features also go by their one-hot columns, last dotted part, or, for `sex_Male`, stem."""

    def is_match(name: str, column: Column) -> bool:
        aliases = [name, name.rpartition(".")[2], *settings.traffic.one_hot.get(name, ())]
        if column.is_numeric and len(column.values) <= 2 and set(column.values) <= {0, 1}:
            aliases += [name[: separator.start()] for separator in re.finditer("[_=]", name)]
        return any(matches(pattern, alias) for alias in aliases)

    return [name for name, column in features.items() if is_match(name, column)]


def _misspelt(context: Context) -> dict[str, str]:
    """Patterns that match nothing but are close to a feature's name, with that name."""
    settings, features = context.settings, context.space.inputs
    absent = (p for p in settings.policy.forbidden if not _matching(p, settings, features))
    return {pattern: name for pattern in absent if (name := nearest(pattern, features, _SLIP))}


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special: brackets and question marks are common in column names."""
    expression = ".*".join(map(re.escape, re.split(r"\*+", pattern)))
    is_match = re.fullmatch(expression, name, re.IGNORECASE | re.DOTALL) is not None
    return is_match or spelling.column_key(pattern) == spelling.column_key(name)


def _flip_rate(context: Context, feature: int, tolerance: float, alpha: float) -> Measure:
    traffic = context.traffic
    flips = traffic.reliance.flips(feature)
    is_ignored = not flips.any() and traffic.reliance.sizes(feature).max() < _ROUNDING
    interval = (0.0, 0.0) if is_ignored else share_interval(flips, traffic.clusters, alpha)
    # A feature with one value cannot be varied, so its flip rate of 0 proves nothing.
    is_untried = len(context.space.inputs[context.name(feature)].values) == 1
    measure = at_most(tolerance, "flip_rate", context.name(feature), float(flips.mean()), interval)
    if measure.verdict == "passed" and (is_untried or (traffic.is_one_sided and not is_ignored)):
        return measure.model_copy(update={"verdict": "inconclusive"})
    return measure


def _unasked(context: Context, feature: int, look: str, alpha: float) -> Outcome:
    measure = _flip_rate(context, feature, _UNASKED_TOLERANCE, alpha)
    if measure.verdict == "passed" and not context.settings.policy.forbidden:
        return Outcome(
            "passed", f"{measure.subject!r} looks like {look}, but is unused.", [measure]
        )
    if measure.verdict != "flagged":
        return Outcome("skipped", "", [measure])
    flag = Flag(
        measure,
        "warning",
        f"{measure.subject} looks like {look}, and sways {percent(measure.value or 0)} of "
        "decisions.",
        f"A model cannot learn anything lasting from {look}. Retrain without {measure.subject}, "
        "unless it really measures something.",
    )
    return Outcome("flagged", f"{measure.subject!r} looks like {look}.", [measure], [flag])


def _flag(measure: Measure, what: str | None = None) -> Flag:
    share, what = measure.value or 0, what or measure.subject
    return Flag(
        measure,
        severity_of(share),
        f"The model relies on {what}, which policy forbids: other values change "
        f"{percent(share)} of decisions.",
        f"Retrain the model without {what}, or record why that is allowed and change "
        "policy.forbidden.",
    )


def _examples(context: Context, features: list[int], flips: Floats) -> TableEvidence:
    space, names = context.space, [context.name(feature) for feature in features[:3]]
    rows = np.argsort(-flips, kind="stable")[: min(_EXAMPLE_ROWS, np.count_nonzero(flips))]
    return TableEvidence(
        title="Decisions that rest on forbidden features",
        columns=("Row", *names, "Decision", "Chance of a change"),
        rows=tuple(
            (
                context.traffic.sample.ids[row],
                *(cell(space.inputs[name].cells()[row]) for name in names),
                cell(space.model.task.prediction(space.answers[row])),
                percent(min(1, flips[row])),
            )
            for row in rows
        ),
        holds_traffic=True,
    )


def _reason(context: Context, singly: Sequence[Measure], jointly: Sequence[Measure]) -> str:
    settings, features, sentences = context.settings, context.space.inputs, []
    for verdict, wording in (
        ("flagged", "The model relies on {}."),
        ("passed", "The model takes {}, but decisions do not depend on it."),
        ("inconclusive", "The effect of {} could not be settled."),
    ):
        if names := [measure.subject for measure in singly if measure.verdict == verdict]:
            sentences.append(wording.format(listing(names)))
    sentences += [
        f"{m.subject!r} has one value throughout the sample."
        for m in singly
        if len(features[m.subject].values) == 1
    ]
    sentences += [f"Together they sway {percent(m.value or 0)} of decisions." for m in jointly]
    if context.traffic.is_one_sided and any(m.verdict == "inconclusive" for m in singly):
        sentences.append(ONE_SIDED)
    if absent := [p for p in settings.policy.forbidden if not _matching(p, settings, features)]:
        sentences.append(f"No input of the model matches {listing(absent)}.")
    sentences += [
        f"If {pattern!r} means {match!r}, correct policy.forbidden."
        for pattern, match in _misspelt(context).items()
    ]
    return " ".join(sentences)
