"""Explains a confirmed segment: what the model says there, what comes of it, and what it costs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.segments.changes import Change
from xdl_monitor.checks.segments.discovery import Segment
from xdl_monitor.checks.segments.gaps import HIGHER, LOWER, SPREAD, Residuals
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Condition, Impact, Measure, Severity
from xdl_monitor.results.wording import count, in_scale, number, percent, series

MEASURE = "outcome_gap"
_MIN_LOSS_ADDED = 0.01
_MAX_LOSS_SHARE = 0.99
_DIGITS = 3
# Traits and words only describe a text or an image, so the advice for columns does not fit them.
_ADVICE_ON_CHANGE = (
    "Look at some of these rows, and find out whether they come from a new source, or are now "
    "prepared or labelled differently. Until then, have their decisions reviewed. If the change "
    "will last, retrain with rows like these."
)
_ADVICE_ON_WEAKNESS = (
    "Do not take the model at its word for these rows. Look at some of them, check their labels, "
    "and retrain with more rows like these."
)


@dataclass(frozen=True)
class Contradiction:
    """A confirmed segment, under the name `subject`, with how it compares with the baseline."""

    rows: Residuals
    segment: Segment
    subject: str
    change: Change

    @cached_property
    def impact(self) -> Impact:
        """Count what correcting the segment would save: its bias, or its loss beyond the usual."""
        rows, inside = self.rows, self.segment.rows
        share = rows.mean(inside).value
        bias = np.average(rows.residuals[inside], axis=0, weights=rows.weights[inside])
        losses = rows.losses(rows.residuals)
        if rows.classes:
            # What each row's loss, and its chance of a wrong decision, would be if it were usual.
            usual = rows.losses(rows.predicted - rows.expected) + 1 / 2 - rows.losses(rows.expected)
            decisions = share * max(0.0, self._extra_mistakes())
            excess = rows.mean_in(inside, losses - usual)
        else:
            elsewhere = rows.mean_in(~inside, losses) if not inside.all() else rows.loss.value
            decisions, excess = None, rows.mean_in(inside, losses) - elsewhere
        saved = share * max(excess, float(rows.losses(bias[None])[0]))
        part = min(saved / rows.loss.value, _MAX_LOSS_SHARE)
        return Impact(decisions=decisions, loss_added=part / (1 - part))

    @property
    def is_costly(self) -> bool:
        return (self.impact.loss_added or 0) >= _MIN_LOSS_ADDED

    @cached_property
    def severity(self) -> Severity:
        change, cohort = self.change, self.rows.cohort
        if not self.is_costly:
            return "info"
        if change.status == "worse":
            # A few days may be an episode, so they wait for another window to confirm them.
            is_brief = cohort.sample.times is not None and cohort.days is None
            return "warning" if is_brief else severity_of(self._certain_impact())
        return "warning" if change.status == "no baseline" and change.is_gross else "info"

    @property
    def is_worth_telling(self) -> bool:
        if self.segment.direction == SPREAD and self.change.status != "worse":
            return False
        # An open finding that still holds is reported however little it now costs.
        return self.is_costly or bool(self.subject)

    @property
    def measure(self) -> Measure:
        return Measure(
            name=MEASURE,
            subject=self.subject,
            value=self.segment.gap.value,
            interval=self.segment.interval,
            threshold=0,
            verdict="flagged",
        )

    @property
    def premise(self) -> str:
        return " and ".join(Condition.phrases(self.segment.conditions))

    @cached_property
    def class_told(self) -> int | None:
        """The class in whose terms the gap is told. None is for values, and mistakes in general."""
        rows, inside = self.rows, self.segment.rows
        if not rows.classes:
            return None
        commoner = rows.directions[self.segment.direction].outcome
        # Say it of the decision that the model mostly gives there, where the gap is about that.
        decided = int(np.bincount(rows.answers[inside].astype(int), rows.weights[inside]).argmax())
        is_alike = rows.mean_in(inside, rows.answers == decided) >= 0.9
        if commoner is None and not (is_alike and decided < len(rows.classes)):
            return None
        return decided if commoner is None or len(rows.classes) == 2 else commoner

    def flag(self) -> Flag:
        inside = self.segment.rows
        low, high = (self.amount(end) for end in self.segment.interval)
        low = low.split()[0]  # the unit is said once
        is_off = "has gone wrong" if self.change.status == "worse" else "is off"
        summary = (
            f"The model {is_off} where {self.premise}. There, {self._contrast()}. These rows are "
            f"{percent(self.rows.mean(inside).value)} of the traffic with outcomes "
            f"({count(int(inside.sum()), 'sampled row')}). Beyond what the model is off by on all "
            f"rows, the gap is likely {low} to {high}. {self._against_baseline()}"
        )
        return Flag(
            self.measure,
            self.severity,
            summary,
            self._advice(),
            "segment",
            impact=self.impact,
            conditions=self.segment.conditions,
        )

    def amount(self, gap: float) -> str:
        """Format a gap: in points of probability, or in the outcome's own units."""
        if self.rows.classes:
            return count(round(100 * min(gap, 1)), "point")
        return in_scale(gap, self.segment.gap.value)

    def _extra_mistakes(self) -> float:
        """Return the share of the segment's rows that are wrong, beyond what is usual there."""
        rows, inside = self.rows, self.segment.rows
        decided = rows.as_columns(rows.answers)

        def beyond(chances: Floats) -> float:
            return rows.mean_in(inside, (decided * (chances - rows.observed)).sum(axis=1))

        if not rows.cohort.has_traits or self.change.status != "worse":
            return beyond(rows.expected)
        # A wide fault flattens today's recalibration, which then expects the very mistakes.
        if (before := self.change.wrong_before) is not None:
            return rows.mean_in(inside, rows.answers != rows.outcomes) - before
        if rows.gives_only_decisions:
            return beyond(rows.expected)
        return max(beyond(rows.expected), beyond(rows.predicted))

    def _certain_impact(self) -> Impact:
        """Scale the impact to the least rise, since a critical finding alerts without delay."""
        least = self.segment.interval[0] - max(0.0, self.change.before or 0)
        factor = max(0.0, least) / self.segment.gap.value
        decisions, loss = self.impact.decisions or 0, self.impact.loss_added or 0
        return Impact(decisions=factor * decisions, loss_added=factor**2 * loss)

    def _contrast(self) -> str:
        return self._contrast_of_classes() if self.rows.classes else self._contrast_of_values()

    def _contrast_of_classes(self) -> str:
        rows, inside, k = self.rows, self.segment.rows, self.class_told
        if k is None:
            is_right = rows.predicted.argmax(axis=1) == rows.outcomes
            right = percent(rows.mean_in(inside, is_right))
            if rows.gives_only_decisions:
                overall = percent(rows.mean(is_right).value)
                return f"the model is right on {right} of rows, against {overall} overall"
            promised = percent(rows.mean_in(inside, rows.predicted.max(axis=1)))
            return f"the model expects to be right on {promised} of rows, and is right on {right}"
        predicted = rows.answers == k if rows.gives_only_decisions else rows.predicted[:, k]
        expected, observed = (
            percent(rows.mean_in(inside, values)) for values in (predicted, rows.observed[:, k])
        )
        return (
            f"the model expects {rows.class_label(k)} in {expected} of rows, but that is the "
            f"outcome for {observed}"
        )

    def _contrast_of_values(self) -> str:
        rows, inside = self.rows, self.segment.rows
        if self.segment.direction in (HIGHER, LOWER):
            predicted, observed = (
                in_scale(rows.mean_in(inside, values[:, 0]), self.segment.gap.value)
                for values in (rows.predicted, rows.observed)
            )
            name = rows.cohort.space.model.output_spec.outcome or "value"
            return f"the predicted {name} averages {predicted}, but the real one {observed}"
        misses = np.abs(rows.residuals[:, 0])
        here, overall = rows.mean_in(inside, misses), rows.mean(misses).value
        how = "" if self.segment.direction == SPREAD else "exaggerates both ways, and "
        return (
            f"the model {how}is off by {number(here, _DIGITS)} on average, against "
            f"{number(overall, _DIGITS)} overall"
        )

    def _against_baseline(self) -> str:
        status, source, before = self.change.status, self.change.source, self.change.before
        if status == "no baseline":
            return "There is no baseline yet to say whether it is new."
        if before is None:
            if status == "worse":
                return f"Nothing like it was seen in {source}."
            return f"It is not clearly wider than other gaps in {source}."
        was = f"the gap was {self.amount(before)}" if before > 0 else "there was no gap"
        whole = self.change.whole_before or 0
        if round(100 * whole) > round(100 * max(0, before)):  # the picture shows the whole gap
            rest = self.amount(before) if before > 0 else "nothing"
            was = (
                f"the whole gap was {self.amount(whole)}, or {rest} beyond what the model was "
                "off by on all rows"
            )
        endings = {"worse": "", "as before": ", so it is not new", "unclear": ", so it may be new"}
        return f"In {source} {was}{endings[status]}."

    def _advice(self) -> str:
        if self.rows.cohort.has_traits:
            return _ADVICE_ON_CHANGE if self.change.status == "worse" else _ADVICE_ON_WEAKNESS
        columns = series(dict.fromkeys(c.feature for c in self.segment.conditions))
        if self.change.status == "worse":
            return (
                "Find out what changed for these rows: the people or things behind them, how "
                f"{columns} or their outcomes are recorded, or a policy. Until then, have their "
                "decisions reviewed. If the change will last, retrain on recent data."
            )
        return (
            "Do not take the model at its word for these rows. Check how their outcomes are "
            f"recorded, and retrain with more of them, or with a model that can learn this from "
            f"{columns}."
        )
