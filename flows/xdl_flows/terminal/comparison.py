"""Prints and plots the comparison of two models, for `xdl compare`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from rich.console import Console, RenderableType
from rich.table import Table

from xdl_flows.terminal.console import plain, say
from xdl_monitor.errors import InputError
from xdl_monitor.locations import write_atomically
from xdl_monitor.results import ChangedRows, Comparison, MetricGap
from xdl_monitor.results.wording import count, in_scale, percent, series, with_interval

_MAX_MOVES = 4
_MAX_FEATURES = 3
_MIN_RELIANCE_GAP = 0.01
_SIDES = "Current", "Challenger"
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
    from xdl_dashboards.charts import specs, svg  # Matplotlib takes a second to import

    if (curves := comparison.confidence()) is None:
        raise InputError(
            "There is nothing to plot, as no exemplars were found. They need policy.protected, "
            "and the confounding check."
        )
    try:
        write_atomically(path, svg.draw_lines(specs.line_chart(curves)))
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
    yield plain(f"On {count(accuracy.rows, 'row')} with outcomes, from {accuracy.window}:")
    table = _table("", *_SIDES, "Difference", "")
    _add_metrics(table, accuracy.metrics)
    if accuracy.fair_metrics:
        table.add_row(plain(f"Without {series(accuracy.unavailable)}:", "dim"))
        _add_metrics(table, [gap for gap in accuracy.fair_metrics if gap.verdict])
    yield table
    if accuracy.selection:
        yield plain(accuracy.selection, "yellow")


def _add_metrics(table: Table, gaps: Sequence[MetricGap]) -> None:
    for gap in gaps:
        word, style = ("worse", "red") if gap.is_worse else ("better" * gap.is_better, "green")
        table.add_row(
            gap.label[0].upper() + gap.label[1:],
            gap.spelled(gap.current),
            gap.spelled(gap.other),
            with_interval(gap.difference, gap.interval, partial(gap.spelled, sign="+")),
            plain(word, style),
        )


def _decisions(comparison: Comparison) -> Section:
    decisions, classes = comparison.decisions, comparison.current.model.classes
    overall, noun = decisions.overall, "decisions" if classes else "predictions"
    if not overall.share:
        yield plain(f"None of the {decisions.rows:,} {noun} compared changes.")
        return
    about = "about " if decisions.rows < decisions.in_window else ""
    yield plain(
        f"{with_interval(overall.share, overall.interval).capitalize()} of {noun} change: {about}"
        f"{decisions.count:,} of the window's {decisions.in_window:,}."
    )
    for move in decisions.moves[:_MAX_MOVES]:
        direction = f"from {move.before} to {move.after}" if classes else f"are {move.after}"
        yield plain(f"- {with_interval(move.share, move.interval)} {direction}")
    ours, theirs = comparison.current.threshold, comparison.other.threshold
    if ours and theirs and {ours, theirs} != {0.5}:
        names = (side.model.classes[1] for side in (comparison.current, comparison.other))
        cuts = [f"{cut:.4g} for {name}" for cut, name in zip((ours, theirs), names, strict=True)]
        yield plain(f"The current model's cut-off is {cuts[0]}, and the challenger's {cuts[1]}.")
    if parts := [*decisions.segments, *decisions.groups]:
        level = f"Given {classes[1]}" if classes else "Mean"
        shifts = [level, "Difference"] if overall.shift_interval else []
        table = _table("For whom", "Changed", *shifts)
        for part in parts:
            is_named = not part.attribute or part.name.startswith(f"{part.attribute} ")
            name = part.name if is_named else f"{part.attribute}: {part.name}"
            changed = with_interval(part.share, part.interval)
            table.add_row(plain(name), changed, *_shift(part, has_classes=bool(classes)))
        yield table


def _shift(part: ChangedRows, *, has_classes: bool) -> list[str]:
    """Format each model's level, and their difference. That of two shares is in points."""
    if part.current is None or part.other is None:
        return []
    if has_classes:
        levels = map(percent, (part.current, part.other))
        spelled = "{:+z.1%}".format
    else:
        scale = max(abs(part.current), abs(part.other))
        levels = map(partial(in_scale, scale=scale), (part.current, part.other))
        spelled = partial(in_scale, scale=scale, sign="+")
    difference = with_interval(part.other - part.current, part.shift_interval, spelled)
    return [" to ".join(levels), difference.replace("%", "")]


def _findings(comparison: Comparison) -> Section:
    if not comparison.findings:
        yield plain("Neither model has a warning or a critical finding.")
        return
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for entry in comparison.findings:
        finding = entry.finding
        title = f"{finding.kind}: {finding.subject} ({finding.severity}, {finding.id})"
        table.add_row(plain(entry.status, _STATUS_STYLES.get(entry.status, "dim")), plain(title))
        table.add_row("", plain(entry.reason))
    yield table


def _reliance(comparison: Comparison) -> Section:
    table = _table("Decisions swayed by", *_SIDES)
    for rank, gap in enumerate(comparison.reliance):
        rates = percent(gap.current), percent(gap.other)
        if gap.feature in comparison.untrustworthy:
            table.add_row(plain(f"{gap.feature} (untrustworthy)", "red"), *rates)
        elif rank < _MAX_FEATURES and abs(gap.current - gap.other) >= _MIN_RELIANCE_GAP:
            table.add_row(plain(gap.feature), *rates)
    if table.row_count:
        yield table


def _confounding(comparison: Comparison) -> Section:
    table = _table("Confounding, from 0 to 1", *_SIDES)
    columns = [
        {
            m.subject: f"{with_interval(m.value, m.interval, '{:.2f}'.format)} {m.verdict}"
            for m in side.confounding
        }
        for side in (comparison.current, comparison.other)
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
