"""Runs the benchmark: `python -m benchmarks.segments [--sliceline PYTHON]`."""

import argparse
import io
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.printing import Row, print_table
from benchmarks.real.calendars import CALENDARS
from benchmarks.real.models import FAMILIES
from benchmarks.real.tables import TABLES
from benchmarks.segments.audits import Trial, calendar_trials, table_trials

_FOUND = 0.7
_TUNED_ON = ["credit_data", "nassCDS", "deliveries"]
_TABLES = [*_TUNED_ON, "TV16", "gss_wages", "bank_marketing", "adult", "hotel_rates"]
_FAMILIES = ["boosted", "linear", "mlp"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--tables", nargs="+", choices=[*TABLES, *CALENDARS], default=_TABLES)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=_FAMILIES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sliceline", help="a Python that has benchmarks/segments/peers.txt")
    parser.add_argument("--csv", type=Path, help="where to write each audit's figures")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trials = pd.DataFrame(_trials(arguments, Path(folder) if arguments.sliceline else None))
        if arguments.csv:
            trials.to_csv(arguments.csv, index=False)
        print_table("The segments check", _ours(trials))
        if arguments.sliceline:
            title = f"sliceline, on the windows of the {arguments.families[0]} models"
            print_table(title, _peer(arguments.sliceline, folder))


def _trials(arguments: argparse.Namespace, peer_folder: Path | None) -> Iterator[Trial]:
    for table, (turn, family) in product(arguments.tables, enumerate(arguments.families)):
        if table in TABLES:
            folder = None if turn else peer_folder  # sliceline is slow, so it gets one family
            yield from table_trials(table, family, arguments.seed, folder)
        else:
            has_reference = (turn + list(CALENDARS).index(table)) % 2 == 0
            yield from calendar_trials(table, family, arguments.seed, has_reference=has_reference)


def _ours(trials: pd.DataFrame) -> Iterator[Row]:
    for (study, table, reference), audits in trials.groupby(["study", "table", "reference"]):
        is_planted = study == "planted"
        yield {
            "Study": study,
            "Table": table,
            "Reference": reference,
            "Audits": len(audits),
            "Found": int((audits.overlap >= _FOUND).sum()) if is_planted else "–",
            "Found, as a warning": int((audits.warned >= _FOUND).sum()) if is_planted else "–",
            "Any warning": int((audits.warnings > 0).sum()),
            "Any note": int((audits.notes > 0).sum()),
            "Median seconds": float(audits.seconds.median()),
        }


def _peer(python: str, folder: str) -> Iterator[Row]:
    command = [python, "-I", str(Path(__file__).with_name("peer.py")), folder]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    results = pd.read_json(io.StringIO(output), lines=True)
    for (set_up, table), runs in results.groupby(["set_up", "table"]):
        planted, sound = runs[runs.is_planted], runs[~runs.is_planted]
        yield {
            "Set-up": set_up,
            "Table": table,
            "Planted": len(planted),
            "Found": int((planted.overlap >= _FOUND).sum()),
            "Sound": len(sound),
            "With a slice": int((sound.slices > 0).sum()),
            "Planted, timed out": int(planted.timed_out.sum()),
            "Sound, timed out": int(sound.timed_out.sum()),
            "Median seconds": float(runs.seconds.median()),
        }


if __name__ == "__main__":
    main()
