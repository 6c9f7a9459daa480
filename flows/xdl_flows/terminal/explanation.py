"""Prints the explanations of rows, for `xdl explain`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from xdl_dashboards.wording import contributions, formatting
from xdl_flows.terminal.console import plain
from xdl_monitor.results import Attribution, RowExplanation

_MAX_CONTRIBUTIONS = 12


def show_explanation(account: RowExplanation) -> None:
    console = Console()
    console.print(plain(contributions.title(account), "bold"))
    for warning in account.warnings:
        console.print(plain(warning, "yellow"))
    if account.base is not None:
        _print_section(console, "Principal reasons", _reasons(account))
        _print_section(console, "How it adds up", [contributions.summary(account)])
        lines = contributions.lines(account, _MAX_CONTRIBUTIONS)
        console.print(_grid((line.size, line.label) for line in lines))
    _print_section(console, "A rule that covers it", [account.anchor.summary])
    _print_section(console, "What would change it", [contributions.what_if(account)])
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
        _print_section(console, contributions.title(row), [] if row.base is None else _reasons(row))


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
