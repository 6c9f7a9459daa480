"""Builds the demo's project week by week, and audits each week as it ends."""

import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from xdl_dashboards import formatting
from xdl_flows import runner
from xdl_flows.delivery.views import report_path
from xdl_flows.demo import lender
from xdl_flows.demo.incident import Incident
from xdl_flows.terminal import console
from xdl_monitor.audit.run import Request
from xdl_monitor.config import load_settings
from xdl_monitor.errors import DeliveryError, InputError
from xdl_monitor.locations import AnyPath, write_atomically
from xdl_monitor.results import AuditResult

_EVENTS = {
    1: "A model that predicts who repays goes live.",
    lender.SCREENING_STOPS: "A partner stops screening the applicants it refers, and tells nobody.",
}


def run_demo(folder: Path) -> None:
    audit_file = _prepare(folder)
    console.say("Four weeks of a simulated lender. No real data is used.", "bold")
    for week in lender.write_weeks(folder):
        if week in _EVENTS:
            console.say()
            console.say(_EVENTS[week], "italic")
        result = _audit_week(audit_file, week)
        if week == lender.SCREENING_STOPS:
            incident = Incident(audit_file, result)
            incident.respond()
    incident.show_resolution()
    _show_what_next(audit_file, incident.audit)


def _prepare(folder: Path) -> Path:
    """Write the audit file. The folder must be empty, or hold an earlier demo to resume."""
    audit_file, text = folder / "audit.toml", files(__package__).joinpath("audit.toml").read_text()
    try:
        is_earlier_demo = audit_file.is_file() and audit_file.read_bytes() == text.encode()
        if folder.exists() and any(folder.iterdir()) and not is_earlier_demo:
            raise InputError(f"{folder} is not empty. Choose another folder with --out.")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(audit_file, text, is_private=False)
    except OSError as error:
        raise InputError(f"Cannot build the demo in {folder}: {error.strerror}.") from None
    return audit_file


def _audit_week(audit_file: Path, week: int) -> AuditResult:
    request = Request(lender.week_ends(week))
    with console.progress(f"Week {week}: ", log_steps=False) as progress:
        outcome = runner.run(str(audit_file), request, progress, as_flow=True)
    if outcome.problem:
        raise DeliveryError(outcome.problem)
    result = outcome.result
    findings = ", ".join(f"{f.kind} ({f.subject})" for f in formatting.faults(result.findings))
    (accuracy,) = (measure.value for measure in result.accuracy if measure.name == "accuracy")
    verdict = findings or formatting.headline(result)
    console.say(f"  Week {week}: {accuracy:.0%} right. {verdict}", "red" if findings else "green")
    return result


def _show_what_next(audit_file: Path, worst: AuditResult) -> None:
    on_path = shutil.which("xdl") is not None
    command = "xdl" if on_path else shlex.quote(str(_beside_python("xdl")))
    file = shlex.quote(str(audit_file))
    console.say()
    console.say("Open the worst week's report in a browser:", "bold")
    console.say(f"  {report_path(worst.id, worst.window, load_settings(audit_file)).as_uri()}")
    console.say("Make the report that a reviewer signs:", "bold")
    console.say(f"  {command} report {file} --out report.pdf")
    console.say("See all four weeks on the dashboard, or as a list:", "bold")
    console.say(f"  {command} dashboard {file}")
    console.say(f"  {command} history {file}")
    console.say(f"  {command} findings {file} --all")


def _beside_python(program: str) -> AnyPath:
    return console.short_path(Path(sys.executable).parent) / program
