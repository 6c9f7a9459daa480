"""Gathers what a model's dashboard says now, from the store or from one result."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from xdl_dashboards.board.banner import Banner
from xdl_dashboards.board.cards import Card, heading, history_cards, open_cards
from xdl_dashboards.inventory.freshness import due_at
from xdl_dashboards.report.finding_states import findings_in_period
from xdl_dashboards.report.period import Period, live_results
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting
from xdl_monitor.config import Settings
from xdl_monitor.results import AuditResult, Finding, Window
from xdl_monitor.results.checks import with_effects
from xdl_monitor.store import AuditSummary, Store
from xdl_monitor.store.timeline import window_date


@dataclass(frozen=True)
class Overview:
    """A dashboard's banner and its other cards.

    `faults` are the past and present ones with their effects, the most pressing first. They and the
    `latest` audit decide which charts are shown.
    """

    banner: Banner
    cards: Sequence[Card] = ()
    faults: Sequence[Finding] = ()
    latest: AuditResult | None = None

    @classmethod
    def from_result(cls, result: AuditResult, recorded_at: datetime) -> Self:
        """Without a schedule to go by, the next audit is due after another window."""
        status = ModelStatus.from_result(result)
        since, until = result.window.since, result.window.until
        due = window_date(result.window, recorded_at) + (until - since) if since and until else None
        opening = list(open_cards(status.open_findings))
        faults = formatting.faults(result.all_findings())
        return cls(_banner(result.name, status, result.window, due), opening, faults, result)

    @classmethod
    def from_store(cls, settings: Settings, history: Sequence[AuditSummary], store: Store) -> Self:
        """`history` is oldest first."""
        now, audited = datetime.now(UTC), [audit for audit in history if audit.rows_sampled]
        if not audited:
            words = {"title": "No audit yet", "reasons": "No window with traffic has been audited."}
            return cls(Banner(name=settings.name, verdict="never_audited", **words))
        status = ModelStatus.from_store(audited[-1].id, history, store)
        whole = Period.between(history, None, None, now)
        findings = findings_in_period(whole, live_results(whole, store), store, now)
        limits = Card("limits", "Limits of this verdict", status.caveats, "full")
        shown = [
            *open_cards(status.open_findings, audited[-1].at, settings.file),
            Card("changes", "Since the audit before", status.changes, "full"),
            *([limits] if status.caveats else []),
            *history_cards(findings, {audit.id: audit.window for audit in history}),
        ]
        due = due_at(audited[-1], settings, store.schedule, now)
        banner = _banner(settings.name, status, audited[-1].window, due)
        (latest,) = store.records([audited[-1].id])
        return cls(banner, shown, formatting.faults(with_effects(findings)), latest)


def _banner(name: str, status: ModelStatus, window: Window, due: datetime | None) -> Banner:
    faults = formatting.faults(status.open_findings)
    return Banner(
        name=name,
        verdict=status.level,
        title=status.verdict,
        reasons=f"{status.reasons} Audited: {window}.".lstrip(),
        problems=tuple(map(heading, faults)),
        critical=sum(finding.severity == "critical" for finding in faults),
        due_at=due,
    )
