"""Builds the demo's project week by week, and audits each week as it ends."""

import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import pandas as pd

from xdl_dashboards import phrases
from xdl_flows import runner, terminal
from xdl_flows.deliver import DeliveryError, report_path
from xdl_flows.demo import lender
from xdl_monitor.config import load_settings
from xdl_monitor.errors import InputError
from xdl_monitor.results import AuditResult
from xdl_monitor.seeds import stream

_ROWS_A_WEEK = 6000
_EVENTS = {
    1: "A model that was trained to copy the underwriters goes live.",
    lender.SCREENING_STOPS: "A partner stops screening the applicants it refers, and tells nobody.",
    lender.RETRAINED: "The model is retrained, to ignore the referral and the lifestyle score.",
}


def run_demo(folder: Path) -> None:
    audit_file = _prepare(folder)
    terminal.say("Eight weeks of a simulated lender. No real data is used.", "bold")
    rng = stream(0, "demo")
    model = lender.train(lender.applications(0, 20_000, rng))
    lender.applications(0, _ROWS_A_WEEK, rng).to_parquet(folder / "validation.parquet", index=False)
    weeks: list[pd.DataFrame] = []
    results: list[AuditResult] = []
    for week in lender.WEEKS:
        if week == lender.RETRAINED:
            model = lender.train(pd.concat(weeks[-3:]), ["partner_referral", "lifestyle_score"])
            weeks[-1].to_parquet(folder / "validation.parquet", index=False)
        (folder / "model.onnx").write_bytes(model)
        weeks.append(lender.applications(week, _ROWS_A_WEEK, rng))
        weeks[-1].to_parquet(folder / "logs" / f"week-{week}.parquet", index=False)
        if week in _EVENTS:
            terminal.say()
            terminal.say(_EVENTS[week], "italic")
        with terminal.progress(f"Week {week}: ", log_steps=False) as progress:
            delivered = runner.run_as_flow(audit_file, lender.week_ends(week), progress)
        if delivered.problem:
            raise DeliveryError(delivered.problem)
        results.append(delivered.result)
        _show_week(week, delivered.result)
    _show_what_next(audit_file, max(results, key=lambda result: len(result.findings)))


def _prepare(folder: Path) -> Path:
    """An earlier demo in the folder is taken up again. Anything else there is left alone."""
    audit_file, text = folder / "audit.toml", files(__package__).joinpath("audit.toml").read_text()
    try:
        is_earlier_demo = audit_file.is_file() and audit_file.read_bytes() == text.encode()
        if folder.exists() and any(folder.iterdir()) and not is_earlier_demo:
            raise InputError(f"{folder} is not empty. Choose another folder with --out.")
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        audit_file.write_bytes(text.encode())
    except OSError as error:
        raise InputError(f"Cannot build the demo in {folder}: {error.strerror}.") from None
    return audit_file


def _show_week(week: int, result: AuditResult) -> None:
    found = ", ".join(f"{finding.kind} ({finding.subject})" for finding in result.findings)
    terminal.say(f"  Week {week}: {found or phrases.headline(result)}", "red" if found else "green")


def _show_what_next(audit_file: Path, worst: AuditResult) -> None:
    on_path = shutil.which("xdl") is not None
    command = "xdl" if on_path else shlex.quote(str(_beside_python("xdl")))
    file = shlex.quote(str(audit_file))
    terminal.say()
    terminal.say("Open the worst week's report in a browser:", "bold")
    terminal.say(f"  {report_path(worst, load_settings(audit_file)).as_uri()}")
    terminal.say("See all eight weeks on the dashboard, or as a list:", "bold")
    terminal.say(f"  {command} dashboard {file}")
    terminal.say(f"  {command} history {file}")


def _beside_python(program: str) -> Path:
    return terminal.short_path(Path(sys.executable).parent) / program
