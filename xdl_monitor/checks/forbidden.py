"""Does the model rely on a feature that policy forbids?"""

import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.check import Check, Context, Flag, Outcome, severity_of, status_of
from xdl_monitor.checks.intervals import share_interval, verdict_above
from xdl_monitor.config import Section, Settings
from xdl_monitor.errors import listing, nearest
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import percent
from xdl_monitor.spelling import column_key

_ROUNDING = 1e-5


class ForbiddenOptions(Section):
    tolerance: float = Field(0.002, ge=0, lt=1)


class Forbidden(Check[ForbiddenOptions]):
    name = "forbidden"
    question = "Does the model rely on a feature that policy forbids?"
    glossary: ClassVar = {
        "flip_rate": "The share of decisions that change when the feature is replaced by other "
        "values from the traffic."
    }
    alarm_share = 0.05
    Options = ForbiddenOptions

    def run(self, context: Context) -> Outcome:
        patterns, features = context.settings.policy.forbidden, context.space.features
        if not patterns:
            return Outcome("skipped", "policy.forbidden names no feature.")
        taken = forbidden_features(context.settings, features)
        measures = [self._measure(context, name, context.alpha / len(taken)) for name in taken]
        flags = [_flag(measure) for measure in measures if measure.verdict == "flagged"]
        absent = [p for p in patterns if not _matching(p, context.settings, features)]
        return Outcome(
            status_of([measure.verdict for measure in measures]),
            _reason(measures, absent, features),
            measures,
            flags,
        )

    def _measure(self, context: Context, name: str, alpha: float) -> Measure:
        feature = context.space.features.index(name)
        flips, push = context.reliance.flips[feature], context.reliance.push[feature]
        is_ignored = not flips.any() and np.abs(push).max() < _ROUNDING
        interval = (0.0, 0.0) if is_ignored else share_interval(flips, alpha)
        return Measure(
            name="flip_rate",
            subject=name,
            value=flips.mean(),
            interval=interval,
            threshold=self.options.tolerance,
            verdict=verdict_above(interval, self.options.tolerance),
        )


def forbidden_features(settings: Settings, features: Sequence[str]) -> list[str]:
    taken = {name for p in settings.policy.forbidden for name in _matching(p, settings, features)}
    return [name for name in features if name in taken]


def _matching(pattern: str, settings: Settings, features: Sequence[str]) -> list[str]:
    """A one-hot group also goes by its columns' names, and a nested field by its last part."""
    groups = settings.traffic.one_hot
    return [
        name
        for name in features
        if any(matches(pattern, n) for n in (name, name.rpartition(".")[2], *groups.get(name, ())))
    ]


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special: brackets and question marks are common in column names."""
    expression = ".*".join(map(re.escape, re.split(r"\*+", pattern)))
    is_match = re.fullmatch(expression, name, re.IGNORECASE | re.DOTALL) is not None
    return is_match or column_key(pattern) == column_key(name)


def _flag(measure: Measure) -> Flag:
    share = measure.value or 0
    return Flag(
        measure,
        severity_of(share),
        f"The model relies on {measure.subject}, which policy forbids: replacing it changes "
        f"{percent(share)} of decisions.",
        f"Retrain the model without {measure.subject}, or record why it is allowed and take it "
        "out of policy.forbidden.",
    )


def _reason(measures: Sequence[Measure], absent: Sequence[str], features: Sequence[str]) -> str:
    sentences = []
    for verdict, wording in (
        ("flagged", "The model relies on {}."),
        ("passed", "The model takes {}, but decisions do not depend on it."),
        ("inconclusive", "The effect of {} is too near the tolerance to tell."),
    ):
        if names := [measure.subject for measure in measures if measure.verdict == verdict]:
            sentences.append(wording.format(listing(names)))
    if absent:
        sentences.append(f"No input of the model matches {listing(absent)}.")
    sentences += [
        f"If {pattern!r} means {match!r}, correct policy.forbidden."
        for pattern in absent
        if (match := nearest(pattern, features))
    ]
    return " ".join(sentences)
