"""Prints and plots the comparison of two models, for `xdl compare`."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console, RenderableType
from rich.table import Table

from xdl_dashboards.charts import specs, svg
from xdl_dashboards.wording import comparisons, consequences
from xdl_flows.terminal.console import plain, say
from xdl_monitor.errors import InputError
from xdl_monitor.locations import write_atomically
from xdl_monitor.results import Comparison
from xdl_monitor.results.wording import percent, with_interval

_MAX_FEATURES = 3
_MIN_RELIANCE_GAP = 0.01
_STATUS_STYLES = {"new": "red", "worsened": "red", "mended": "green", "kept": "yellow"}

Section = Iterator[RenderableType]


def show_comparison(comparison: Comparison) -> None:
    console = Console()
    verdict, _, grounds = comparison.summary.partition(". ")
    console.print(plain(f"{verdict}.", "bold"))
    console.print(plain(grounds))
    for section in (_gate, _accuracy, _decisions, _findings, _reliance, _confounding, _warnings):
        if parts := list(section(comparison)):
            console.print()
            for part in parts:
                console.print(part)


def save_plot(comparison: Comparison, path: Path) -> None:
    if (curves := comparison.confidence()) is None:
        raise InputError(
            "There is nothing to plot, as no exemplars were found. They need policy.protected, "
            "and the confounding check."
        )
    try:
        write_atomically(path, svg.draw_lines(specs.line_chart(curves)).as_svg(is_narrow=False))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    say(f"Plot: {path}", stderr=True)


def _gate(comparison: Comparison) -> Section:
    if comparison.gate.passed:
        yield plain("Release gate: passed", "green")
        return
    yield plain("Release gate: failed", "bold red")
    for objection in comparison.gate.objections:
        yield plain(f"- {objection.reason}")


def _accuracy(comparison: Comparison) -> Section:
    accuracy = comparison.accuracy
    if not accuracy.metrics:
        return
    if plainly := comparisons.in_plain_terms(accuracy):
        yield plain(plainly)
    table = _table(*comparisons.METRIC_COLUMNS)
    for lead, gaps in comparisons.metric_groups(accuracy):
        if table.row_count:
            table.add_row(plain(lead, "dim"))
        else:
            yield plain(lead)
        for gap in gaps:
            *figures, word = comparisons.metric_row(gap)
            table.add_row(*figures, plain(word, "red" if gap.is_worse else "green"))
    yield table
    if meanings := comparisons.meanings(accuracy):
        yield plain(meanings, "dim")
    if accuracy.selection:
        yield plain(accuracy.selection, "yellow")


def _decisions(comparison: Comparison) -> Section:
    yield plain(comparisons.change(comparison))
    if not comparison.decisions.overall.share:
        return
    yield from (plain(f"- {move}") for move in comparisons.moves(comparison))
    if cut_offs := comparisons.cut_offs(comparison):
        yield plain(cut_offs)
    columns, rows = comparisons.for_whom(comparison)
    if rows:
        table = _table(*columns)
        for row in rows:
            table.add_row(*map(plain, row))
        yield table


def _findings(comparison: Comparison) -> Section:
    if not comparison.findings:
        yield plain("Neither model has a warning or a critical finding.")
        return
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for entry in comparison.findings:
        finding = entry.finding
        title = f"{consequences.label(finding)} ({finding.severity}, {finding.id})"
        table.add_row(plain(entry.status, _STATUS_STYLES.get(entry.status, "dim")), plain(title))
        table.add_row("", plain(entry.reason))
    yield table


def _reliance(comparison: Comparison) -> Section:
    change = "removing" if comparison.is_by_removal else "shuffling"
    table = _table(f"Answers changed by {change}", *comparisons.SIDES)
    for rank, gap in enumerate(comparison.reliance):
        rates = percent(gap.current), percent(gap.other)
        if gap.feature in comparison.untrustworthy:
            table.add_row(plain(f"{gap.feature} (untrustworthy)", "red"), *rates)
        elif rank < _MAX_FEATURES and abs(gap.current - gap.other) >= _MIN_RELIANCE_GAP:
            table.add_row(plain(gap.feature), *rates)
    if table.row_count:
        yield table


def _confounding(comparison: Comparison) -> Section:
    """Show how far each model leans on protected traits, unless both clearly do not."""
    sides = comparison.current, comparison.other
    if all(measure.verdict == "passed" for side in sides for measure in side.confounding):
        return
    table = _table("Leaning (0 to 1) on", *comparisons.SIDES)
    columns = [
        {
            m.subject: f"{with_interval(m.value, m.interval, '{:.2f}'.format)} {m.verdict}"
            for m in side.confounding
        }
        for side in sides
    ]
    for attribute in columns[0] | columns[1]:
        table.add_row(
            plain(attribute), *(column.get(attribute, "not tested") for column in columns)
        )
    if table.row_count:
        yield table


def _warnings(comparison: Comparison) -> Section:
    return (plain(warning, "yellow") for warning in comparison.warnings)


def _table(first: str, *figures: str) -> Table:
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column(first, overflow="fold")
    for title in figures:
        table.add_column(plain(title), justify="right", overflow="fold")
    return table
