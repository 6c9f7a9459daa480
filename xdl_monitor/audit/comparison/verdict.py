"""Weighs what a comparison measured: whether the gate opens, which model to prefer, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from xdl_monitor.audit.comparison.reliance import Reliances
from xdl_monitor.errors import listing
from xdl_monitor.results import (
    ChangedDecisions,
    ComparedAccuracy,
    ComparedFinding,
    Gate,
    MetricGap,
    Objection,
)
from xdl_monitor.results.wording import count, percent, series

_MAX_UNSCORED = 0.01


@dataclass(frozen=True)
class Case:
    """The evidence on the `other` model against the `current` one, which are given by name."""

    current: str
    other: str
    accuracy: ComparedAccuracy
    decisions: ChangedDecisions
    findings: Sequence[ComparedFinding]
    reliance: Reliances

    @cached_property
    def gate(self) -> Gate:
        objections = [
            *(Objection(kind="less_accurate", reason=reason) for reason in self._falls()),
            *map(_objection_to, self._with_status("new", "worsened")),
            *(Objection(kind="unjudged", reason=reason) for reason in self._doubts()),
        ]
        return Gate(passed=not objections, objections=tuple(objections))

    @cached_property
    def preferred(self) -> Literal["current", "other"] | None:
        if not self._deciding:
            return None
        low, high = self.reliance.interval
        is_less_accurate = any(gap.is_worse for gap in self._deciding)
        is_more_accurate = any(gap.is_better for gap in self._deciding) and not is_less_accurate
        # On rows that the champion chose, the champion ranks worse than it would on all of them.
        is_more_accurate &= self.accuracy.selection is None
        has_merit = is_more_accurate or low > 0 or bool(self._with_status("mended"))
        if self.gate.passed and has_merit and high >= 0:
            return "other"
        has_fault = is_less_accurate or high < 0 or bool(self._with_status("new", "worsened"))
        return "current" if self._falls() or (has_fault and not has_merit) else None

    @property
    def summary(self) -> str:
        """The verdict, and every fact that must be read with it."""
        if self.preferred == "other":
            lead = f"Prefer {self.other}."
        elif self.preferred == "current":
            lead = f"Keep {self.current}."
        elif self.gate.passed:
            lead = f"{self.other} is about as good as {self.current}, so neither is preferred."
        elif any(objection.kind == "unjudged" for objection in self.gate.objections):
            lead = f"{self.other} cannot be judged on these rows, so neither is preferred."
        else:
            lead = f"{self.other} is better in some ways and worse in others."
        return " ".join([lead, *self._on_accuracy(), *self._on_findings()])

    @property
    def _deciding(self) -> list[MetricGap]:
        gaps = self.accuracy.fair_metrics or self.accuracy.metrics
        return [gap for gap in gaps if gap.verdict]

    @property
    def _champion(self) -> str:
        without = self.accuracy.unavailable
        return f"{self.current} without {series(without)}" if without else self.current

    def _with_status(self, *statuses: str) -> list[ComparedFinding]:
        return [entry for entry in self.findings if entry.status in statuses]

    def _falls(self) -> list[str]:
        return [
            f"Its {gap.label} is {gap.spelled(gap.other)}, against {gap.spelled(gap.current)} for "
            f"{self._champion}: worse by more than the margin of {gap.spelled(gap.margin or 0)}."
            for gap in self._deciding
            if gap.verdict == "flagged"
        ]

    def _doubts(self) -> list[str]:
        doubts = list(self.accuracy.doubts)
        if (unscored := self.decisions.unscored_share) > _MAX_UNSCORED:
            doubts.append(f"It cannot score {percent(unscored)} of rows that {self.current} can.")
        if doubts or self._falls():
            return doubts
        return [
            f"Its {gap.label} may be worse by up to {gap.spelled(gap.worst_case)}, and the margin "
            f"is {gap.spelled(gap.margin or 0)}. More rows with outcomes would narrow that."
            for gap in self._deciding
            if gap.verdict == "inconclusive"
        ]

    def _on_accuracy(self) -> list[str]:
        accuracy = self.accuracy
        if not accuracy.metrics:
            return ["There are no outcomes, so accuracy was not compared."]
        if not self._deciding:
            return ["Too few outcomes are known to say which is more accurate."]
        sentences = [f"The challenger {_standing(accuracy.metrics, self.current)}."]
        if accuracy.fair_metrics:
            sentences.append(
                f"But {self.current} relies on {series(accuracy.unavailable)}, which a sound model "
                f"cannot use. The challenger {_standing(accuracy.fair_metrics, self._champion)}."
            )
        if accuracy.selection:
            sentences.append("That holds only for the rows whose outcomes are seen.")
        elif accuracy.doubts:
            sentences.append("Those figures cannot be taken at face value.")
        return sentences

    def _on_findings(self) -> list[str]:
        verbs = {"mended": "mends", "kept": "keeps", "worsened": "worsens", "new": "brings"}
        phrases = [
            f"{verb} {count(len(entries), 'new finding' if status == 'new' else 'finding')}"
            for status, verb in verbs.items()
            if (entries := self._with_status(status))
        ]
        sentences = [f"It {series(phrases)}."] if phrases else []
        reliance = self.reliance
        if reliance.interval[0] > 0 or reliance.interval[1] < 0:
            change = "Removing {}" if reliance.is_by_removal else "Shuffling {} among the rows"
            sentences.append(
                f"{change.format(listing(reliance.untrustworthy))} changes "
                f"{percent(reliance.other_share)} of its answers, against "
                f"{percent(reliance.current_share)}."
            )
        return sentences


def _objection_to(entry: ComparedFinding) -> Objection:
    finding = entry.finding
    verb = "brings a new" if entry.status == "new" else "worsens the"
    reason = f"It {verb} {finding.kind} finding about {finding.subject} ({finding.severity})."
    return Objection(kind="finding", reason=reason, severity=finding.severity)


def _standing(gaps: Sequence[MetricGap], champion: str) -> str:
    """Say how accurate the challenger is, without leaving out a metric on which it is worse."""
    deciding = [gap for gap in gaps if gap.verdict]
    # Good scores do not make up for a cut-off that gives more wrong decisions.
    worse = [gap for gap in gaps if gap.is_worse and (gap.verdict or gap.name == "error_rate")]
    better = [gap for gap in deciding if gap.is_better]

    def figures(shown: Sequence[MetricGap]) -> str:
        pairs = (f"{g.label} {g.spelled(g.other)} against {g.spelled(g.current)}" for g in shown)
        return f"({', '.join(pairs)})"

    if worse and better:
        return f"does better than {champion} {figures(better)} but also worse {figures(worse)}"
    if worse or better:
        return (
            f"is {'less' if worse else 'more'} accurate than {champion} {figures(worse or better)}"
        )
    return f"is not clearly more or less accurate than {champion} {figures(deciding[:1])}"
