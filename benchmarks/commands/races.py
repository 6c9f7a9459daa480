"""This checkout beside the first release, and beside the lime package."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter

import numpy as np

from benchmarks.commands import projects
from benchmarks.commands.projects import NIGHTS, end_of, fresh_copy
from benchmarks.commands.releases import Release
from benchmarks.printing import Row
from benchmarks.speed.jobs import Job, run

_EXPLANATIONS = 500
_STORED_AUDITS = 365
_REPEATS = 3


def first_audit(folder: Path) -> Iterator[Row]:
    project, lime = projects.adult(folder), _lime_seconds(folder)
    first, now = (
        release.xdl("audit", fresh_copy(project), "--until", end_of(1))
        for release in _releases(folder)
    )
    yield _row("A first audit", now.seconds, first.seconds, "first release")
    yield _row("A first audit", now.seconds, lime, "lime")
    yield _row("Its verdict", now.until(f"{projects.NAME}:"), now.seconds, "its exit")


def later_nights(folder: Path) -> Iterator[Row]:
    """Time a backfill of two nights and one of six. The difference is four later nights."""
    project = projects.adult(folder)
    few, many = (
        Release.current()
        .xdl("backfill", fresh_copy(project), "--since", end_of(0), "--until", end_of(nights))
        .seconds
        for nights in (2, NIGHTS)
    )
    yield _row("A later night", (many - few) / (NIGHTS - 2), _lime_seconds(folder), "lime")


def questions(folder: Path) -> Iterator[Row]:
    """Time the commands that should answer at once, each at the best of three runs."""
    first, now = _releases(folder)

    def best(release: Release, *arguments: object, status: int = 0) -> float:
        return min(release.xdl(*arguments, status=status).seconds for _ in range(_REPEATS))

    before = best(first, "history", stored(folder, first, _STORED_AUDITS))
    file, against = stored(folder, now, _STORED_AUDITS), "first release's `history`"
    for command in ("history", "findings", "status"):
        yield _row(f"`{command}`", best(now, command, file), before, against)
    bad_setting, bad_model = (fresh_copy(projects.adult(folder)) for _ in range(2))
    bad_setting.write_text(bad_setting.read_text().replace("window", "widow"))
    bad_model.with_name("model.onnx").write_text("not a model")
    for what, faulty in ("setting", bad_setting), ("model", bad_model):
        yield _row(f"Refusing a bad {what}", best(now, "audit", faulty, status=2), before, against)


def publishing(folder: Path) -> Iterator[Row]:
    first, now = _releases(folder)
    before = first.xdl("publish", stored(folder, first, _STORED_AUDITS)).seconds
    for label in (f"`publish` of {_STORED_AUDITS} audits", "`publish` again"):
        seconds = now.xdl("publish", stored(folder, now, _STORED_AUDITS)).seconds
        yield _row(label, seconds, before, "first release")


def demo(folder: Path) -> Iterator[Row]:
    first, now = (
        release.xdl("demo", "--out", Path(mkdtemp(dir=folder), "demo")).seconds
        for release in _releases(folder)
    )
    yield _row("`demo`", now, first, "first release")


@cache
def stored(folder: Path, release: Release, audits: int) -> Path:
    """Return an audit file whose store the release has filled with this many audits."""
    file = fresh_copy(projects.adult(folder))
    release.run("fill_store", file, end_of(2), audits)
    return file


@cache
def _releases(folder: Path) -> tuple[Release, Release]:
    return Release.first(folder), Release.current()


@cache
def _lime_seconds(folder: Path) -> float:
    """Time a process in which lime explains as many rows as a default audit does."""
    projects.adult(folder)
    table, _ = projects.adult_table()
    np.save(data := folder / "adult.npy", table.rows[1::2][: projects.ROWS_A_NIGHT])
    rows, categories = list(range(_EXPLANATIONS)), [*table.categories.items()]
    model, started = folder / "adult.onnx", perf_counter()
    run(Job("lime", "table", str(model), str(data), rows, "lime", categories, threads=2))
    return perf_counter() - started


def _row(work: str, seconds: float, other: float, against: str) -> Row:
    return {
        "Work": work,
        "Seconds": seconds,
        "Against": against,
        "Its seconds": other,
        "Ratio": seconds / other,
    }
