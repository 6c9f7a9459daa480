"""The shortcut check: has a feature that the model relies on stopped predicting outcomes?

`by_outcomes` judges each feature that changes enough decisions, on the rules in `diagnosis`. Where
outcomes are missing, late or too few, `early_warning` looks for a feature that has come loose from
the others. Both compare with the baseline, if there is one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from xdl_monitor.checks.base import Check, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.concepts import without_repeats
from xdl_monitor.checks.shared.cut_offs import (
    SET_THRESHOLD,
    is_cut_off_assumed,
    with_cut_off_caveats,
)
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import merge_outcomes
from xdl_monitor.checks.shared.wording import FLIP_RATE_DEFINITION, describe_one_sided
from xdl_monitor.checks.shortcut.agreement import agreement_profile
from xdl_monitor.checks.shortcut.by_outcomes import backwards_words, judge_by_outcomes
from xdl_monitor.checks.shortcut.early_warning import NO_BASELINE, warn_early
from xdl_monitor.checks.shortcut.echoes import without_echoes
from xdl_monitor.checks.shortcut.picture import with_pictures
from xdl_monitor.config import Section
from xdl_monitor.errors import listing
from xdl_monitor.results import Measure
from xdl_monitor.results.checks import NOTHING_TESTED

# A contribution of a tenth of the scores' spread goes with a flip rate of about a hundredth.
_STRENGTH_PER_FLIP_RATE = 10
# A feature that moves the scores by less than this share of their spread is all but ignored.
_MIN_STRENGTH = 0.02


class ShortcutOptions(Section):
    """Options of the `shortcut` check."""

    min_support: float = Field(0.5, gt=0, lt=1)
    """Only a feature whose support from outcomes is below this can be a shortcut that broke."""
    min_flip_rate: float = Field(0.01, gt=0, lt=1)
    """Features that change a smaller share of decisions are not tested. Where one decision is
    rare, a tenth of its share is used if that is lower.
    """


class Shortcut(Check[ShortcutOptions]):
    name = "shortcut"
    question = "Do the features that the model relies on still predict the outcome?"
    glossary: ClassVar = {
        "support": "The feature's effect on real outcomes, over the effect that the model expects: "
        "1 is as expected, more is stronger than expected, and 0 is none. Low is bad. One "
        "without a verdict is not clearly borne out, but does no clear harm.",
        "agreement": "How far the feature still points the same way as the other features, against "
        "the baseline: 1 is as much, and 0 is not at all. It needs no outcomes. Low is bad.",
        "flip_rate": f"{FLIP_RATE_DEFINITION} Below the threshold, the model does not rely on it.",
        "label_coverage": "The share of rows with this decision whose outcome is known. Low is "
        "bad.",
    }
    alarm_share = 0.25
    reads_baseline = True
    Options = ShortcutOptions

    def run(self, context: Context) -> Outcome:
        outcome = without_repeats(without_echoes(self._judge(context), context), context)
        outcome = with_cut_off_caveats(with_pictures(outcome, context), context)
        return with_shortlist_caveat(outcome, context)

    def _judge(self, context: Context) -> Outcome:
        traffic = context.traffic
        has_baseline = context.reference is not None or bool(context.history.audits)
        if context.labelled is None and not has_baseline:
            reason = f"{context.why_unlabelled} {NO_BASELINE}"
            return Outcome("skipped", reason, profile=agreement_profile(context, traffic))
        if traffic.is_one_sided:
            return self._judge_without_a_cut_off(context)
        # Where one decision is rare, swaying a tenth of those is reliance too.
        min_rate = min(self.options.min_flip_rate, traffic.minority_share / 10 or 1)
        rates = {feature: traffic.reliance.flip_rate(feature) for feature in context.features}
        relied_on = [feature for feature, rate in rates.items() if rate >= min_rate]
        slight = [feature for feature in rates if feature not in relied_on]
        relied_on += backwards_words(context, slight, self.options.min_support)
        flip_rates = [
            Measure(
                name="flip_rate",
                subject=context.name(feature),
                value=rate,
                threshold=min_rate,
                verdict=None if feature in relied_on else "passed",
            )
            for feature, rate in rates.items()
        ]
        rarely_flipping = [feature for feature in context.features if feature not in relied_on]
        doubted = self._shortcuts_at_other_cut_offs(context, rarely_flipping)
        unused = [name for name in context.other_than(relied_on) if name not in doubted]
        parts = [
            self._judge_features(context, relied_on)
            if relied_on
            else Outcome("passed", f"{NOTHING_TESTED}no feature changes enough decisions."),
            Outcome("skipped", "", flip_rates, exempt={"support": unused, "agreement": unused}),
        ]
        if doubted:
            reason = f"At another cut-off, {listing(doubted)} may mislead. {SET_THRESHOLD}"
            parts.append(Outcome("inconclusive", reason))
        return merge_outcomes(parts)

    def _judge_without_a_cut_off(self, context: Context) -> Outcome:
        """Judge a model whose scores seldom reach the cut-off, as when the outcome is rare.

        A feature can be seen to break in the scores, but the decisions cannot be cleared.
        """
        reason = describe_one_sided(context.space.model.output_spec)
        strength = context.traffic.reliance.strength
        if not (used := [f for f in context.features if strength(f) >= _MIN_STRENGTH]):
            return Outcome("inconclusive", reason)
        outcome = self._judge_features(context, used)
        if outcome.status == "flagged":
            return outcome
        return replace(outcome, status="inconclusive", reason=reason)

    def _shortcuts_at_other_cut_offs(self, context: Context, features: Sequence[int]) -> list[str]:
        """Name the features that change few decisions at an assumed cut-off, but may be shortcuts.

        They move the scores enough to matter at another cut-off, and would be flagged if tested.
        """
        min_strength = _STRENGTH_PER_FLIP_RATE * self.options.min_flip_rate
        reliance = context.traffic.reliance
        strong = [feature for feature in features if reliance.strength(feature) >= min_strength]
        if not strong or not is_cut_off_assumed(context):
            return []
        flags = self._judge_features(context, strong).flags
        return [flag.measure.subject for flag in flags if flag.severity != "info"]

    def _judge_features(self, context: Context, features: Sequence[int]) -> Outcome:
        by_outcomes = judge_by_outcomes(context, features, self.options.min_support)
        profile = agreement_profile(context, context.traffic)
        # Outcomes outrank the early warning, unless they are from an older window or inconclusive.
        is_settled = by_outcomes.status in ("passed", "flagged")
        if is_settled and not context.settings.labels.delay:
            passed = [m.subject for m in by_outcomes.measures if m.verdict == "passed"]
            exempt = {"agreement": [*passed, *by_outcomes.exempt["support"]]}
            early = Outcome("skipped", "", exempt=exempt)
        else:
            early = warn_early(context, profile, features)
            if is_settled and early.status == "inconclusive":
                early = replace(early, status="skipped")
        # A warning outranks what outcomes have only to tell.
        warned = {flag.measure.subject for flag in early.flags}
        flags = [
            flag
            for flag in by_outcomes.flags
            if flag.severity != "info" or flag.measure.subject not in warned
        ]
        return merge_outcomes([replace(by_outcomes, flags=flags), replace(early, profile=profile)])
