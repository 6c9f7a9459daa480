"""Prints results as Markdown."""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

Row = dict[str, object]


def print_parts(parts: Mapping[str, Callable[[], Iterable[Row]]]) -> None:
    """Print a table for each part, or for the parts that the command line names after --only."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        print_table(name, parts[name]())


def print_parts_in_folder(parts: Mapping[str, Callable[[Path], Iterable[Row]]]) -> None:
    """Do as `print_parts` does, for parts that share a folder of models. --folder keeps it."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folder", type=Path, help="Keeps the models for the next run.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only:
            print_table(name, parts[name](folder))


def print_table(title: str, rows: Iterable[Row]) -> None:
    """Print each row as soon as it is ready. The first row's keys are the column headings."""
    print(f"\n{title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(_format_cell, row.values())), "|", flush=True)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)
