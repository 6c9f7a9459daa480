"""Builds the demo's project week by week, and audits each week as it ends."""

import shlex
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

from xdl_dashboards.wording import formatting
from xdl_flows import runner
from xdl_flows.delivery.views import report_path
from xdl_flows.demo import lender
from xdl_flows.demo.incident import Incident
from xdl_flows.demo.scoreboard import show_scoreboard
from xdl_flows.terminal import console
from xdl_monitor.audit.request import Request
from xdl_monitor.config import load_settings
from xdl_monitor.errors import DeliveryError
from xdl_monitor.locations import AnyPath
from xdl_monitor.results import AuditResult

_EVENTS = {
    1: "A model that predicts who repays goes live. It has learnt to trust "
    "applicants whom a partner refers.",
    lender.SCREENING_STOPS: (
        "A partner that used to refer its best applicants now keeps those for itself, and refers "
        "the others. It tells nobody."
    ),
}


def tell_story(audit_file: Path) -> None:
    folder = audit_file.parent
    # Recent weeks, or the dashboard would be stale. A resumed demo keeps those that it began with.
    start = lender.recent_start(datetime.fromtimestamp(audit_file.stat().st_mtime, UTC))
    for week in lender.write_weeks(folder, start):
        if week in _EVENTS:
            console.say()
            console.tell(_EVENTS[week], "italic")
        result = _audit_week(audit_file, week, start)
        if week == lender.SCREENING_STOPS:
            incident = Incident(audit_file, result)
            incident.respond()
    incident.show_resolution()
    show_scoreboard(folder, incident.dropped)
    _show_what_next(audit_file, incident.audit)


def _audit_week(audit_file: Path, week: int, start: datetime) -> AuditResult:
    request = Request(lender.week_ends(week, start))
    with console.progress(f"Week {week}: ", log_steps=False) as progress:
        outcome = runner.run(str(audit_file), request, progress, as_flow=True)
    if outcome.problem:
        raise DeliveryError(outcome.problem)
    result = outcome.result
    (accuracy,) = (measure.value for measure in result.accuracy if measure.name == "accuracy")
    style = "red" if formatting.faults(result.findings) else "green"
    console.say(f"  Week {week}: {accuracy:.0%} right. {formatting.headline(result)}.", style)
    return result


def _show_what_next(audit_file: Path, worst: AuditResult) -> None:
    on_path = shutil.which("xdl") is not None
    command = "xdl" if on_path else shlex.quote(str(_beside_python("xdl")))
    file = shlex.quote(str(audit_file))
    report = report_path(worst.id, worst.window, load_settings(audit_file)).as_uri()
    column, week = worst.findings[0].subject, lender.SCREENING_STOPS
    places = {
        report: f"The report of week {week}, in a browser. Its first chart shows how {column} "
        "went with repayment before, and how it does now.",
        f"{command} dashboard {file}": f"The dashboard. Its Accuracy chart falls in week {week}, "
        "and recovers with the mend. The history of findings dates the fault and its end.",
        f"{command} report {file} --out report.pdf": "The report that a reviewer signs. It "
        "follows the finding from its opening to its resolution.",
    }
    console.say()
    console.say("What to open, and what to look for", "bold")
    for place, advice in places.items():
        console.tell(advice)
        console.say(f"  {place}", "cyan")


def _beside_python(program: str) -> AnyPath:
    return console.short_path(Path(sys.executable).parent) / program
