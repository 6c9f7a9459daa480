"""Builds a report from the store alone, so the model and the traffic need no longer exist."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files

from xdl_dashboards.report import figures
from xdl_dashboards.report.changes import describe_changes, setting_changes
from xdl_dashboards.report.content import AuditLine, ModelInService, Provision, Report
from xdl_dashboards.report.finding_states import findings_in_period, with_extent
from xdl_dashboards.report.period import Period, live_results
from xdl_dashboards.report.settings_in_force import recorded_settings, unrecorded_settings
from xdl_dashboards.report.verdict import conclude
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError
from xdl_monitor.results import AuditResult, Integrity
from xdl_monitor.store import Store
from xdl_monitor.store.excerpts import rows_version


def compile_report(
    settings: Settings,
    store: Store,
    *,
    audit: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Report:
    """Report on one `audit`, or on all whose windows end after `since` and by `until`."""
    record = store.integrity()
    try:
        return _build_report(settings, store, record, audit, since, until)
    except Exception:  # an altered record can break any assumption
        if not record.problems:
            raise
        raise InputError("The record is too altered to report on. Run `xdl verify`.") from None


def _build_report(
    settings: Settings,
    store: Store,
    record: Integrity,
    audit: str | None,
    since: datetime | None,
    until: datetime | None,
) -> Report:
    history, now = store.history()[::-1], datetime.now(UTC)
    if audit:
        period = Period.for_audit(history, store.expand_id(audit))
    else:
        period = Period.between(history, since, until, now)
    dates = {summary.id: summary.at for summary in history}
    results = store.records(summary.id for summary in period.audits)
    audited = [result for result in results if result.rows.sampled]
    latest = _keep_shown_rows(store.get(audited[-1].id)) if audited else None

    as_of = period.closed_at(now)
    live = live_results(period, store) or audited[-1:]
    findings = findings_in_period(period, live, store, as_of)
    gaps = period.gaps([] if audit else [window.until for window in store.schedule.owed()], now)
    earlier = _earlier_windows(audited, dates)
    verdict = conclude(findings, live, gaps, record, earlier=earlier, misdated=len(period.misdated))

    last_before = [summary.id for summary in period.earlier if summary.rows_sampled][-1:]
    edits = setting_changes(store.records(last_before) + audited, dates)
    baseline = store.records([baseline_id])[0] if (baseline_id := period.baseline_id()) else None
    changes = (
        describe_changes(period, baseline, latest, findings, edits) if baseline and latest else ()
    )
    name = figures.model_namer(audited)
    return Report(
        name=settings.name,
        owner=settings.report.owner,
        purpose=settings.report.purpose,
        made_at=now,
        version=version("xdl-monitor"),
        period=period.window,
        as_of=as_of,
        verdict=verdict,
        findings=tuple(with_extent(finding, audited) for finding in findings),
        figures=tuple(figures.model_figures(result, name) for result in live),
        performance_over_time=tuple(figures.performance_over_time(audited, name)),
        stability_over_time=tuple(figures.stability_over_time(audited, name)),
        compared_with=baseline.id if baseline else None,
        changes=tuple(changes),
        models=_models_in_service(audited, dates),
        sources=_sources(settings),
        audits=tuple(_audit_line(result, dates[result.id]) for result in results),
        not_audited=gaps,
        settings=recorded_settings(latest) if latest else (),
        settings_today=unrecorded_settings(settings),
        setting_changes=edits,
        erasures=tuple(store.erasures.all()),
        latest=latest,
        record=record,
        provisions=_read_provisions(),
    )


def _earlier_windows(
    results: Sequence[AuditResult], dates: Mapping[str, datetime]
) -> list[AuditResult]:
    """Return each model version's newest revision of every window but the last."""
    newest = {(dates[result.id], rows_version(result)): result for result in results}
    return [result for (date, _), result in newest.items() if date != dates[results[-1].id]]


def _keep_shown_rows(result: AuditResult) -> AuditResult:
    """Drop the explanations and anchors that the report does not show."""
    shown = {*result.picks, *result.rule_book.rows}
    anchors = tuple(anchor for anchor in result.anchors if anchor.row in shown)
    return result.model_copy(
        update={"explanations": tuple(result.picked_explanations()), "anchors": anchors}
    )


def _audit_line(result: AuditResult, date: datetime) -> AuditLine:
    return AuditLine(
        id=result.id,
        at=date,
        window=result.window,
        status=result.status,
        revision=result.revision,
        model_sha256=result.model.sha256,
        rows_in_window=result.rows.in_window,
        rows_sampled=result.rows.sampled,
        rows_rejected=result.rows.rejected,
        checks={check.name: check.status for check in result.checks},
        shown_checks={check.name: result.shown_status(check) for check in result.applicable_checks},
        findings=tuple(finding.id for finding in result.findings),
        accuracy=result.accuracy[0] if result.accuracy else None,
    )


def _models_in_service(
    results: Sequence[AuditResult], dates: Mapping[str, datetime]
) -> tuple[ModelInService, ...]:
    dates_by_model: dict[tuple[str | None, ...], list[datetime]] = {}
    for result in results:
        identity = result.model.sha256, result.model.tokenizer_sha256, result.model.version
        dates_by_model.setdefault(identity, []).append(dates[result.id])
    return tuple(
        ModelInService(
            sha256=sha256,
            tokenizer_sha256=tokenizer,
            version=name,
            first=min(ends),
            last=max(ends),
            audits=len(ends),
        )
        for (sha256, tokenizer, name), ends in dates_by_model.items()
    )


def _sources(settings: Settings) -> dict[str, str]:
    """Return the audit file's data sources, without a URL's user, password or query."""
    sources = {name: getattr(settings, name).source for name in ("traffic", "labels", "reference")}
    return {
        name: re.sub(r"://(?:.*@)?([^?]*).*", r"://\1", source, flags=re.DOTALL)
        for name, source in sources.items()
        if source
    }


def _read_provisions() -> tuple[Provision, ...]:
    index = tomllib.loads(files(__package__).joinpath("regulations.toml").read_text("utf-8"))
    return tuple(
        Provision(framework=framework, **entry)
        for framework, entries in index.items()
        for entry in entries
    )
