"""Prints the state of many models, a line for each."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from rich.console import Console
from rich.table import Table

from xdl_dashboards.inventory.content import TONES, InventoryLine, tally
from xdl_dashboards.wording import topics
from xdl_flows.terminal.console import STYLES, command, plain, say
from xdl_monitor.results.wording import count

_MAX_HOURS = timedelta(hours=48)


def show_inventory(lines: Sequence[InventoryLine]) -> None:
    """Print the tally, a line for each model, and then what is wrong with those at fault."""
    console = Console()
    console.print(plain(f"{count(len(lines), 'model')}: {tally(lines)}.", "bold"), end="\n\n")
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("Model", overflow="fold")
    for heading in ("Verdict", "Findings", "Data up to", "Next audit"):
        table.add_column(heading, no_wrap=True)
    names_by_reason = defaultdict(list)
    for line in lines:
        table.add_row(
            plain(line.name),
            plain(line.verdict.replace("_", " "), STYLES.get(TONES[line.verdict], "")),
            _findings(line),
            f"{line.last_date:%Y-%m-%d}" if line.last_date else "-",
            plain(_freshness(line), "yellow" if line.freshness == "overdue" else "dim"),
        )
        if reason := _what_is_wrong(line):
            names_by_reason[reason].append(line.name)
    console.print(table)
    for reason, names in names_by_reason.items():
        console.print()
        named = ", ".join(names)
        label = "" if reason.startswith(f"{named} ") else f"{named}: "
        console.print(plain(label, "bold") + plain(" ".join(reason.split("\n"))))
    if worst := next((line for line in lines if line.open_findings), None):
        say()
        say(f"Start with: {command('findings', worst.file, worst.open_findings[0].id)}")


def _what_is_wrong(line: InventoryLine) -> str:
    if line.needs_explaining:
        return line.reasons[0]
    if not line.open_findings:
        return ""
    worst, *others = line.open_findings
    more = f", and {len(others)} more" if others else ""
    return f"{topics.finding_name(worst.kind, worst.shown_subject)}{more}."


def _findings(line: InventoryLine) -> str:
    if line.audited_at is None:  # nothing was checked, and "none" would read as a pass
        return "-"
    total = len(line.open_findings)
    critical = sum(finding.severity == "critical" for finding in line.open_findings)
    if not critical:
        return count(total, "warning") if total else "none"
    return f"{critical} critical" + (f" of {total}" if total > critical else "")


def _freshness(line: InventoryLine) -> str:
    if line.due_at is None or line.freshness != "overdue":
        return "not due" if line.freshness == "fresh" else "-"
    late = datetime.now(UTC) - line.due_at
    return f"{late.days} d late" if late > _MAX_HOURS else f"{late // timedelta(hours=1)} h late"
