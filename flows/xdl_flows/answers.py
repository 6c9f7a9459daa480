"""What `xdl explain` and `xdl compare` print."""

from rich.console import Console
from rich.table import Table

from xdl_dashboards import phrases
from xdl_flows.terminal import plain
from xdl_monitor.results import Comparison, RowAccount
from xdl_monitor.results.wording import count, number, percent

_GAPS_SHOWN = 8


def show_account(account: RowAccount) -> None:
    console = Console()
    answer = account.prediction
    title = (
        f"{answer}, {percent(account.score)} likely"
        if isinstance(answer, str)
        else number(answer, 5)
    )
    console.print(plain(f"Row {account.row}: {title}", "bold"))
    for warning in account.warnings:
        console.print(plain(warning, "yellow"))
    reasons = [f"{rank}. {reason}" for rank, reason in enumerate(account.reasons, 1)]
    sections = {
        "Principal reasons": reasons or ["No part of it speaks for this answer."],
        "Rule": [account.anchor.summary],
        "What would change it": [_counterfactual(account)],
    }
    for heading, lines in sections.items():
        console.print()
        console.print(plain(heading, "bold"))
        for line in lines:
            console.print(plain(line))
    if account.weights:
        console.print()
        console.print(plain(f"LIME's weights, with a fit of {account.fit:.2f}", "bold"))
        grid = Table.grid(padding=(0, 2))
        grid.add_column(justify="right")
        for weight in account.weights:
            size = phrases.signed(weight.weight, abs(account.weights[0].weight))
            grid.add_row(size, plain(weight.condition))
        console.print(grid)


def _counterfactual(account: RowAccount) -> str:
    if account.counterfactual is None:
        return "No few changes give another answer."
    changes = (
        f"{c.feature} were {c.after}" + f" instead of {c.before}" * (c.after != "removed")
        for c in account.counterfactual.changes
    )
    answer = account.counterfactual.prediction
    shown = answer if isinstance(answer, str) else number(answer, 5)
    return f"If {', and '.join(changes)}, the model would answer {shown}."


def show_comparison(comparison: Comparison) -> None:
    console = Console()
    console.print(plain(comparison.summary, "bold"))
    for warning in comparison.warnings:
        console.print(plain(warning, "yellow"))
    console.print()
    console.print(plain(f"Decisions that each feature sways, of {count(comparison.rows, 'row')}:"))
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("Feature", overflow="fold")
    for side in (comparison.current, comparison.other):
        table.add_column(plain(side.path), justify="right", overflow="fold")
    for rank, gap in enumerate(comparison.reliance):
        is_untrustworthy = gap.feature in comparison.untrustworthy
        if rank < _GAPS_SHOWN or is_untrustworthy:
            name = (
                plain(f"{gap.feature} (untrustworthy)", "red")
                if is_untrustworthy
                else plain(gap.feature)
            )
            table.add_row(name, percent(gap.current), percent(gap.other))
    console.print(table)
