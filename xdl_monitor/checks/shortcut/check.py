"""The shortcut check: by true outcomes where there are some, and by an early warning before."""

from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from xdl_monitor.checks.check import FLIP_RATE, ONE_SIDED, Check, Outcome, combined
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shortcut.by_outcomes import judge_by_outcomes
from xdl_monitor.checks.shortcut.early_warning import warn_early
from xdl_monitor.config import Section
from xdl_monitor.results import Measure

_MOST_REGIONS_OF_A_MARK = 4


class ShortcutOptions(Section):
    min_support: float = Field(0.5, gt=0, lt=1)
    min_flip_rate: float = Field(0.01, gt=0, lt=1)


class Shortcut(Check[ShortcutOptions]):
    name = "shortcut"
    question = "Do true outcomes bear out the features that the model relies on?"
    glossary: ClassVar = {
        "support": "How far outcomes follow the feature as the model expects: 1 is fully, and 0 "
        "is not at all. Tested for the features that the model relies on.",
        "agreement": "How far the feature still points the same way as the other features, against "
        "the reference: 1 is as much, and 0 is not at all. It needs no outcomes.",
        "flip_rate": f"{FLIP_RATE} Below the threshold, the model does not rely on it.",
        "label_coverage": "The share of rows with this decision whose outcome is known.",
    }
    alarm_share = 0.4
    Options = ShortcutOptions

    def run(self, context: Context) -> Outcome:
        traffic, labelled = context.traffic, context.labelled
        if isinstance(labelled, str) and context.reference is None:
            return Outcome("skipped", f"{labelled} A [reference] would allow an early warning.")
        if traffic.is_one_sided:
            return Outcome("inconclusive", ONE_SIDED)
        # Where one decision is rare, swaying a tenth of those is reliance too.
        least = min(self.options.min_flip_rate, traffic.minority_share / 10 or 1)
        rates = {feature: traffic.reliance.flip_rate(feature) for feature in context.features}
        relied_on = [feature for feature, rate in rates.items() if rate >= least]
        flip_rates = [
            Measure(
                name="flip_rate",
                subject=context.name(feature),
                value=rate,
                threshold=least,
                verdict="passed" if rate < least else None,
            )
            for feature, rate in rates.items()
        ]
        unused = context.other_than(relied_on)
        exempt = {"support": unused, "agreement": unused}
        if not relied_on:
            reason = "No feature sways enough decisions to test."
            return Outcome("passed", reason, flip_rates, exempt=exempt)
        if context.reference is not None and not isinstance(labelled, str):
            context = replace(context, alpha=context.alpha / 2)
        by_outcomes = judge_by_outcomes(context, relied_on, self.options.min_support)
        parts = [by_outcomes]
        # Outcomes outrank it, unless they are of an older window or could not tell.
        is_settled = by_outcomes.status in ("passed", "flagged")
        if context.reference is not None and (context.settings.labels.delay or not is_settled):
            parts.append(warn_early(context, context.reference, relied_on))
        else:
            borne_out = [m.subject for m in by_outcomes.measures if m.verdict == "passed"]
            exempt["agreement"] = [*unused, *borne_out]
        parts.append(Outcome("skipped", "", flip_rates, exempt=exempt))
        return _without_echoes(combined(parts, all_needed=not is_settled), context)


def _without_echoes(outcome: Outcome, context: Context) -> Outcome:
    """A colour that covers much of an image gets many regions flagged, and is one fault."""
    space = context.space
    abouts = [space.about(space.features.index(flag.measure.subject)) for flag in outcome.flags]
    if "appearance" not in abouts or abouts.count("region") <= _MOST_REGIONS_OF_A_MARK:
        return outcome
    flags = [flag for flag, about in zip(outcome.flags, abouts, strict=True) if about != "region"]
    return replace(
        outcome, flags=flags, reason=f"{outcome.reason} The regions only echo the colour."
    )
