"""Do true outcomes bear out the features that the model relies on?"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.check import Check, Context, Flag, Outcome, severity_of, status_of
from xdl_monitor.checks.support import class_slopes, judge_support, value_slopes
from xdl_monitor.config import Section
from xdl_monitor.errors import listing
from xdl_monitor.results import Mask, Measure
from xdl_monitor.results.wording import count, percent

# With fewer, the normal approximation behind the test cannot be trusted.
_FEWEST_EVENTS = 30


class ShortcutOptions(Section):
    min_support: float = Field(0.5, gt=0, lt=1)
    min_flip_rate: float = Field(0.01, gt=0, lt=1)


class Shortcut(Check[ShortcutOptions]):
    name = "shortcut"
    question = "Do true outcomes bear out the features that the model relies on?"
    glossary: ClassVar = {
        "support": "How far outcomes follow the feature as the model expects: 1 is fully, and 0 "
        "is not at all. Tested for the features that the model relies on.",
        "flip_rate": "The share of decisions that change when the feature is replaced by other "
        "values from the traffic. Below the threshold, the model does not rely on it.",
    }
    alarm_share = 0.4
    Options = ShortcutOptions

    def run(self, context: Context) -> Outcome:
        labelled = ~np.isnan(context.outcomes)
        if context.sample.labels is None:
            return Outcome("skipped", "It needs true outcomes: set traffic.label.")
        if not labelled.any():
            return Outcome("skipped", "No sampled row has a true outcome yet.")
        events = labelled.sum() - np.unique(context.outcomes[labelled], return_counts=True)[1].max()
        if events < _FEWEST_EVENTS:
            return Outcome(
                "inconclusive",
                f"Only {count(events, 'labelled row')} had other than the commonest outcome; the "
                f"test needs at least {_FEWEST_EVENTS}.",
            )
        flip_rates = {feature: flips.mean() for feature, flips in context.reliance.flips.items()}
        relied_on = [f for f, rate in flip_rates.items() if rate >= self.options.min_flip_rate]
        supports = [
            self._support(context, feature, labelled, context.alpha / len(relied_on))
            for feature in relied_on
        ]
        flags = [
            _flag(support, flip_rates[feature])
            for feature, support in zip(relied_on, supports, strict=True)
            if support.verdict == "flagged"
        ]
        reliances = [
            Measure(
                name="flip_rate",
                subject=context.space.features[feature],
                value=rate,
                threshold=self.options.min_flip_rate,
                verdict="passed" if rate < self.options.min_flip_rate else None,
            )
            for feature, rate in flip_rates.items()
        ]
        status = status_of([support.verdict for support in supports])
        return Outcome(status, _reason(supports, labelled.sum()), supports + reliances, flags)

    def _support(self, context: Context, feature: int, labelled: Mask, alpha: float) -> Measure:
        rest, push = context.reliance.rest(feature), context.reliance.push[feature]
        fit = class_slopes if context.space.model.reading.classes else value_slopes
        slopes = fit(rest[labelled], push[labelled], context.outcomes[labelled])
        support = judge_support(slopes, self.options.min_support, alpha)
        return Measure(
            name="support",
            subject=context.space.features[feature],
            value=support.value,
            interval=support.interval,
            threshold=self.options.min_support,
            verdict=support.verdict,
        )


def _flag(support: Measure, flip_rate: float) -> Flag:
    return Flag(
        support,
        severity_of(flip_rate),
        f"{support.subject} sways {percent(flip_rate)} of decisions, but true outcomes do not "
        "follow it as the model expects.",
        f"Find out whether the meaning or the source of {support.subject} changed since training. "
        "Then retrain on recent data, or without it.",
    )


def _reason(supports: Sequence[Measure], labelled: int) -> str:
    if not supports:
        return "No single feature sways enough decisions to be tested."
    flagged = [support.subject for support in supports if support.verdict == "flagged"]
    unsettled = sum(support.verdict == "inconclusive" for support in supports)
    passed = len(supports) - len(flagged) - unsettled
    return (
        (f"Outcomes do not bear out {listing(flagged)}. " if flagged else "")
        + f"{count(labelled, 'labelled row')} bear out {passed} of the "
        + f"{count(len(supports), 'feature')} that the model relies on"
        + (f", and leave {unsettled} unsettled." if unsettled else ".")
    )
