"""The forbidden check: does the model rely on a forbidden feature, an identifier or a timestamp?

The statistic is the flip rate: the share of decisions that change when the feature is replaced by
other values from the traffic. A feature that the policy forbids is flagged when the whole interval
of its flip rate is above `tolerance`. Several are also replaced together, since they may back each
other up. A column that looks like an identifier or a timestamp is flagged above 1%.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.forbidden.decoys import control_for_size
from xdl_monitor.checks.forbidden.identifiers import find_identifiers, judge_identifier
from xdl_monitor.checks.shared.cut_offs import (
    SET_THRESHOLD,
    flips_at_other_cut_offs,
    with_cut_off_caveats,
)
from xdl_monitor.checks.shared.flip_rates import describe_reliance, is_constant, judge_flip_rate
from xdl_monitor.checks.shared.policy import forbidden_features, is_plain_text, unmatched_entries
from xdl_monitor.checks.shared.verdicts import (
    as_inconclusive,
    majority_status,
    merge_outcomes,
    severity_of,
    unanimous_status,
)
from xdl_monitor.checks.shared.wording import FLIP_RATE_DEFINITION, describe_one_sided
from xdl_monitor.config import Section
from xdl_monitor.data.sample import Floats
from xdl_monitor.errors import listing
from xdl_monitor.results import Impact, Measure, TableEvidence, Verdict
from xdl_monitor.results.wording import cell, likely, percent
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import at_most, share_interval

_EXAMPLE_ROWS = 5
_EXAMPLE_COLUMNS = 3
_MAX_FEATURES_NAMED = 5


class ForbiddenOptions(Section):
    """Options of the `forbidden` check."""

    tolerance: float = Field(0.002, ge=0, lt=1)
    """The share of decisions that a forbidden feature may change."""


class Forbidden(Check[ForbiddenOptions]):
    name = "forbidden"
    question = "Does the model rely on a feature that policy forbids?"
    glossary: ClassVar = {
        "flip_rate": FLIP_RATE_DEFINITION,
        "joint_flip_rate": "The same, when all the forbidden features are replaced together. High "
        "is bad.",
        "push_share": "How far removing the matching text moves the scores, as a share of that and "
        "of how far removing as many other words does. At 0.5 it is text like any other. High is "
        "bad.",
    }
    alarm_share = 0.05
    Options = ForbiddenOptions

    def run(self, context: Context) -> Outcome:
        settings = context.settings
        forbidden = forbidden_features(settings.policy, context.space, settings.traffic.one_hot)
        allowed = [feature for feature in context.features if feature not in forbidden]
        identifiers = find_identifiers(context.space, allowed)
        alpha = context.alpha / (len(forbidden) + len(identifiers) + 1)
        parts = [self._judge_forbidden(context, forbidden, alpha)]
        for feature, description in identifiers.items():
            parts.append(judge_identifier(context, feature, description, alpha))
        return with_cut_off_caveats(merge_outcomes(parts), context)

    def _judge_forbidden(self, context: Context, features: list[int], alpha: float) -> Outcome:
        if not features and not context.settings.policy.forbidden:
            return Outcome("skipped", "No feature is forbidden (policy.forbidden).")
        tolerance = self.options.tolerance
        single_rates, controls, doubts = [], [], []
        for feature in features:
            rate, doubt = judge_flip_rate(context, feature, tolerance, alpha)
            rate, control = control_for_size(context, [feature], rate, alpha)
            single_rates.append(rate)
            controls += control
            doubts += [doubt] if doubt else []
        flags = [
            _flag(rate, context.subject_label(rate.subject), describe_reliance(context, feature))
            for feature, rate in zip(features, single_rates, strict=True)
            if rate.verdict == "flagged"
        ]

        rng = stream(context.settings.seed, self.name)
        flips = context.traffic.reliance.flips_together(features, rng)
        joint_rates = []
        if len(features) > 1 and flips.any():
            interval = share_interval(flips, context.traffic.clusters, alpha)
            joint = at_most(tolerance, "joint_flip_rate", "model", float(flips.mean()), interval)
            joint, control = control_for_size(context, features, joint, alpha)
            controls += control
            if flags:  # the joint rate is a finding only where no single feature is
                joint = joint.model_copy(update={"verdict": None})
            elif joint.verdict == "flagged":
                flags.append(_joint_flag(context, features, joint))
            joint_rates = [joint]

        status = "flagged" if flags else _status(context, features, single_rates, joint_rates)
        if (
            status == "passed"
            and len(features) > 1
            and (elsewhere := flips_at_other_cut_offs(context, features, tolerance))
        ):
            status = "inconclusive"
            doubts = [f"Together they would change {elsewhere}. {SET_THRESHOLD}"]
            joint_rates = [as_inconclusive(joint) for joint in joint_rates]
        has_no_joint_effect = status != "inconclusive" and not flips.any()
        return Outcome(
            status,
            " ".join([_reason(context, single_rates, joint_rates), *doubts[:1]]),
            single_rates + joint_rates + controls,
            flags,
            _example_tables(context, features, flips) if flags else [],
            exempt={"joint_flip_rate": ["model"] if has_no_joint_effect else []},
        )


def _status(
    context: Context,
    features: Sequence[int],
    single_rates: Sequence[Measure],
    joint_rates: Sequence[Measure],
) -> Verdict:
    """Pass only if most features pass, all that vary do, and no policy entry seems misspelt."""
    # A column that never varies cannot be tested, but it changes no decision in this traffic.
    varies = [not is_constant(context.space, feature) for feature in features]
    verdicts = [rate.verdict for rate in (*compress(single_rates, varies), *joint_rates)]
    verdicts.append(majority_status([rate.verdict for rate in single_rates]))
    if any(_unmatched_entries(context).values()):
        verdicts.append("inconclusive")
    return unanimous_status(verdicts)


def _unmatched_entries(context: Context) -> dict[str, str | None]:
    settings = context.settings
    return unmatched_entries(settings.policy, context.space, settings.traffic.one_hot)


def _flag(flip_rate: Measure, label: str, reach: str) -> Flag:
    impact = Impact(decisions=flip_rate.value or 0)
    return Flag(
        flip_rate,
        severity_of(impact),
        f"The model relies on {label}, which policy forbids. {reach}",
        f"Retrain the model without {label}, or record why that is allowed and accept this "
        "finding.",
        impact=impact,
    )


def _joint_flag(context: Context, features: Sequence[int], flip_rate: Measure) -> Flag:
    named = features[:_MAX_FEATURES_NAMED]
    labels = [context.subject_label(context.name(feature)) for feature in named]
    if len(features) > len(named):
        labels.append("more")
    reach = (
        f"Giving rows other values for them all changes {percent(flip_rate.value or 0)} of "
        f"decisions{likely(flip_rate.interval)}."
    )
    return replace(_flag(flip_rate, f"{' and '.join(labels)} together", reach), about="model")


def _example_tables(context: Context, features: list[int], flips: Floats) -> list[TableEvidence]:
    """Show the rows whose decisions are likeliest to change, if the features are columns."""
    space = context.space
    columns = [feature for feature in features if space.column(feature) is not None]
    if not (names := [context.name(feature) for feature in columns[:_EXAMPLE_COLUMNS]]):
        return []
    rows = np.argsort(-flips, kind="stable")[: min(_EXAMPLE_ROWS, np.count_nonzero(flips))]
    table = TableEvidence(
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
    return [table]


def _reason(
    context: Context, single_rates: Sequence[Measure], joint_rates: Sequence[Measure]
) -> str:
    space, sentences = context.space, []
    is_text = is_plain_text(space)
    for verdict, wording in (
        ("flagged", "The model relies on {}."),
        ("passed", "The model takes {}, but decisions do not depend on it."),
        ("inconclusive", "These rows do not show whether the model relies on {}."),
    ):
        if names := [rate.subject for rate in single_rates if rate.verdict == verdict]:
            sentences.append(wording.format(listing(names)))
    never_varies = "matches nothing in" if is_text else "has one value throughout"
    for rate in single_rates:
        if is_constant(space, space.features.index(rate.subject)):
            sentences.append(f"{rate.subject!r} {never_varies} the sample.")
    for rate in joint_rates:
        sentences.append(f"Together they change {percent(rate.value or 0)} of decisions.")
    is_unsettled = any(rate.verdict == "inconclusive" for rate in single_rates)
    if context.traffic.is_one_sided and is_unsettled:
        sentences.append(describe_one_sided(context.space.model.output_spec))
    if unmatched := _unmatched_entries(context):
        searched = "word of the sample" if is_text else "input of the model"
        sentences.append(f"No {searched} matches {listing(unmatched)}.")
    for entry, likely_name in unmatched.items():
        if likely_name:
            sentences.append(f"If {entry!r} means {likely_name!r}, correct policy.forbidden.")
    return " ".join(sentences)
