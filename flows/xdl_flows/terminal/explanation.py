"""Prints the explanations of rows, for `xdl explain`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from xdl_dashboards import contributions, formatting
from xdl_flows.terminal.console import plain
from xdl_monitor.results import Attribution, RowExplanation
from xdl_monitor.results.wording import number, percent

_MAX_CONTRIBUTIONS = 12


def show_explanation(account: RowExplanation) -> None:
    console = Console()
    console.print(plain(_title(account), "bold"))
    for warning in account.warnings:
        console.print(plain(warning, "yellow"))
    if account.base is not None:
        _print_section(console, "Principal reasons", _reasons(account))
        _print_section(console, "Contributions", [contributions.summary(account)])
        lines = contributions.lines(account, _MAX_CONTRIBUTIONS)
        console.print(_grid((line.size, line.label) for line in lines))
    _print_section(console, "Rule", [account.anchor.summary])
    _print_section(console, "What would change it", [_counterfactual(account)])
    if account.base is None and account.weights:
        fit = "" if account.fit is None else f", with a fit of {account.fit:.2f}"
        _print_section(console, f"Weights{fit}", [formatting.WEIGHTS_ARE_NOT_REASONS])
        largest = abs(account.weights[0].weight)
        sizes = (formatting.signed_weight(weight.weight, largest) for weight in account.weights)
        console.print(_grid(zip(sizes, (w.condition for w in account.weights), strict=True)))


def show_reasons(rows: Sequence[Attribution]) -> None:
    """Print each row's answer and principal reasons."""
    console = Console()
    baselines = dict.fromkeys(row.compared_with for row in rows if row.compared_with)
    if baselines:
        console.print(plain(f"Each row is compared with {', or '.join(baselines)}."))
    for row in rows:
        _print_section(console, _title(row), [] if row.base is None else _reasons(row))


def _title(row: Attribution) -> str:
    if not isinstance(row.prediction, str):
        return f"Row {row.row}: {number(row.prediction, 5)}"
    chance = "" if row.has_only_labels else f", {percent(row.score)} likely"
    cut_off = f" (its cut-off is {percent(row.cut_off)})" if row.cut_off else ""
    return f"Row {row.row}: {row.prediction}{chance}{cut_off}"


def _reasons(row: Attribution) -> list[str]:
    reasons = [f"{rank}. {reason}" for rank, reason in enumerate(row.reasons, 1)]
    return reasons or ["No part of it clearly speaks for this answer."]


def _print_section(console: Console, heading: str, lines: Sequence[str]) -> None:
    console.print()
    console.print(plain(heading, "bold"))
    for line in lines:
        console.print(plain(line))


def _grid(lines: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right")
    for size, label in lines:
        grid.add_row(size, plain(label))
    return grid


def _counterfactual(account: RowExplanation) -> str:
    if account.counterfactual is None:
        return "No few changes give another answer."
    changes = (
        f"{change.feature} were removed"
        if change.after == "removed"
        else f"{change.feature} were {change.after} instead of {change.before}"
        for change in account.counterfactual.changes
    )
    answer = account.counterfactual.prediction
    shown = answer if isinstance(answer, str) else number(answer, 5)
    return f"If {', and '.join(changes)}, the model would answer {shown}."
