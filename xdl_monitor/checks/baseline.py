"""The baseline that a check compares with: the reference, or else the model's own early audits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdl_monitor.results import AuditResult, Profile, Statistics, Window
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.stats.yardstick import Scatter, Yardstick, mean_of

EARLY_AUDITS = 4
"""How many of a model's first audits set its baseline."""
_WHOLE_MODEL = "model"


class _PastWindow(NamedTuple):
    audit: AuditResult
    statistics: Statistics


@dataclass(frozen=True)
class Baseline:
    """One check's profiles from when the model was approved, and from ordinary windows since.

    Attributes
    ----------
    check
        The name of the check.
    reference, reference_windows
        The profile of the whole reference, and of each of its windows if it has times.
    history
        The earlier audits.
    model_sha256, reference_since
        The hash of today's model, and today's `reference.since` as a result records it.
    """

    check: str
    reference: Profile
    reference_windows: Sequence[Profile]
    history: AuditHistory
    model_sha256: str | None
    reference_since: str | None

    def yardstick(self, subject: str, statistic: str) -> Yardstick | None:
        """Return a statistic's level and spread, or None if no baseline has it."""
        past = [window for window in self._past(subject) if statistic in window.statistics]
        estimates = [window.statistics[statistic] for window in past]
        since_then = Scatter.over_time(estimates, _times([window.audit for window in past]))
        if (level := self.reference.get(subject, {}).get(statistic)) is not None:
            windows = (profile.get(subject, {}) for profile in self.reference_windows)
            parts = [window[statistic] for window in windows if statistic in window]
            scatters = Scatter.around(level, parts), since_then
            return Yardstick(level, len(parts) or 1, scatters, "the reference", is_reference=True)
        if not past:
            return None
        early = estimates[:EARLY_AUDITS]
        source = describe_audits([window.audit for window in past[:EARLY_AUDITS]])
        return Yardstick(mean_of(early), len(early), [since_then], source, is_reference=False)

    def at_start(self, subject: str) -> list[Statistics]:
        """Return a subject's statistics in the reference, or else in each of the early audits."""
        if subject in self.reference:
            return [self.reference[subject]]
        return [window.statistics for window in self._past(subject)[:EARLY_AUDITS]]

    def ordinary(self, subject: str) -> list[Statistics]:
        """Return a subject's statistics in each ordinary window, the reference's first."""
        parts = [profile[subject] for profile in self.reference_windows if subject in profile]
        return [*parts, *(window.statistics for window in self._past(subject))]

    def source(self, subject: str) -> str:
        """Name what `at_start` gives, for use in a sentence. The subject must have a baseline."""
        if subject in self.reference:
            return "the reference"
        return describe_audits([window.audit for window in self._past(subject)[:EARLY_AUDITS]])

    def _past(self, subject: str) -> list[_PastWindow]:
        """Return the earlier windows in which nothing was wrong with the subject, oldest first."""
        sound = [
            audit
            for audit in self.history.audits
            if subject in audit.profile(self.check) and subject not in self._faulty_in(audit)
        ]
        audits = [audit for audit in sound if audit.model.sha256 == self.model_sha256]
        if not audits and subject in self.history.unresolved:
            audits = sound  # a new model does not make an open finding ordinary
        # A change that was too slight for a warning is not ordinary either.
        unchanged = [audit for audit in audits if not self._was_flagged(audit, subject)]
        audits = unchanged if unchanged or subject in self.reference else audits
        if subject == _WHOLE_MODEL:
            # A feature's finding that merely stays unsettled must not starve the model's history.
            audits = [audit for audit in audits if not self._reported_in(audit)] or audits
        # Of a window that was audited more than once, the latest audit counts.
        distinct = {audit.window.until or audit.rows.fingerprint: audit for audit in audits}
        return [_PastWindow(a, a.profile(self.check)[subject]) for a in distinct.values()]

    def _was_flagged(self, audit: AuditResult, subject: str) -> bool:
        measures = (m for check in audit.checks if check.name == self.check for m in check.measures)
        is_flagged = any(m.subject == subject and m.verdict == "flagged" for m in measures)
        return is_flagged and audit.reference_since == self.reference_since

    def _faulty_in(self, audit: AuditResult) -> set[str]:
        """Return the subjects that an audit found changed for the worse, or that still were."""
        if audit.reference_since != self.reference_since:
            return set()  # a person has since accepted this period as it was
        return {*self._reported_in(audit), *(audit.inputs.unresolved if audit.inputs else ())}

    def _reported_in(self, audit: AuditResult) -> set[str]:
        """Return the subjects that an audit found changed for the worse."""
        if audit.reference_since != self.reference_since:
            return set()
        comparing = {check.name for check in audit.checks if check.profile}
        serious = (f for f in audit.all_findings() if f.is_at_least("warning"))
        found = [finding for finding in serious if finding.kind in comparing]
        return {subject for finding in found for subject in finding.subjects}


def describe_audits(audits: Sequence[AuditResult]) -> str:
    """Name some consecutive audits by their period, or by an id if their log has no times."""
    period = Window(since=audits[0].window.since, until=audits[-1].window.until)
    if period.since and period.until:
        return f"the audit{'s' * (len(audits) > 1)} of {period}"
    return f"audit {audits[0].id}" if len(audits) == 1 else f"the first {len(audits)} audits"


def _times(audits: Sequence[AuditResult]) -> list[float]:
    """Return each audit's time in days, or its position if any has no time."""
    ends = [audit.window.until.timestamp() / 86_400 for audit in audits if audit.window.until]
    return ends if len(ends) == len(audits) else list(range(len(audits)))
