"""The segments check: is there a kind of row for which outcomes contradict the model?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.performance.predictions import MIN_EVENTS
from xdl_monitor.checks.segments.changes import CHECK, WIDEST, Changes, gaps_of, profile_key
from xdl_monitor.checks.segments.discovery import Discovery, Segment
from xdl_monitor.checks.segments.findings import MEASURE, Contradiction
from xdl_monitor.checks.segments.gaps import SPREAD, Residuals
from xdl_monitor.checks.segments.merging import distinct, named
from xdl_monitor.checks.segments.naming import earlier_name
from xdl_monitor.checks.segments.picture import picture_of
from xdl_monitor.checks.shared.descriptions import Description
from xdl_monitor.checks.shared.policy import forbidden_features
from xdl_monitor.config import Section
from xdl_monitor.data.conditions import can_apply, rows_meeting
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import Estimate, Measure, OpenSegment, Profile, Verdict
from xdl_monitor.results.wording import count
from xdl_monitor.seeds import stream

_MIN_ROWS = 200
_SHARE_FOR_SEARCH, _SHARE_FOR_RULES, _SHARE_FOR_OPEN = 0.6, 0.2, 0.2
_ALPHA_TO_RESOLVE = 0.05
_SELECTIVE = "{} Only rows like those with outcomes were searched."


class SegmentsOptions(Section):
    """Options of the `segments` check."""

    min_gap: float = Field(0.4, gt=0)
    """The gap from which a segment matters, in root mean squared errors of the model."""


class Segments(Check[SegmentsOptions]):
    name = CHECK
    question = "Is there a kind of row for which outcomes contradict the model?"
    glossary: ClassVar = {
        MEASURE: "How far a segment's outcomes are from what the model predicts for them, beyond "
        "what is so of all rows. It is a probability, or in the outcome's units. High is bad.",
    }
    alarm_share = 0.05
    kinds = ("table", "text", "image")
    reads_reliance = False
    reads_baseline = True
    reads_rules = True
    Options = SegmentsOptions

    def run(self, context: Context) -> Outcome:
        if context.labelled is None:
            return Outcome("skipped", context.why_unlabelled)
        rows = Residuals(context.labelled.tested, _description(context))
        if len(np.unique(rows.clusters)) < _MIN_ROWS or rows.events < MIN_EVENTS:
            reason = f"It needs {_MIN_ROWS} independent rows with outcomes."
            if rows.events < MIN_EVENTS:
                reason = rows.describe_too_few(MIN_EVENTS)
            return Outcome("skipped", reason)
        # Errors that are merely large are a fault only if they once were not.
        directions = [d for d in rows.directions if d != SPREAD or context.labelled_reference]
        discovery = Discovery(rows, directions, self.options.min_gap * rows.usual_error)
        outcome = _judge(context, discovery)
        gap = context.labelled.coverage_gap
        return replace(outcome, caveats=[_SELECTIVE.format(gap)] if gap else [])


def _description(context: Context) -> Description:
    """Leave out forbidden words, since a model must ignore them however much they tell."""
    followed = (c for segment in context.history.segments for c in segment.conditions)
    description, settings = Description.of(context.space, followed), context.settings
    forbidden = forbidden_features(settings.policy, context.space, settings.traffic.one_hot)
    return description.among({*description.features.values()} - {*forbidden})


def _judge(context: Context, discovery: Discovery) -> Outcome:
    rows, alpha = discovery.rows, context.alpha
    earlier = [s for s in context.history.segments if can_apply(s.conditions, rows.columns)]
    earlier_rows = {s.subject: rows_meeting(s.conditions, rows.columns) for s in earlier}
    rules = [r.conditions for r in context.rules if r.conditions]
    rules = [conditions for conditions in rules if can_apply(conditions, rows.columns)]
    known = [
        *discovery.test([s.conditions for s in earlier], _SHARE_FOR_OPEN * alpha),
        *discovery.test(rules, _SHARE_FOR_RULES * alpha),
    ]
    searched = discovery.search(stream(context.settings.seed, CHECK), _SHARE_FOR_SEARCH * alpha)
    confirmed = [
        discovery.with_best_edges(segment, is_known=is_known)
        for is_known, segments in ((True, known), (False, searched))
        for segment in segments
        if discovery.is_confirmed(segment)
    ]
    changes, candidates = Changes(context, rows, confirmed, discovery.min_gap), []
    for index, segment in enumerate(confirmed):
        subject = earlier_name(segment.rows, earlier_rows) or ""
        candidate = Contradiction(rows, segment, subject, changes.of(index, subject))
        if candidate.is_worth_telling:
            candidates.append(candidate)
    found = named(distinct(candidates, discovery), earlier, earlier_rows)
    unreported = [s for s in context.history.segments if all(s.subject != f.subject for f in found)]
    measures, gone = _follow_up(context, discovery, unreported, found)
    labelled = context.labelled_reference
    reference = rows.alike(labelled.tested) if labelled and found else None
    return Outcome(
        "flagged" if any(one.severity != "info" for one in found) else "passed",
        _reason(discovery, found, len(rules)),
        [*(one.measure for one in found), *measures],
        [one.flag() for one in found],
        [picture for one in found if (picture := picture_of(one, reference))],
        exempt={MEASURE: gone},
        profile=_profile(found, searched, earlier, earlier_rows),
    )


def _follow_up(
    context: Context,
    discovery: Discovery,
    unreported: Sequence[OpenSegment],
    found: Sequence[Contradiction],
) -> tuple[list[Measure], list[str]]:
    """Measure the open findings that were not found again, and name those that are no more."""
    rows, measures, gone = discovery.rows, [], []
    traffic = rows.description.columns(context.traffic) if unreported else {}
    for segment in unreported:
        conditions = segment.conditions
        if not can_apply(conditions, traffic) or not rows_meeting(conditions, traffic).any():
            gone.append(segment.subject)
            continue
        inside = rows_meeting(conditions, rows.columns)
        # Rows that are now reported under another name must not keep this one open.
        own = inside & ~np.any([one.segment.rows for one in found], axis=0)
        if 2 * own.sum() < inside.sum():
            gone.append(segment.subject)
        elif clearest := discovery.clearest_gap(own):
            gap, limit = clearest[1], discovery.min_gap
            interval = gap.interval(_ALPHA_TO_RESOLVE)
            is_well = gap.value < limit and interval[1] < 2 * limit
            verdict: Verdict = "passed" if is_well else "inconclusive"
            measure = Measure(name=MEASURE, subject=segment.subject, value=gap.value)
            measures.append(measure.model_copy(update={"interval": interval, "verdict": verdict}))
    return measures, gone


def _profile(
    found: Sequence[Contradiction],
    searched: Sequence[Segment],
    earlier: Sequence[OpenSegment],
    earlier_rows: Mapping[str, Mask],
) -> Profile:
    """Keep what later audits may take as ordinary: what is not new, and the widest other gap."""
    warned = {segment.subject for segment in earlier if segment.is_warning}
    profile = {
        profile_key(one.subject): gaps_of(one.rows, one.segment.rows)
        for one in found
        if one.change.status == "as before"
        or (one.change.status == "no baseline" and one.subject not in warned)
    }
    reported = [one.segment.rows for one in found if one.severity != "info"]
    serious = np.any([*reported, *(earlier_rows[subject] for subject in warned)], axis=0)
    others = [
        segment.gap
        for segment in searched
        if segment.direction != SPREAD and 4 * (segment.rows & serious).sum() < segment.rows.sum()
    ]
    widest = max(others, key=lambda gap: gap.value - gap.error, default=None)
    is_any = widest is not None and widest.value > 0
    return profile | {WIDEST: {WIDEST: widest.estimate if widest and is_any else Estimate(0.0)}}


def _reason(discovery: Discovery, found: Sequence[Contradiction], rules: int) -> str:
    labelled = f"Among {count(len(discovery.rows.outcomes), 'row')} with outcomes"
    if not found:
        tested = f", nor in any of its {count(rules, 'rule')}" if rules > 1 else ""
        return f"{labelled}, no kind of row was found in which the model is clearly off{tested}."
    reason = (
        f"{labelled}, the model is clearly off in {count(len(found), 'kind')} of row. A gap counts "
        f"from {found[0].amount(discovery.min_gap)}."
    )
    if all(one.severity == "info" for one in found):
        return f"{reason} Nothing there is both costly and clearly new."
    return reason
