"""How a command's time and memory grow with ten times the input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import projects
from benchmarks.commands.races import stored
from benchmarks.commands.releases import Release, Timing
from benchmarks.printing import Row


def classes(folder: Path) -> Iterator[Row]:
    small, large = (_audit(projects.synthetic(folder, classes=count)) for count in (10, 100))
    yield _row("10 to 100 classes", small, large)


def columns(folder: Path) -> Iterator[Row]:
    small, large = (_audit(projects.synthetic(folder, columns=count)) for count in (20, 200))
    yield _row("20 to 200 columns", small, large)


def rows(folder: Path) -> Iterator[Row]:
    logs = (10**5, "csv"), (10**6, "csv"), (10**6, "parquet")
    small, large, parquet = (_audit(projects.adult(folder, *log)) for log in logs)
    yield _row("100,000 to a million CSV rows", small, large)
    yield _row("A million rows, from Parquet to CSV", parquet, large)


def audits(folder: Path) -> Iterator[Row]:
    now = Release.current()
    files = [stored(folder, now, count) for count in (36, 365)]
    for command in (
        ["history"],
        ["status"],
        ["report", "--out", folder / "report.pdf"],
        ["audit", "--until", projects.end_of(3)],
    ):
        small, large = (now.xdl(*command, file) for file in files)
        yield _row(f"36 to 365 stored audits, `{command[0]}`", small, large)


def _audit(project: Path) -> Timing:
    file = projects.fresh_copy(project)
    return Release.current().xdl("audit", file, "--until", projects.end_of(projects.NIGHTS))


def _row(change: str, before: Timing, after: Timing) -> Row:
    return {
        "Change": change,
        "Seconds before": before.seconds,
        "Seconds after": after.seconds,
        "Ratio": after.seconds / before.seconds,
        "Peak MB after": after.megabytes,
    }
