"""Selects the audits that a report covers, and finds the times that no audit covers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from xdl_dashboards.report.content import Gap
from xdl_monitor.results import AuditResult, Window
from xdl_monitor.store import AuditSummary, Store
from xdl_monitor.store.excerpts import rows_version

# As a share of a window's length. Windows that end at the newest row seldom meet exactly.
_MAX_IGNORED_GAP = 0.01
_UNDATED = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    """A span of time, with the audits before, in and after it, each oldest first.

    `misdated` audits, whose windows lay in the future, are kept apart from those three lists.
    """

    window: Window
    earlier: Sequence[AuditSummary]
    audits: Sequence[AuditSummary]
    later: Sequence[AuditSummary]
    misdated: Sequence[AuditSummary]

    @classmethod
    def between(
        cls,
        history: Sequence[AuditSummary],
        since: datetime | None,
        until: datetime | None,
        now: datetime,
    ) -> Self:
        """Return the period of the audits whose windows end after `since` and by `until`."""
        misdated = _misdated_audits(history)
        history = [audit for audit in history if audit not in misdated]
        earlier = [audit for audit in history if since and audit.at <= since]
        later = [audit for audit in history if until and audit.at > until]
        outside = {audit.id for audit in (*earlier, *later)}
        audits = [audit for audit in history if audit.id not in outside]
        starts = [audit.window.since or audit.at for audit in audits or later]
        end = until or (max(now, history[-1].at) if since else audits[-1].at)
        window = Window(since=since or min(*starts, end), until=end)
        return cls(window, earlier, audits, later, misdated)

    @classmethod
    def for_audit(
        cls, history: Sequence[AuditSummary], audit_id: str, *, with_versions: bool = False
    ) -> Self:
        """Return one audit's period. `with_versions` adds other versions' audits of its window."""
        misdated = [audit for audit in _misdated_audits(history) if audit.id != audit_id]
        history = [audit for audit in history if audit not in misdated]
        index = [audit.id for audit in history].index(audit_id)
        chosen = history[index]
        other_versions = [
            audit
            for audit in history
            if audit.at == chosen.at and audit.rows_version != chosen.rows_version
        ]
        earlier = [audit for audit in history[:index] if audit not in other_versions]
        later = [audit for audit in history[index + 1 :] if audit not in other_versions]
        audits = [*other_versions, chosen] if with_versions else [chosen]
        return cls(chosen.window, earlier, audits, later, misdated)

    def live_ids(self) -> list[str]:
        """Return the id of each version's newest audit of the last window with traffic."""
        audited = [audit for audit in self.audits if audit.rows_sampled]
        newest = {audit.rows_version: audit for audit in audited if audit.at == audited[-1].at}
        return [audit.id for audit in audited if audit in newest.values()]

    def baseline_id(self) -> str | None:
        """Return the id of the audit to compare the latest one with.

        It comes from the last window before the period or, failing that, the first window in it.
        An audit of the same model version is preferred.
        """
        audited, live = [audit for audit in self.audits if audit.rows_sampled], self.live_ids()
        earlier = [audit for audit in self.earlier if audit.rows_sampled]
        candidates = earlier or [audit for audit in audited if audit.id not in live]
        if not audited or not candidates:
            return None
        date = earlier[-1].at if earlier else candidates[0].at
        window = [audit for audit in candidates if audit.at == date]
        same_version = [audit for audit in window if audit.rows_version == audited[-1].rows_version]
        return (same_version or window)[-1].id

    def closed_at(self, now: datetime) -> datetime:
        """Return the time up to which decisions on findings belong to this period.

        That is when the next audit was recorded, since until then people respond to the period's
        last one.
        """
        return min((audit.recorded_at for audit in self.later), default=now)

    def gaps(self, owed: Sequence[datetime], now: datetime) -> tuple[Gap, ...]:
        """Return the times in the period that were not audited, each with the reason.

        `owed` holds the ends of the scheduled windows that still have no complete audit.
        """
        every = [*self.earlier, *self.audits, *self.later]
        dated = (audit for audit in every if not audit.is_misdated)
        spans = sorted((a.window.since, a.at, a.rows_sampled) for a in dated if a.window.since)
        since, until = self.window.since, self.window.until
        if not spans or since is None or until is None:
            return ()
        length = spans[-1][1] - spans[-1][0]
        audited = {end for _, end, rows in spans if rows}
        empty = (a.window for a in self.audits if not a.rows_sampled and a.at not in audited)
        missed = (end for end in owed if since < end <= until and end not in audited)
        known = [
            *(Gap(window=window, reason="The log had no traffic.") for window in empty),
            *(_gap(end - length, end, "The scheduled audit failed, or is due.") for end in missed),
        ]
        covered = [(start, end) for start, end, _ in spans] + [(e - length, e) for e in owed]
        # The stretch since the last audit is no gap until a whole window has gone by.
        last = max(end for _, end in covered)
        until = min(until, now if now - last > length else last)
        uncovered = _gaps_between(sorted(covered), since, until, _MAX_IGNORED_GAP * length)
        return tuple(sorted([*known, *uncovered], key=lambda gap: gap.window.until or now))


def live_results(period: Period, store: Store) -> list[AuditResult]:
    """Load the last window's audit of each model version that is still in service."""
    return [result for result in store.records(period.live_ids()) if not result.model.is_retired]


def separate_windows(
    results: Sequence[AuditResult],
    window_of: Callable[[AuditResult], Window] = lambda result: result.window,
) -> list[AuditResult]:
    """Return those of the results whose windows do not overlap, preferring the newer ones.

    Model versions that served side by side had different rows, so each keeps its own. Both
    lists are oldest first.
    """
    kept, earliest = [], dict[str | None, AuditResult]()
    for result in sorted(results, key=lambda r: window_of(r).until or _UNDATED)[::-1]:
        version = rows_version(result)
        rivals = (r for v, r in earliest.items() if None in (v, version) or v == version)
        if not any(_share_rows(result, rival, window_of) for rival in rivals):
            kept.append(result)
            earliest[version] = result
    return kept[::-1]


def _share_rows(
    one: AuditResult, other: AuditResult, window_of: Callable[[AuditResult], Window]
) -> bool:
    a, b = window_of(one), window_of(other)
    if a.since and a.until and b.since and b.until:
        overlap = min(a.until, b.until) - max(a.since, b.since)
        return overlap > _MAX_IGNORED_GAP * min(a.until - a.since, b.until - b.since)
    # Without times, only the rows themselves can tell.
    ours, theirs = (result.rows.fingerprint.split() for result in (one, other))
    return 2 * len({*ours} & {*theirs}) >= len(ours)


def _misdated_audits(history: Sequence[AuditSummary]) -> list[AuditSummary]:
    """Return the misdated audits to ignore, which is none if they are all that there is."""
    has_others = any(audit.rows_sampled and not audit.is_misdated for audit in history)
    return [audit for audit in history if audit.is_misdated and has_others]


def _gaps_between(
    spans: Sequence[tuple[datetime, datetime]],
    since: datetime,
    until: datetime,
    tolerance: timedelta,
) -> Iterator[Gap]:
    """Yield each gap longer than `tolerance` that the sorted `spans` leave."""
    for start, end in [*spans, (until, until)]:
        if min(start, until) - since > tolerance:
            yield _gap(since, min(start, until), "No audit was run.")
        since = max(since, end)


def _gap(since: datetime, until: datetime, reason: str) -> Gap:
    return Gap(window=Window(since=since, until=until), reason=reason)
