"""What the commands print. Users' text goes out as plain text, never as markup or escapes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from xdl_dashboards import phrases
from xdl_monitor.results import AuditResult
from xdl_monitor.results.wording import count, percent, printable
from xdl_monitor.steps import Progress, silent
from xdl_monitor.store import AuditSummary

_STYLES = {
    "critical": "bold red",
    "warning": "bold yellow",
    "flagged": "red",
    "failed": "bold red",
    "inconclusive": "yellow",
    "passed": "green",
    "skipped": "dim",
}
_ACTIVITIES = {
    "prefect": "Starting the Prefect flow",
    "sample": "Sampling the traffic",
    "explain": "Explaining predictions",
    "anchors": "Searching for rules",
    "reliance": "Measuring reliance",
    "report": "Writing the report",
    "dashboard": "Updating the dashboard",
}
_FINDINGS_SHOWN = 3
_FEATURES_SHOWN = 5


def say(message: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Unwrapped, so that paths and commands can be copied."""
    Console(stderr=stderr).print(_text(message, style), soft_wrap=True)


@contextmanager
def progress(prefix: str = "", *, log_steps: bool = True) -> Iterator[Progress]:
    """A spinner on a terminal, and a line a step in a log. Both go to standard error."""
    console = Console(stderr=True)

    def activity(step: str) -> str:
        return prefix + _ACTIVITIES.get(step, f"Running the {step} check")

    if not console.is_terminal:
        yield (lambda step: say(activity(step), stderr=True)) if log_steps else silent
        return
    with console.status("") as status:
        yield lambda step: status.update(_text(activity(step)))


def show_verdict(result: AuditResult) -> None:
    console = Console()
    worst = result.findings[0].severity if result.findings else ""
    console.print(_text(f"{result.name}: {phrases.headline(result)}", _STYLES.get(worst, "bold")))
    console.print(_text(phrases.scope(result), "dim"), end="\n\n")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for section in (_findings(result), _checks(result), _behaviour(result)):
        for label, text in section:
            grid.add_row(_text(label, _STYLES.get(label, "dim")), text)
        if section:
            grid.add_row()
    console.print(grid)


def _findings(result: AuditResult) -> list[tuple[str, Text]]:
    rows = [("note", _text(caveat, "yellow")) for caveat in phrases.caveats(result)]
    rows += [(f.severity, _text(f.summary)) for f in result.findings[:_FINDINGS_SHOWN]]
    if len(result.findings) > _FINDINGS_SHOWN:
        rows.append(("", _text(f"and {len(result.findings) - _FINDINGS_SHOWN} more in the report")))
    return rows


def _checks(result: AuditResult) -> list[tuple[str, Text]]:
    return [
        (
            check.status,
            _text(check.name)
            + _text("" if check.status == "flagged" else f"  {check.reason}", "dim"),
        )
        for check in result.checks
    ]


def _behaviour(result: AuditResult) -> list[tuple[str, Text]]:
    rows = []
    if result.importance:
        top = [item for item in result.importance[:_FEATURES_SHOWN] if item.importance]
        names = ", ".join(f"{item.feature} {item.importance:.2f}" for item in top)
        rows.append(("relies on", _text(names or "no feature")))
    if rules := result.rule_book_anchors():
        covered = percent(result.rule_book.coverage)
        extent = f"{covered} of the traffic in {count(len(rules), 'rule')}. The widest:"
        rows += [("rule book", _text(extent)), ("", _text(rules[0].summary))]
    elif result.anchors:
        rows.append(("rule book", _text(phrases.anchor_outcomes(result))))
    return rows


def show_history(audits: Sequence[AuditSummary]) -> None:
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in ("Window ends", "Audit", "Status"):
        table.add_column(heading, no_wrap=True)
    table.add_column("Findings", overflow="fold")
    for audit in audits:
        findings = (
            _text(f"{f.kind}: {f.subject}", _STYLES.get(f.severity, "")) for f in audit.findings
        )
        table.add_row(
            f"{audit.window.until or audit.recorded_at:%Y-%m-%d %H:%M}",
            audit.id,
            audit.status + (f", revision {audit.revision}" if audit.revision > 1 else ""),
            Text("\n").join(findings) or _text("none", "dim"),
        )
    Console().print(table)


def short_path(path: Path) -> Path:
    """Relative to the working directory, where it lies below that."""
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
