"""The work of `xdl audit`: runs the audits, prints their verdicts and applies the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import typer

from xdl_dashboards.inventory.content import worst_first
from xdl_flows import runner
from xdl_flows.cli import gate
from xdl_flows.cli.many import WorstExit
from xdl_flows.cli.options import Exit, print_json
from xdl_flows.delivery.held import audited_together
from xdl_flows.delivery.views import report_path
from xdl_flows.failures import load_or_report
from xdl_flows.fleet import load_members, take_inventory
from xdl_flows.pipeline import AuditOutcome
from xdl_flows.terminal import console
from xdl_flows.terminal.inventory import show_inventory
from xdl_flows.terminal.verdict import Tracking, show_verdict
from xdl_monitor.audit.request import Request
from xdl_monitor.config import Settings
from xdl_monitor.results import AuditResult, Severity
from xdl_monitor.store import stored_audits, stored_findings

_INTERRUPTED = "The audit is stored. The next one will deliver any report or alert that waits."


@dataclass(frozen=True)
class AuditOptions:
    """The options of `xdl audit`, which apply to each of its files."""

    request: Request
    as_json: bool
    as_flow: bool | None
    fail_on: Severity | None
    required: Sequence[str]


def audit_one(file: str, options: AuditOptions) -> None:
    settings = load_or_report(file, options.request)
    with console.progress() as progress:
        outcome = _run(file, settings, options, progress)
    if options.as_json:
        print_json(outcome.result)
    _conclude(outcome, settings, options)


def audit_many(locations: Sequence[str], options: AuditOptions) -> None:
    """Audit each file in turn, and exit with the worst status."""
    members, worst, results, unfinished = load_members(locations), WorstExit(), [], []
    by_file, warn = {m.file: m for m in members}, partial(console.say, style="yellow", stderr=True)
    with audited_together(list(by_file), warn) as files:
        for number, member in enumerate((by_file[file] for file in files), 1):
            console.say(f"{number} of {len(members)}: {member.file}", "dim", stderr=True)
            unfinished.append(member.file)
            with worst.of(member.file):
                if member.settings is None:
                    load_or_report(member.file, options.request)  # tells the file's channels
                settings = member.usable_settings()
                with console.progress(f"{settings.name}: ", log_steps=False) as progress:
                    outcome = _run(member.file, settings, options, progress)
                results.append(outcome.result)
                unfinished.pop()
                _conclude(outcome, settings, options)
            if not options.as_json:
                console.say()
    if options.as_json:
        print_json(results)
    elif audited := [member for member in members if member.file not in unfinished]:
        show_inventory(worst_first(take_inventory(audited)))
    if unfinished:
        console.say(f"Not audited: {', '.join(unfinished)}.", "bold red", stderr=True)
    worst.exit()


def _run(
    file: str, settings: Settings, options: AuditOptions, progress: console.Steps
) -> AuditOutcome:
    """Run an audit, and show its verdict as soon as it is stored."""
    stored: list[AuditResult] = []
    errors: list[BaseException] = []

    def on_recorded(results: Sequence[AuditResult]) -> None:
        stored.extend(results)
        if not options.as_json:
            try:
                progress.clear()
                _show_verdicts(file, results, settings)
            # A closed pipe, on which Rich exits, must not hold up the alerts.
            except (Exception, SystemExit) as error:
                errors.append(error)

    try:
        outcome = runner.run(file, options.request, progress, options.as_flow, on_recorded)
    except KeyboardInterrupt:
        if stored:
            console.tell(_INTERRUPTED, "yellow", stderr=True)
        raise
    if errors:
        raise errors[0]
    return outcome


def _show_verdicts(file: str, results: Sequence[AuditResult], settings: Settings) -> None:
    tracked, tonight = stored_findings(settings), {result.id for result in results}
    accepted = gate.accepted_ids(tracked)
    tracking = Tracking(file, {finding.id: finding for finding in tracked}, tonight, accepted)
    for result in results:
        show_verdict(result, tracking)
        console.say()


def _conclude(outcome: AuditOutcome, settings: Settings, options: AuditOptions) -> None:
    """Say what was delivered. Raise `typer.Exit` if the audit failed, or does not pass the gate."""
    accepted, fail_on = gate.accepted_ids(stored_findings(settings)), options.fail_on
    for result in outcome.results:
        if (report := report_path(result.id, result.window, settings)).exists():
            console.say(f"Report: {console.short_path(report)}", stderr=options.as_json)
    newest = next(stored for stored in stored_audits(settings) if stored.rows_sampled).window.until
    if newest and outcome.result.window.until not in (None, newest):
        note = f"Findings and alerts follow the newest window, which ends on {newest:%Y-%m-%d}."
        console.tell(note, "dim", stderr=True)
    _show_problems(outcome, has_heartbeat=bool(settings.alerts.heartbeat_url))
    unmet = gate.unmet_requirements(outcome.results, options.required, accepted)
    for sentence in unmet:
        console.tell(sentence, "red", stderr=True)
    if not outcome.is_whole:
        raise typer.Exit(Exit.FAILED)
    if unmet or (fail_on and gate.has_severe_finding(outcome.results, fail_on, accepted)):
        raise typer.Exit(Exit.FINDING)


def _show_problems(outcome: AuditOutcome, *, has_heartbeat: bool) -> None:
    # The verdict has already shown each failed step.
    lines = [alert.reason for alert in outcome.troubles if alert.event != "failed"]
    if outcome.problem:
        lines.append(f"{outcome.problem} {outcome.detail}".strip())
    if has_heartbeat and (outcome.troubles or outcome.problem):
        lines.append("There is no heartbeat until that is mended.")
    for line in lines:
        console.tell(line, "yellow", stderr=True)
