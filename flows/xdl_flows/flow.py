"""The Prefect flows. They run the engine's steps as tasks, and hold no audit logic."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext

from xdl_dashboards.wording import consequences, formatting
from xdl_flows import progress
from xdl_flows.delivery import held, sharing
from xdl_flows.delivery.outbox import deliver
from xdl_flows.failures import report_failure
from xdl_flows.garbage_collection import tune_garbage_collector
from xdl_flows.pipeline import AuditOutcome, run_to_end
from xdl_flows.redaction import redact_errors
from xdl_flows.scheduling.catch_up import catch_up, cron_of
from xdl_flows.scheduling.follow_up import follow_up
from xdl_flows.tasks import open_executor
from xdl_monitor.audit.request import Request
from xdl_monitor.config import PREFECT_EVENTS, Channel, Settings, channels_of, load_settings
from xdl_monitor.config.loading import load_alerting
from xdl_monitor.config.ticks import last_tick
from xdl_monitor.errors import InputError, public_text
from xdl_monitor.results import AuditResult
from xdl_monitor.results.redaction import without_rows
from xdl_monitor.results.wording import printable
from xdl_monitor.store import open_store

__all__ = ["audit_flow", "scheduled_flow"]

# Prefect starts a run some seconds ahead of its time.
_MAX_SECONDS_EARLY = 60


@flow(name="xdl-audit", persist_result=False)
@redact_errors
def audit_flow(
    audit_file: str, until: datetime | None = None, unattended: bool = False, quiet: bool = False
) -> AuditOutcome:
    """Audit one window of traffic, record the result, and deliver it.

    Parameters
    ----------
    audit_file : str
        The path or URL of the audit file.
    until : datetime, optional
        The window's end. Default: just after the log's newest row.
    unattended : bool, default False
        Record an empty window as `no_traffic` rather than raise an error.
    quiet : bool, default False
        Send no alerts about findings, and leave that to a later audit. Backfills use this.

    Returns
    -------
    AuditOutcome
        The recorded `results`, one for each model version, and any `problem` in delivering them.

    Examples
    --------
    >>> from xdl_flows.flow import audit_flow
    >>> outcome = audit_flow("audit.toml")
    >>> summaries = [finding.summary for finding in outcome.result.findings]
    """
    settings = load_settings(audit_file)
    # Dask pickles this function with the globals that it names. A module can be pickled, and a
    # ContextVar cannot, so the variable is reached through its module.
    callbacks = progress.current_callbacks.get()
    with open_executor(settings, callbacks.progress) as executor:
        request = Request(until, unattended, quiet)
        outcome = run_to_end(
            settings, request, executor, _channels(settings), callbacks.on_recorded
        )
    key = re.sub(r"[^a-z0-9]+", "-", f"xdl-{settings.name.lower()}").strip("-")
    for result in outcome.results:
        create_markdown_artifact(
            _markdown_summary(without_rows(result)), key=key, description="The audit's verdict"
        )
    if outcome.problem:
        get_run_logger().warning("%s", outcome.problem)
    return outcome


@flow(name="xdl-schedule", persist_result=False)
@redact_errors
def scheduled_flow(audit_file: str, only_missed: bool = False, only_alerts: bool = False) -> None:
    """Audit the window that ends at this run's scheduled time, and any that are overdue.

    This is the flow that `xdl serve` and `xdl deploy` register. A window is overdue if its run was
    missed or failed.

    Parameters
    ----------
    audit_file : str
        The path or URL of the audit file.
    only_missed : bool, default False
        Audit only the overdue windows.
    only_alerts : bool, default False
        Audit nothing, and send the alerts that have been waiting for other models.
    """
    tune_garbage_collector()  # Prefect gives each scheduled run a process of its own
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    moment = (context.flow_run.expected_start_time or datetime.now(UTC)).astimezone(UTC)
    time.sleep(min(_MAX_SECONDS_EARLY, max(0, moment.timestamp() - time.time())))
    try:
        settings = load_settings(audit_file)
        with open_store(settings):  # fail here, where a broken store is reported
            pass
    except InputError as error:
        with suppress(InputError):
            alerting = load_alerting(audit_file)
            report_failure(alerting, None, public_text(error), _channels(alerting))
        raise
    if only_alerts:
        deliver(settings, _channels(settings))
        return
    deployment = context.flow_run.deployment_id
    # Work out the tick here, since Prefect's may differ by an hour on the day the clocks change.
    is_by_cron = context.flow_run.auto_scheduled
    window_end = (
        last_tick(*cron_of(settings), moment) if is_by_cron else moment.replace(microsecond=0)
    )

    def audit(until: datetime | None) -> bool:
        try:
            outcome = audit_flow(audit_file, until, unattended=True)
        finally:
            if deployment:
                follow_up(settings, deployment)
        print(*map(formatting.summary_line, outcome.results), sep="\n", flush=True)
        return outcome.is_whole

    # Without a deployment, nothing would come back for an alert that waits.
    with sharing.waiting_for(held.scheduled_alongside if deployment else None):
        catch_up(settings, moment, audit, _channels(settings), [] if only_missed else [window_end])


def _channels(settings: Settings) -> list[Channel]:
    return [*channels_of(settings), PREFECT_EVENTS]


def _markdown_summary(result: AuditResult) -> str:
    lines = [
        f"# {_escape_markdown(result.name)}: {formatting.headline(result)}",
        f"Audit {result.id} of {formatting.scope(result)}.",
        *(
            f"- **{finding.severity}**: {_escape_markdown(consequences.described(finding))}"
            for finding in result.findings
        ),
        "## Checks",
        *(
            f"- {check.name}, **{result.shown_status(check)}**: {_escape_markdown(check.reason)}"
            for check in result.applicable_checks
        ),
    ]
    return "\n\n".join(lines)


def _escape_markdown(text: str) -> str:
    """Escape text so that Markdown shows it exactly."""
    return re.sub(r"([\\`*_\[\]<>#|~!&$@:])", r"\\\1", printable(text))
