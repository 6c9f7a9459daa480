"""Shows what the mend was worth, by scoring the old and the mended model on the same weeks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from xdl_flows.demo import lender
from xdl_flows.terminal import console
from xdl_flows.terminal.table import Cell, cell, print_table


def show_scoreboard(folder: Path, dropped: Sequence[str]) -> None:
    """Print both models' accuracy and loss by week. The mended one lacks the `dropped` columns."""
    history = lender.past_loans()
    old, mended = lender.scorecard(history), lender.scorecard(history, dropped)
    rows = []
    for week in lender.WEEKS:
        log = pd.read_parquet(lender.log_path(folder, week))
        before, after = lender.score(old, log), lender.score(mended, log)
        row: tuple[Cell, Cell, Cell]
        if week < lender.SCREENING_STOPS:
            row = cell("before the fault"), _scores(*before), []
        elif week == lender.SCREENING_STOPS:
            row = cell("during the fault"), _scores(*before, "red"), []
        else:
            row = cell("after the mend"), _scores(*after, "green"), _scores(*before, "red")
        rows.append((cell(f"Week {week}"), *row))
    console.say()
    console.say("What the mend was worth", "bold")
    print_table(rows, ("", "", "The model in service", "Had the old one stayed"))
    console.tell("The loss, or prediction error, is the Brier score. Lower is better.", "dim")
    gain = round((after[0] - before[0]) * len(log))
    console.tell(f"In week {week}, the mend got {gain:,} more of {len(log):,} applications right.")


def _scores(accuracy: float, loss: float, style: str = "") -> Cell:
    return cell(f"{accuracy:.0%} right, loss {loss:.3f}", style)
